/* The event of an enqueued command, and what a monitor is to be told once it has ended. */
#ifndef D0I_DEVICE_MARKER_H
#define D0I_DEVICE_MARKER_H

#include "base/containers.h"
#include "base/error.h"
#include "device/slice_size.h"
#include "monitor/span.h"

struct lane;
struct device;

typedef struct marker {
    cl_event event;
    activity what;
    bool ends_stretch; /* it stands for all that was enqueued since the marker before */
    bool is_reported;
    const char *label;
    uint64_t bytes;
    double queued_at; /* only under a monitor, or if it is watched */
    track_record *vouching;
} marker;

typedef VECTOR(marker) marker_list;

/* Before the enqueue of a kernel that the record calls short. It will learn if that was wrong. */
void d0i_marker_watch(marker *next, track_record *vouching);

/* On the lane's thread, for each command that has ended well, in their order. */
void d0i_marker_report(struct lane *self, marker *ended);

/* These tell the monitor, if there is one, of what has taken the time since `start`. */
void d0i_report_host_work(const struct lane *self, double start);
void d0i_report_compiling(const struct device *target, const char *label, double start);

/* And this, of rows that a device has had. */
void d0i_report_rows(const struct device *where, int64_t rows);

/* The seconds from the start of one command to the end of another; 0 if the driver cannot say. */
double d0i_marker_seconds(const marker *first, const marker *last);

#endif
