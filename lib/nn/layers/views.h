/* Arrays that a layer makes for its launches, and frees together once those are queued. */
#ifndef D0N_VIEWS_H
#define D0N_VIEWS_H

#include "../layer.h"

/* Each input and tensor, the output, and their gradients. */
enum { MOST_VIEWS = 2 * (MOST_INPUTS + MOST_TENSORS + 1) };

typedef struct views {
    d0_array *items[MOST_VIEWS];
    int count;
} views;

/* `array`, with rows of the shape `row`. */
static inline d0_status view_rows_as(d0_array **view, views *held, d0_array *array, d0_shape row)
{
    d0_shape shape = {.rank = row.rank + 1, .dims = {row_count(d0_array_shape(array))}};
    memcpy(shape.dims + 1, row.dims, (size_t)row.rank * sizeof *row.dims);
    TRY(d0_array_reshape(view, array, shape));
    held->items[held->count++] = *view;
    return D0_OK;
}

static inline d0_status with_views(const layer_run *run,
                                   d0_status (*work)(const layer_run *run, views *held))
{
    views held = {0};
    const d0_status status = work(run, &held);
    for (int i = 0; i < held.count; i++)
        d0_array_free(&held.items[i]);
    return status;
}

#endif
