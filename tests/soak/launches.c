/* Element-wise work and reductions. The model does not follow a call that is refused, which must
 * have changed nothing. */
#include "operations.h"
#include "reference.h"

#include <dim0/raw.h>
#include <stdlib.h>
#include <string.h>

d0_status launch_advance(d0_array *x, uint32_t factor, uint32_t addend, d0_event **event)
{
    const d0_arg list[] = {d0_inout("x", x), d0_scalar("factor", D0_U32, &factor),
                           d0_scalar("addend", D0_U32, &addend), d0_signal(event)};
    return d0_launch(stage.kernels.advance, d0_args_of(list, COUNT_OF(list) - !event));
}

void model_advance(uint32_t *x, int64_t rows, uint32_t factor, uint32_t addend)
{
    for (int64_t i = 0, count = elements_in(rows); i < count; i++)
        x[i] = x[i] * factor + addend;
}

void advance_array(const turn *now)
{
    const twin *x = now->target;
    const uint32_t addend = (uint32_t)roll(now->chance);
    d0_event *event = NULL;
    if (!TRY(launch_advance(x->array, 3, addend, &event)))
        return;
    model_advance(model_of(x), x->rows, 3, addend);
    if (one_in(now->chance, 3) && is_allowed(CANCELLING))
        record(CANCELLATIONS, TRY(d0_event_cancel(event)));
    if (one_in(now->chance, 4))
        TRY(d0_event_wait(event, D0_FOREVER));
    d0_event_free(&event);
}

/* Balancing acts only on work that is repeated. */
void advance_repeatedly(const turn *now)
{
    const twin *x = now->target;
    const bool waits = stage.conditions.is_unequal;
    for (int i = 0; i < (waits ? 40 : 8) && TRY(launch_advance(x->array, 5, i, NULL)); i++) {
        model_advance(model_of(x), x->rows, 5, i);
        if (waits && !TRY(d0_array_wait(x->array, D0_FOREVER)))
            return;
    }
}

void fill_rows(const turn *now)
{
    const uint32_t value = (uint32_t)roll(now->chance);
    twin part = any_rows_of(now->target, now->chance, any_size(now->chance, now->target->rows));
    if (part.array && TRY(d0_array_fill(part.array, &value)))
        model_advance(model_of(&part), part.rows, 0, value);
    drop_twin(&part);
}

/* On equally many rows of both twins, which may overlap in any way. */
static void with_parts(const turn *now, void (*use)(const twin *target, const twin *source))
{
    const int64_t most =
        now->target->rows < now->other->rows ? now->target->rows : now->other->rows;
    const int64_t rows = one_in(now->chance, 2) ? most : any_size(now->chance, most);
    twin target = any_rows_of(now->target, now->chance, rows);
    twin source = any_rows_of(now->other, now->chance, rows);
    if (target.array && source.array)
        use(&target, &source);
    drop_twin(&target);
    drop_twin(&source);
}

static void copy_part(const twin *target, const twin *source)
{
    if (TRY(d0_array_copy(target->array, source->array)))
        memmove(model_of(target), model_of(source), bytes_in(target->rows));
}

void copy_rows(const turn *now)
{
    with_parts(now, copy_part);
}

static void mix_part(const twin *target, const twin *source)
{
    if ((!is_split(target) && is_split(source)) ||
        !TRY(d0_launch(stage.kernels.mix,
                       D0_ARGS(d0_inout("y", target->array), d0_in("x", source->array)))))
        return;
    uint32_t *x = copy_of(model_of(source), source->rows), *y = model_of(target);
    const int64_t columns = stage.conditions.columns;
    for (int64_t i = 0; i < target->rows * columns; i++)
        y[i] = y[i] * 7 + x[i] + (uint32_t)(i / columns);
    free(x);
}

void mix_rows(const turn *now)
{
    with_parts(now, mix_part);
}

/* Adds a row of the other twin to each row of `x`. Gives the model's result, or NULL. */
static uint32_t *shift(d0_array **result, const turn *now, const twin *x, d0_array *into)
{
    twin offsets = any_rows_of(now->other, now->chance, 1);
    uint32_t *sums = NULL;
    const d0_arg list[] = {d0_in("x", x->array), d0_shared("offset", offsets.array),
                           d0_result_type(D0_U32), d0_into(into)};
    if (offsets.array &&
        TRY(d0_map(result, stage.kernels.shift, d0_args_of(list, COUNT_OF(list) - !into)))) {
        const uint32_t *row = model_of(&offsets);
        sums = copy_of(model_of(x), x->rows);
        for (int64_t i = 0, count = elements_in(x->rows); i < count; i++)
            sums[i] += row[i % stage.conditions.columns];
    }
    drop_twin(&offsets);
    return sums;
}

void map_array(const turn *now)
{
    store *made = new_store(NULL, now->target->rows);
    made->model = shift(&made->whole, now, now->target, NULL);
    shelve(now, twin_of(made));
}

void map_into_rows(const turn *now)
{
    const twin *x = now->target;
    d0_array *view = NULL;
    uint32_t *sums = shift(&view, now, x, x->array);
    if (sums)
        memcpy(model_of(x), sums, bytes_in(x->rows));
    free(sums);
    d0_array_free(&view);
}

/* In float32, whose bits also show the order. */
void reduce_array(const turn *now)
{
    static const d0_axis axes[] = {D0_AXIS_ALL, D0_AXIS_0, D0_AXIS_ROWS};
    const twin *x = now->target;
    const d0_axis axis = ONE_OF(now->chance, axes);
    const d0_op op =
        one_in(now->chance, 4) && stage.conditions.may_compile_more ? D0_ARGMAX : D0_SUM;
    d0_array *result = NULL;
    if (!TRY(d0_reduce(&result, stage.kernels.as_float, op, axis,
                       D0_ARGS(d0_in("x", x->array), d0_result_type(D0_F32)))))
        return;
    const uint32_t *values = model_of(x);
    float *floats = allocate(elements_in(x->rows), sizeof *floats);
    for (int64_t i = 0; i < elements_in(x->rows); i++)
        floats[i] = (float)(values[i] >> 8);
    void *expected =
        reference_reduce(host_matrix_of(D0_F32, shape_with(x->rows), floats), op, axis);
    check_soon("a reduction", result, expected, now->chance);
    d0_array_free(&result);
    free(expected);
    free(floats);
}

/* One call that is two launches. */
void launch_raw(const turn *now)
{
    const twin *x = now->target;
    d0_array *sum = NULL;
    if (stage.conditions.has_raw_kernel && is_split(x) &&
        TRY(d0_array_create(&sum, stage.runtime, D0_U64, D0_SCALAR, D0_SHARED)) &&
        TRY(d0_launch(stage.kernels.raw,
                      D0_ARGS(d0_i64("columns", stage.conditions.columns), d0_inout("x", x->array),
                              d0_reduced("first", D0_U32, D0_SUM, D0_AXIS_ALL, sum),
                              d0_work_group(D0_SHAPE(1)))))) {
        uint64_t expected = 0;
        for (int64_t row = 0; row < x->rows; row++)
            expected += model_of(x)[elements_in(row)];
        model_advance(model_of(x), x->rows, 1, 1);
        check_soon("a raw kernel's sum", sum, &expected, now->chance);
    }
    d0_array_free(&sum);
}
