/* A view: some rows of a storage, in a shape.
 *
 * The storage of a ragged array is a dense one with a row for each entry, and its view is that of
 * the entries, with some rows of an index beside it. So whatever only moves values need not tell
 * the two kinds apart. The view's *own* rows are those that the user counts. */
#ifndef D0I_ARRAY_VIEW_H
#define D0I_ARRAY_VIEW_H

#include "array/row_index.h"
#include "array/storage.h"

typedef struct view {
    storage *values;
    int64_t first_row;
    d0_shape shape;
    row_index *index; /* NULL unless it is ragged */
    range indexed;
} view;

/* In the storage's numbering. */
static inline range view_rows(const view *self)
{
    return (range){self->first_row, self->first_row + shape_rows(self->shape)};
}

static inline range view_local_rows(const view *self)
{
    return range_within(view_rows(self), self->values->local);
}

/* What a rank holds of those, counted from the view's first. */
static inline range view_rank_rows(const view *self, int rank)
{
    const storage *values = self->values;
    range held =
        values->shared ? values->local : (range){values->cuts[rank], values->cuts[rank + 1]};
    return range_shift(range_within(held, view_rows(self)), -self->first_row);
}

static inline view view_of_entries(const view *self)
{
    return (view){.values = self->values, .first_row = self->first_row, .shape = self->shape};
}

static inline int64_t own_rows(const view *self)
{
    return self->index ? range_length(self->indexed) : shape_rows(self->shape);
}

/* Where one of its own rows starts, or the last ends, counted from the view's first. */
static inline int64_t own_row_start(const view *self, int64_t row)
{
    const int64_t *starts = self->index ? self->index->starts + self->indexed.first : NULL;
    return starts ? starts[row] - starts[0] : row;
}

static inline int64_t own_row_length(const view *self, int64_t row)
{
    return own_row_start(self, row + 1) - own_row_start(self, row);
}

/* What some of its own rows take up, in the storage's numbering. */
static inline range stored_rows(const view *self, range own)
{
    return (range){self->first_row + own_row_start(self, own.first),
                   self->first_row + own_row_start(self, own.end)};
}

static inline int64_t stored_bytes(const view *self, range own)
{
    return (int64_t)storage_bytes(self->values, stored_rows(self, own));
}

/* As d0_array_shape gives it. */
d0_shape d0i_view_own_shape(const view *self);

/* To some of its own rows. */
d0_status d0i_view_narrow(view *narrowed, const view *whole, int64_t first_row, int64_t rows);

/* The first of the rows `own` that starts at or after a row of the storage, or else their end. */
int64_t d0i_view_row_from(const view *self, range own, int64_t stored);

/* The end of those that lie wholly before a row of the storage, but one row at least. */
int64_t d0i_view_rows_before(const view *self, range own, int64_t stored);

/* The first of the longest among them. */
int64_t d0i_view_longest_row(const view *self, range own);

/* A ragged row belongs where its first entry lies, and an empty one with its neighbours. */
range d0i_view_own_rank_rows(const view *self, int rank);

/* Under plan_lock: how far from own.first the rows have one home, which is given. They are this
 * rank's. If all are empty, they go with the entry before them, which must be this rank's too. */
int64_t d0i_view_home_run(const view *self, range own, int *home);

/* Whether each row of one is the very same values as that row of the other. */
bool d0i_views_coincide(const view *a, const view *b);

#endif
