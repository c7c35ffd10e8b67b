/* For how long things went on, alone and together. It keeps a bounded number of spans. */
#ifndef D0I_MONITOR_TIMELINE_H
#define D0I_MONITOR_TIMELINE_H

#include "monitor/span.h"

#include <stdbool.h>
#include <stddef.h>

/* The seconds in which at least one such span lasted. */
typedef struct device_times {
    double kernels, transfers, hidden_transfers;
} device_times;

typedef struct total_times {
    double first, last;
    double kernels;
    double only_moving;    /* transfers or the host's work, and no kernel */
    double only_compiling; /* and nothing else */
} total_times;

typedef struct timeline timeline;

/* NULL without memory. */
timeline *d0i_timeline_create(int device_count);
void d0i_timeline_destroy(timeline *self);
void d0i_timeline_clear(timeline *self);

void d0i_timeline_add(timeline *self, const span *ended);

/* `by_device` has room for every device. */
void d0i_timeline_read(timeline *self, total_times *total, device_times *by_device);

#endif
