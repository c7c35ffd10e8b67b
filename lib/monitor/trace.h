/* A file in the JSON trace format, which Perfetto opens: a process for each device and the host,
 * and a thread for each of its queues' kernels and transfers. One call at a time. */
#ifndef D0I_MONITOR_TRACE_H
#define D0I_MONITOR_TRACE_H

#include "base/error.h"
#include "monitor/span.h"

typedef struct trace trace;

/* If another runtime is writing to `path`, this one adds .1, .2 and so on. A rank starts with its
 * own number, since locks may not reach across machines. */
d0_status d0i_trace_open(trace **opened, const char *path, int rank);

void d0i_trace_name_device(trace *self, int device, const char *name);
void d0i_trace_add(trace *self, const span *ended);

/* Accepts NULL. Fails if anything could not be written. */
d0_status d0i_trace_close(trace *self);

#endif
