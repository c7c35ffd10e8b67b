/* Cutting a long batch into parts of bounded memory.
 *
 * Consecutive rows of a large split array lie on one device. So a part is a *strip* from each
 * device's share of the rows, and when it is split in turn, each strip is where it was before.
 * Across ranks, the shares are the ranks'. */
#ifndef D0N_PARTS_H
#define D0N_PARTS_H

#include "addon.h"

typedef struct strip {
    int64_t first, rows;
} strip;

typedef struct part_plan {
    d0_runtime *runtime;
    int64_t unit; /* strips start at multiples of it */
    int64_t file_grain;
    bool is_over_ranks;
    const int64_t *entry_bytes; /* see d0n_plan_ragged_parts; else NULL */
    int64_t fixed_bytes;        /* of a part, unless it is 0 and this rank's devices decide */
    bool ignores_files;
    int share_count;
    strip *left;         /* of each share */
    strip *now, *before; /* of each share, in the latest part and in the one before; may be empty */
} part_plan;

/* For the rows of `target`, each of which takes `row_bytes` while it is in a part. `grain` may be
 * 0. With `in_order` there is one share, so that a part's rows are consecutive. Destroy the plan
 * even after a failure. */
d0_status d0n_plan_parts(part_plan *plan, d0_array *target, int64_t grain, int64_t row_bytes,
                         bool in_order);

/* The same in order, for rows that differ in size: the entries of those before row i take
 * entry_bytes[i], which must outlast the plan. A part is less than a unit where that is too large.
 * Where the parts begin decides the grains of entries, so with a grain the devices have no say. */
d0_status d0n_plan_ragged_parts(part_plan *plan, d0_array *target, int64_t grain, int64_t row_bytes,
                                const int64_t *entry_bytes);
void d0n_plan_destroy(part_plan *plan);

/* Moves on to the next part, and gives its rows: 0 after the last. */
d0_status d0n_next_part(int64_t *rows, part_plan *plan, int64_t row_bytes);

#endif
