#include "array/view.h"

#include <dim0/ragged.h>
#include <inttypes.h>

d0_shape d0i_view_own_shape(const view *self)
{
    if (!self->index)
        return self->shape;
    d0_shape shape = {self->shape.rank + 1, {own_rows(self), D0_RAGGED}};
    for (int axis = 1; axis < self->shape.rank; axis++)
        shape.dims[axis + 1] = self->shape.dims[axis];
    return shape;
}

d0_status d0i_view_narrow(view *narrowed, const view *whole, int64_t first_row, int64_t rows)
{
    if (whole->shape.rank == 0)
        return FAIL(D0_ERR_SHAPE, "an array of rank 0 has no rows");
    const int64_t all = own_rows(whole);
    if (first_row < 0 || rows < 0 || first_row > all || rows > all - first_row)
        return FAIL(D0_ERR_SHAPE,
                    "%" PRId64 " rows from row %" PRId64 " on are outside an array of %" PRId64
                    " rows",
                    rows, first_row, all);
    const range own = {first_row, first_row + rows};
    const range stored = stored_rows(whole, own);
    *narrowed = *whole;
    narrowed->first_row = stored.first;
    narrowed->shape.dims[0] = range_length(stored);
    if (whole->index)
        narrowed->indexed = range_shift(own, whole->indexed.first);
    return D0_OK;
}

int64_t d0i_view_row_from(const view *self, range own, int64_t stored)
{
    const int64_t wanted = stored - self->first_row;
    if (!self->index)
        return clamp(wanted, own.first, own.end);
    while (own.first < own.end) {
        const int64_t middle = own.first + range_length(own) / 2;
        if (own_row_start(self, middle) < wanted)
            own.first = middle + 1;
        else
            own.end = middle;
    }
    return own.first;
}

int64_t d0i_view_rows_before(const view *self, range own, int64_t stored)
{
    if (stored >= stored_rows(self, own).end)
        return own.end;
    return larger(own.first + 1, d0i_view_row_from(self, own, stored + 1) - 1);
}

int64_t d0i_view_longest_row(const view *self, range own)
{
    int64_t longest = own.first;
    for (int64_t row = own.first + 1; self->index && row < own.end; row++)
        if (own_row_length(self, row) > own_row_length(self, longest))
            longest = row;
    return longest;
}

range d0i_view_own_rank_rows(const view *self, int rank)
{
    if (!self->index)
        return view_rank_rows(self, rank);
    const storage *values = self->values;
    const range all = {0, own_rows(self)};
    const bool is_last = rank == values->runtime->transport.rank_count - 1;
    return (range){d0i_view_row_from(self, all, values->cuts[rank]),
                   is_last ? all.end : d0i_view_row_from(self, all, values->cuts[rank + 1])};
}

int64_t d0i_view_home_run(const view *self, range own, int *home)
{
    const range stored = range_within(stored_rows(self, own), self->values->local);
    if (range_length(stored) == 0) {
        *home = segment_at(self->values, stored.first - 1)->home;
        return own.end;
    }
    const int64_t end =
        d0i_view_row_from(self, own, d0i_storage_home_run(self->values, stored, home));
    return self->first_row + own_row_start(self, end) >= stored.end ? own.end : end;
}

bool d0i_views_coincide(const view *a, const view *b)
{
    return a->values == b->values && a->first_row == b->first_row && a->index == b->index &&
           a->indexed.first == b->indexed.first;
}
