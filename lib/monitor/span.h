/* Something that took time, on the host's clock. */
#ifndef D0I_MONITOR_SPAN_H
#define D0I_MONITOR_SPAN_H

#include <stdint.h>

typedef enum activity {
    ACTIVITY_NONE,
    ACTIVITY_KERNEL, /* fills and copies within a device too */
    ACTIVITY_UPLOAD,
    ACTIVITY_DOWNLOAD,
    ACTIVITY_COMPILE,
    ACTIVITY_HOST, /* sources, sinks, exchanges and copies on the host */
} activity;

enum { ON_THE_HOST = -1, LONGEST_LABEL = 47 };

typedef struct span {
    activity what;
    int device;
    int queue; /* twice the number of the child runtime, from 1; and 1 more on a transfer lane */
    double start, end;
    const char *label;
    uint64_t bytes;
} span;

#endif
