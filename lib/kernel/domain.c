/* The shape that a launch runs over: matching rows, broadcasting, and joining axes. */
#include "kernel/binding.h"

#include <inttypes.h>

static bool has_elements(const bound *arg)
{
    return is_array(arg) && arg->role != ROLE_REDUCED && arg->role != ROLE_TABLE;
}

/* An array's extent on an axis of a domain of that rank. */
static int64_t extent_on(const bound *arg, int axis, int rank)
{
    const d0_shape *shape = &arg->view.shape;
    const int own = arg->by_row ? axis : axis - (rank - shape->rank);
    return own >= 0 && own < shape->rank ? shape->dims[own] : 1;
}

/* `leader` is left NULL if nothing has rows. */
static d0_status match_rows(binding *self, const bound **leader, const bound *given)
{
    *leader = given;
    self->is_split = given != NULL;
    FOR_ARGS (arg, self) {
        if (!arg->by_row)
            continue;
        self->is_split |= !arg->view.values->shared;
        if (arg->role == ROLE_REDUCED)
            continue;
        if (!*leader)
            *leader = arg;
        if (own_rows(&arg->view) != own_rows(&(*leader)->view))
            return FAIL(D0_ERR_SHAPE,
                        "different row counts: '%s' has %" PRId64 " rows, but '%s' has %" PRId64
                        " (an array that every row sees whole is passed with d0_shared)",
                        (*leader)->name, own_rows(&(*leader)->view), arg->name,
                        own_rows(&arg->view));
    }
    return D0_OK;
}

static d0_status broadcast_axis(binding *self, int axis, const bound *setter)
{
    const int rank = self->domain.rank;
    int64_t *extent = &self->domain.dims[axis];
    *extent = setter ? extent_on(setter, axis, rank) : 1;
    /* A single row of a split array stays a single row. */
    const bool is_fixed = axis == 0 && setter;
    FOR_ARGS (arg, self) {
        const int64_t own = has_elements(arg) ? extent_on(arg, axis, rank) : 1;
        if (own == 1 || own == *extent)
            continue;
        if (setter && (*extent != 1 || is_fixed))
            return FAIL(D0_ERR_SHAPE,
                        "shapes do not broadcast: '%s' is %s and '%s' is %s, which gives %" PRId64
                        " and %" PRId64 " on axis %d (split arguments are matched from the first "
                        "axis, shared ones from the last)",
                        setter->name, d0i_shape_text(setter->view.shape).chars, arg->name,
                        d0i_shape_text(arg->view.shape).chars, *extent, own, axis);
        *extent = own;
        setter = arg;
    }
    return D0_OK;
}

d0_status d0i_find_domain(binding *self)
{
    const bound stated = {.name = "d0_domain", .view.shape = self->domain, .by_row = true};
    const bound *given = self->domain.rank > 0 ? &stated : NULL;
    const bound *leader = NULL;
    TRY(match_rows(self, &leader, given));
    if (!is_elementwise(self)) {
        if (!leader && is_rowwise(self))
            return FAIL(D0_ERR_SHAPE,
                        "a row kernel needs rows: pass an array with d0_in, d0_out or "
                        "d0_inout, or give d0_domain");
        self->domain = leader ? D0_SHAPE(own_rows(&leader->view)) : D0_SCALAR;
        return D0_OK;
    }
    self->domain = (d0_shape){.rank = self->domain.rank};
    FOR_ARGS (arg, self)
        if (has_elements(arg) && arg->view.shape.rank > self->domain.rank)
            self->domain.rank = arg->view.shape.rank;
    for (int axis = 0; axis < self->domain.rank; axis++)
        TRY(broadcast_axis(self, axis, axis == 0 ? leader : given));
    return d0i_check_shape(self->domain, 1);
}

d0_status d0i_reduced_shape(d0_shape *shape, const binding *self, const bound *reduced)
{
    const d0_shape domain = self->domain;
    const d0_axis axis = reduced->axis;
    if (domain.rank == 0 && axis != D0_AXIS_ALL && self->kernel)
        return FAIL(D0_ERR_SHAPE, "the values have rank 0, so they have no rows to reduce %s",
                    axis == D0_AXIS_0 ? "over" : "within");
    const bool is_empty = (axis != D0_AXIS_ROWS && shape_rows(domain) == 0) ||
                          (axis != D0_AXIS_0 && d0i_shape_row_length(domain) == 0);
    if (is_empty && reduced->reducer.needs_a_value)
        return FAIL(D0_ERR_SHAPE, "the %s of nothing has no value: the shape %s is empty there",
                    reduced->reducer.name, d0i_shape_text(domain).chars);
    *shape = !self->kernel         ? reduced->view.shape
             : axis == D0_AXIS_ALL ? D0_SCALAR
             : axis == D0_AXIS_0   ? d0_shape_of(domain.rank - 1, domain.dims + 1)
                                   : D0_SHAPE(domain.dims[0]);
    return D0_OK;
}

/* Even one row counts as varying, so that the program is the same for any number. */
static bool varies_on(const binding *self, const bound *arg, int axis)
{
    return has_elements(arg) &&
           ((axis == 0 && arg->by_row) || extent_on(arg, axis, self->domain.rank) != 1);
}

static bool joins_previous(const binding *self, int axis)
{
    const mentions *used = &self->kernel->mentions;
    if (axis == 0 || used->axes || (used->row && self->rank == 1))
        return false;
    FOR_ARGS (arg, self)
        if (varies_on(self, arg, axis) != (arg->varies >> (self->rank - 1) & 1))
            return false;
    return true;
}

void d0i_join_axes(binding *self)
{
    self->rank = 0;
    FOR_ARGS (arg, self)
        arg->varies = 0;
    for (int axis = 0; axis < self->domain.rank; axis++) {
        const int64_t extent = self->domain.dims[axis];
        if (axis > 0 && extent == 1 && !self->kernel->mentions.axes)
            continue;
        if (joins_previous(self, axis)) {
            self->extents[self->rank - 1] *= extent;
            continue;
        }
        FOR_ARGS (arg, self)
            arg->varies |= (unsigned)varies_on(self, arg, axis) << self->rank;
        self->extents[self->rank++] = extent;
    }
    if (self->rank == 0)
        self->extents[self->rank++] = 1;
}
