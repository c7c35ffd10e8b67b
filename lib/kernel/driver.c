#include "kernel/driver.h"

#include "kernel/embedded.h"
#include "kernel/geometry.h"

#include <string.h>

enum {
    /* Up to here, a GPU gains more from loading several rows at once than one row's turns. */
    LONGEST_SHORT_GPU_ROW = 8 * LANES,
    SMALL_TEAM = 32,
    LONGEST_ROW_OF_A_SMALL_TEAM = 256,
    MOST_AHEAD = 8,
    MOST_DRAWING_AHEAD = 2,
    LOADS_AHEAD = 16,
    BYTES_AHEAD = 96,
    CHARS_AHEAD = 2048,
};

/* The mean, if it is ragged. */
static int64_t row_elements(const view *rows)
{
    const int64_t entries = rows->index ? rows->shape.dims[0] / larger(1, own_rows(rows)) : 1;
    return entries * d0i_shape_row_length(rows->shape);
}

static driver choose_row_driver(const binding *self, const device *target)
{
    int64_t longest = 0;
    if (has_cpu_shape(target) || !has_form(self, D0_TEAM_ROW))
        return DRIVER_ROWS;
    FOR_ARGS (arg, self)
        if (arg->by_row)
            longest = larger(longest, row_elements(&arg->view));
    return longest <= LONGEST_ROW_OF_A_SMALL_TEAM ? DRIVER_SMALL_TEAMS : DRIVER_ROWS;
}

driver d0i_choose_driver(const binding *self, const device *target)
{
    const int64_t row_length = d0i_shape_row_length(self->domain);
    const bool on_cpu = has_cpu_shape(target);
    if (!is_elementwise(self))
        return choose_row_driver(self, target);
    if (!self->reduced)
        return DRIVER_MAP;
    /* One column has the order of a reduction over everything, which is the faster way. */
    if (self->reduced->axis == D0_AXIS_0 && row_length != 1)
        return DRIVER_COLUMNS;
    const bool is_short = row_length <= (on_cpu ? LANES : LONGEST_SHORT_GPU_ROW);
    if (self->reduced->reducer.gives_index && (on_cpu || !is_short || !self->reduced->by_row))
        return DRIVER_SEARCH;
    return is_short ? DRIVER_SHORT_ROWS : DRIVER_LONG_ROWS;
}

const char *d0i_driver_source(driver chosen, const device *target)
{
    const bool on_cpu = has_cpu_shape(target);
    switch (chosen) {
    case DRIVER_MAP:
        return d0i_cl_map;
    case DRIVER_SHORT_ROWS:
        return on_cpu ? d0i_cl_cpu_short_rows : d0i_cl_gpu_short_rows;
    case DRIVER_LONG_ROWS:
        return d0i_cl_long_rows;
    case DRIVER_SEARCH:
        return on_cpu ? d0i_cl_cpu_search : d0i_cl_gpu_search;
    case DRIVER_COLUMNS:
        return on_cpu ? d0i_cl_cpu_columns : d0i_cl_gpu_columns;
    default:
        return d0i_cl_rows;
    }
}

int d0i_group_size(const binding *self, const device *target)
{
    if (has_form(self, D0_SINGLE))
        return 1;
    return d0i_choose_driver(self, target) == DRIVER_SMALL_TEAMS ? SMALL_TEAM : group_size(target);
}

/* Each element ahead takes registers for its inputs, their addresses and its indices, and the code
 * is compiled once for each. Long code hides the wait for memory by itself, and so do draws. */
int d0i_ahead_level(const binding *self)
{
    const size_t chars = strlen(self->kernel->code) + strlen(self->kernel->helpers);
    int64_t bytes = larger(0, self->rank - 2) * (int64_t)sizeof(int64_t);
    int64_t loads = 0;
    bool has_many_elements = self->reduced != NULL;
    FOR_ARGS (arg, self) {
        has_many_elements |= arg->varies != 0;
        if (is_loaded(arg)) {
            bytes += larger(4, (int64_t)d0_type_size(arg->type));
            loads++;
        }
    }
    /* There is nothing to load ahead, and Oclgrind cannot follow what that code folds to. */
    if (!has_many_elements)
        return 0;
    int64_t ahead = self->kernel->mentions.draws ? MOST_DRAWING_AHEAD : MOST_AHEAD;
    ahead = smaller(ahead, BYTES_AHEAD / larger(1, bytes));
    ahead = smaller(ahead, LOADS_AHEAD / larger(1, loads));
    ahead = smaller(ahead, CHARS_AHEAD / larger(1, (int64_t)chars));
    /* gpu/short_rows.cl has room for half as many partials with an index. */
    if (self->reduced && self->reduced->reducer.gives_index && self->reduced->by_row &&
        d0i_shape_row_length(self->domain) <= LONGEST_SHORT_GPU_ROW)
        ahead = smaller(ahead, MOST_AHEAD / 2);
    return (int)log2_down(larger(1, ahead));
}
