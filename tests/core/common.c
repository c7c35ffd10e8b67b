#include "core.h"

#include <stdlib.h>

int32_t *count_from(int32_t first, int64_t count)
{
    int32_t *values = allocate(count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = first + (int32_t)i;
    return values;
}

d0_array *counting_array(d0_runtime *runtime, d0_shape shape, int32_t first)
{
    int32_t *values = count_from(first, shape_elements(shape));
    d0_array *array = split_array(runtime, D0_I32, shape, values);
    free(values);
    return array;
}

d0_array *shared_counting_array(d0_runtime *runtime, d0_shape shape, int32_t first)
{
    int32_t *values = count_from(first, shape_elements(shape));
    d0_array *array = shared_array(runtime, D0_I32, shape, values);
    free(values);
    return array;
}

void assert_counts_from(d0_array *array, int32_t first)
{
    int32_t *values = count_from(first, shape_elements(d0_array_shape(array)));
    ASSERT_HOLDS(array, values);
    free(values);
}

d0_status try_add(d0_array *target, d0_array *source, int32_t amount, d0_event **event)
{
    d0_kernel *kernel = make_kernel(d0_array_runtime(target), D0_ELEMENT, "y = x + amount;");
    d0_arg args[] = {d0_out("y", target), d0_in("x", source), d0_i32("amount", amount),
                     d0_signal(event)};
    d0_status status = d0_launch(kernel, d0_args_of(args, event ? 4 : 3));
    d0_kernel_free(&kernel);
    return status;
}

d0_array *plus(d0_array *source, int32_t amount, d0_event **event)
{
    d0_array *target = split_array(d0_array_runtime(source), D0_I32, d0_array_shape(source), NULL);
    ASSERT_OK(try_add(target, source, amount, event));
    return target;
}

void assert_usable(d0_runtime *runtime)
{
    assert_counts_from(plus(counting_array(runtime, D0_SHAPE(9), 0), 4, NULL), 4);
}

static d0_status pass_gate(void *context, int64_t first_row, int64_t rows, void *data)
{
    gate *held = context;
    tally_await(&held->open, 1);
    if (held->failure != D0_OK)
        return d0_error_set(held->failure, "the gate failed");
    for (int64_t row = 0; row < rows; row++)
        ((int32_t *)data)[row] = (int32_t)(first_row + row);
    return D0_OK;
}

d0_array *gated_array(d0_runtime *runtime, gate *held)
{
    d0_array *array;
    ASSERT_OK(d0_array_from_source(&array, runtime, D0_I32, D0_SHAPE(GATED_ROWS), D0_SPLIT,
                                   pass_gate, NULL, held));
    return array;
}
