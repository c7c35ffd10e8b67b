/* How many of a kernel's work-groups go in one launch, so that none lasts long enough for a GPU's
 * watchdog. This is the arithmetic alone; slices.c has the clock and the queue. */
#ifndef D0I_DEVICE_SLICE_SIZE_H
#define D0I_DEVICE_SLICE_SIZE_H

#include <stdbool.h>
#include <stdint.h>

enum { DIALS = 8, RECORDED_RUNS = 8 };

/* What is known beforehand of a work-group's cost. */
typedef struct effort {
    int64_t load; /* its elements or rows */
    bool may_loop;
    float dials[DIALS]; /* numbers that may bound its loops: 1 or more, or 0 if unused */
} effort;

typedef struct timed_run {
    effort each;
    int64_t groups; /* 0 for none */
    double seconds;
} timed_run;

/* The latest runs of a kernel that were short enough for one launch. It starts zeroed. */
typedef struct track_record {
    timed_run runs[RECORDED_RUNS];
    unsigned count;
} track_record;

/* Whether the groups are too few to be cut, or a recorded run shows that they need not be. */
bool d0i_fits_one_launch(const track_record *known, const effort *each, int64_t groups,
                         int compute_units);

/* Whether a run of this length would be recorded. */
bool d0i_is_short_run(double seconds);
void d0i_record_run(track_record *known, timed_run run);

/* For a launch that d0i_fits_one_launch let through. If it was long, the record is dropped. */
void d0i_check_record(track_record *known, double seconds);

/* An order of the groups in which any stretch is a fair sample, so that a cheap start does not lead
 * to a slice that is too long. Blocks of 2^level groups stay together, for the sake of the caches,
 * and block b of the order is block b * stride % blocks. The groups that are left over come last.
 * Its bits are, from the lowest: 16 of blocks, 16 of stride, and the level. */
int64_t d0i_scattered_order(int64_t groups);

/* The slices of one run. */
typedef struct slicer {
    int64_t groups; /* of the next */
    int64_t fewest;
    double shortest; /* the seconds that no smaller slice would save */
    bool is_steady;  /* the next may be queued before the last has ended */
} slicer;

slicer d0i_slicer_start(const effort *each, int compute_units);
void d0i_slicer_learn(slicer *self, int64_t groups, double seconds);

#endif
