/* Stands between the library and the OpenCL loader, by defining some of the loader's functions, and
 * notes each launch. It serves one device. */
#ifndef TESTS_LAUNCHES_SPY_H
#define TESTS_LAUNCHES_SPY_H

#include <stdbool.h>
#include <stdint.h>

typedef struct spy_settings {
    int compute_units;
    /* Nothing is compiled, filled or run. The runtime must have no disk cache. */
    bool is_dry;
} spy_settings;

typedef struct sightings {
    int64_t launches, groups; /* of d0_main */
    int64_t most_groups;      /* in one of those */
    int64_t widest_grid;      /* fewer than that where work-groups take turns */
    int64_t tree_launches;
    int64_t longest_merge; /* the nodes that one work-item joins */
} sightings;

/* Before the runtime is opened. */
void spy_start(spy_settings settings);

/* From now on, enqueueing d0_main takes so long for each of its groups. */
void spy_slow_down(double seconds_a_group);

/* From now on, kernels are left out, or not. That makes them short on any machine. */
void spy_skip_kernels(bool skips);

/* What was launched since the last call. The device must be idle. */
sightings spy_collect(void);

#endif
