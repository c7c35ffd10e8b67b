/* The row forms, on an array's own rows or on a ragged view of them. */
#include "operations.h"

#include <stdlib.h>

/* So that a ragged row fits a buffer under any limit. */
enum { MOST_ROW_BYTES = 2048 };

typedef struct lists {
    d0_array *array;
    int64_t count;
    int64_t *offsets; /* in rows of the twin */
} lists;

static bool make_lists(lists *self, const twin *x, dice *chance)
{
    const bool is_ragged = one_in(chance, 2) && is_split(x);
    const int64_t longest = MOST_ROW_BYTES / (int64_t)bytes_in(1);
    *self = (lists){.offsets = allocate(2 * x->rows + 1, sizeof(int64_t))};
    for (int64_t end = 0; end < x->rows && self->count < 2 * x->rows;) {
        end += is_ragged ? any_size(chance, longest + 1) - 1 : 1;
        self->offsets[++self->count] = end < x->rows ? end : x->rows;
    }
    return is_ragged ? TRY(d0_ragged_view(&self->array, x->array, self->count, self->offsets))
                     : TRY(d0_array_view_rows(&self->array, x->array, 0, x->rows));
}

static void free_lists(lists *self)
{
    d0_array_free(&self->array);
    free(self->offsets);
}

void sum_rows(const turn *now)
{
    lists x;
    d0_array *sums = NULL;
    if (make_lists(&x, now->target, now->chance) &&
        TRY(d0_map(&sums, stage.kernels.row_sum,
                   D0_ARGS(d0_in("x", x.array), d0_result_type(D0_U32))))) {
        const uint32_t *values = model_of(now->target);
        uint32_t *expected = allocate(x.count, sizeof *expected);
        for (int64_t row = 0; row < x.count; row++)
            for (int64_t i = elements_in(x.offsets[row]); i < elements_in(x.offsets[row + 1]); i++)
                expected[row] += values[i];
        check_soon("the sums of rows", sums, expected, now->chance);
        free(expected);
    }
    d0_array_free(&sums);
    free_lists(&x);
}

void scan_rows(const turn *now)
{
    lists x;
    uint32_t *values = model_of(now->target);
    if (make_lists(&x, now->target, now->chance) &&
        TRY(d0_launch(stage.kernels.scan, D0_ARGS(d0_inout("x", x.array)))))
        for (int64_t row = 0; row < x.count; row++)
            for (int64_t i = elements_in(x.offsets[row]) + 1; i < elements_in(x.offsets[row + 1]);
                 i++)
                values[i] += values[i - 1];
    free_lists(&x);
}
