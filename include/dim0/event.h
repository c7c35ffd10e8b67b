/* Events: work under way. Pass d0_signal(&event) among a launch's arguments to get one. */
#ifndef DIM0_EVENT_H
#define DIM0_EVENT_H

#include <dim0/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns the work's own status, or D0_ERR_TIMEOUT. Work fails if anything it read had failed. */
D0_API d0_status d0_event_wait(d0_event *event, double timeout_seconds);

/* Never waits. Returns D0_OK while the work runs, and its status once it is done. */
D0_API d0_status d0_event_poll(bool *done, d0_event *event);

/* `message` is "" on success, and is valid during the call. */
typedef void (*d0_event_fn)(void *context, d0_status status, const char *message);

/* Calls `callback` once, after the work has ended, even if the event is freed first. Callbacks run
 * one at a time on a thread of their own, and may make any call but d0_runtime_close. */
D0_API d0_status d0_event_on_done(d0_event *event, d0_event_fn callback, void *context);

enum { D0_BUSIEST_DEVICE = -1 };

/* Waits, then gives the time for which the work's kernels ran on a device of the runtime, by that
 * device's clock. */
D0_API d0_status d0_event_device_seconds(double *seconds, d0_event *event, int device);

/* Whatever part of the work has not been handed to a driver yet fails with D0_ERR_CANCELLED, and
 * so do the rows that it would have written. Returns at once. */
D0_API d0_status d0_event_cancel(d0_event *event);

/* Frees the handle alone: the work goes on. */
D0_API void d0_event_free(d0_event **event);

#ifdef __cplusplus
}
#endif

#endif
