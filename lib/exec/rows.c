/* The launches for one piece of a row form or the single form. */
#include "exec/launch.h"

#include "exec/effort.h"
#include "kernel/driver.h"
#include "kernel/geometry.h"
#include "kernel/parameters.h"

#include <stdlib.h>

/* A GPU gains nothing from a slab that stays in its cache, and pays for each one's launches. */
enum { MOST_ROWS_A_GPU_SLAB = 1 << 22 };

typedef struct crew {
    int64_t groups, group_size;
    int64_t workers; /* each has scratch of its own */
    int64_t span;    /* the rows of a lot */
} crew;

static crew choose_crew(const binding *bound_to, const device *where, int64_t rows)
{
    /* Scratch limits the workers, but no device is left with fewer than one a compute unit. */
    int64_t most = INT64_MAX;
    FOR_ARGS (arg, bound_to) {
        const int64_t bytes = larger(1, arg->length * (int64_t)d0_type_size(arg->type));
        const int64_t least = smaller(where->hardware.info.compute_units,
                                      (int64_t)where->hardware.info.max_buffer / bytes);
        if (arg->role == ROLE_SCRATCH)
            most = smaller(most, larger(1, larger(least, d0i_scratch_budget(where) / bytes)));
    }
    const int64_t size = d0i_group_size(bound_to, where);
    if (has_cpu_shape(where) || has_form(bound_to, D0_SINGLE)) {
        const int64_t workers = smaller(smaller(rows, most), ample_groups(where));
        return (crew){workers, size, workers, divide_up(rows, workers)};
    }
    /* Few rows are spread over all the compute units, rather than fill the groups of some. */
    const int64_t a_unit = smaller(rows, most) / larger(1, where->hardware.info.compute_units);
    const int64_t span =
        has_form(bound_to, D0_TEAM_ROW) ? 1 : smaller(size, (int64_t)1 << log2_down(a_unit));
    const int64_t groups =
        smaller(smaller(divide_up(rows, span), most / span), ample_groups(where) * (LANES / size));
    return (crew){groups, size, groups * span, span};
}

/* A reduced value goes through scratch, so the rows go in slabs. */
static int64_t slab_rows(const launch *self, const piece *part)
{
    int64_t rows = self->bound_to->only_row ? 1 : range_length(part->rows);
    const int64_t most = has_cpu_shape(part->where) ? MOST_LEAVES_A_PUSH : MOST_ROWS_A_GPU_SLAB;
    for (size_t i = 0; i < self->reductions.count; i++) {
        const int64_t bytes = (int64_t)self->reductions.items[i].arg->reducer.partial_bytes;
        const int64_t fitting = d0i_scratch_budget(part->where) / bytes;
        rows = smaller(rows, (int64_t)1 << log2_down(smaller(fitting, most)));
    }
    return rows;
}

/* For one chosen row, a piece has one leaf, whether or not it holds the row. */
static d0_status plan_slab(const launch *self, const piece *part, tree *trees, crew team,
                           range slab)
{
    const binding *bound_to = self->bound_to;
    const range leaves = bound_to->only_row ? (range){part->ordinal, part->ordinal + 1} : slab;
    const int64_t rows = bound_to->only_row ? 1 : range_length(slab);
    d0i_task_kernel(part->work, self->programs[part->where->index], 0,
                    has_cpu_shape(part->where) ? team.groups : divide_up(rows, team.span),
                    team.group_size);
    d0i_task_set_widest_grid(part->work, team.groups);
    d0i_declare_effort(part->work, bound_to, team.span);
    d0i_parameters_pass(part->work, bound_to, part->places, part->rows.first,
                        bound_to->only_row ? 0 : slab.first);
    d0i_task_pass_long(part->work, slab.first);
    d0i_task_pass_long(part->work, slab.end);
    d0i_task_pass_long(part->work, team.span);
    d0i_task_pass_long(part->work, team.groups);
    for (size_t i = 0; i < self->reductions.count; i++) {
        const location at = part->places[self->reductions.items[i].arg - bound_to->args.items];
        TRY(d0i_tree_push(&trees[i], (nodes){at, 1, leaves, 0}));
    }
    return D0_OK;
}

static d0_status plan_slabs(launch *self, piece *part, tree *trees)
{
    const binding *bound_to = self->bound_to;
    const int64_t most_rows = slab_rows(self, part);
    const crew team = choose_crew(bound_to, part->where, most_rows);
    FOR_ARGS (arg, bound_to) {
        memory **block = &part->places[arg - bound_to->args.items].block;
        if (arg->role == ROLE_SCRATCH)
            TRY(d0i_take_scratch(block, part->work, part->next_slot++,
                                 team.workers * arg->length * (int64_t)d0_type_size(arg->type)));
        else if (arg->role == ROLE_REDUCED)
            TRY(d0i_take_scratch(block, part->work, part->next_slot++,
                                 most_rows * (int64_t)arg->reducer.partial_bytes));
    }
    for (size_t i = 0; i < self->reductions.count; i++)
        TRY(d0i_reduction_tree(&trees[i], &self->reductions.items[i], part,
                               bound_to->only_row ? part->all_ordinals : part->all_rows, 0,
                               part->next_slot++));
    if (bound_to->only_row)
        return plan_slab(self, part, trees, team, part->rows);
    for (int64_t row = part->rows.first; row < part->rows.end; row += most_rows)
        TRY(plan_slab(self, part, trees, team,
                      (range){row, smaller(row + most_rows, part->rows.end)}));
    return D0_OK;
}

d0_status d0i_plan_rows(launch *self, piece *part)
{
    tree *trees = calloc(self->reductions.count + 1, sizeof *trees);
    d0_status status = trees ? plan_slabs(self, part, trees) : FAIL_HOST_MEMORY();
    free(trees);
    return status;
}
