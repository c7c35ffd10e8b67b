/* Gathers the spans of a runtime and its children, for its figures and its trace. Any thread may
 * call; its lock is the innermost. */
#ifndef D0I_MONITOR_MONITOR_H
#define D0I_MONITOR_MONITOR_H

#include "base/error.h"
#include "monitor/timeline.h"

typedef struct monitor monitor;

/* Gives NULL if the settings ask for neither figures nor a trace. */
d0_status d0i_monitor_open(monitor **opened, const d0_options *settings, int device_count,
                           int rank);

/* Accepts NULL. Fails if the trace could not be written. */
d0_status d0i_monitor_close(monitor *self);

void d0i_monitor_name_device(monitor *self, int device, const char *name);
void d0i_monitor_add(monitor *self, const span *ended);
void d0i_monitor_add_rows(monitor *self, int device, int64_t rows);
void d0i_monitor_reset(monitor *self);

typedef struct figures {
    d0_stats whole; /* without its limit */
    double only_moving;
    int device_count;
    d0_device_stats devices[];
} figures;

/* For the caller to free; NULL without memory. */
figures *d0i_monitor_read(monitor *self);

#endif
