#include "staples.h"

static const float factor = 0.3f, offset = 1.7f;

d0_kernel *scaling_kernel(void)
{
    return kernel_of(D0_ELEMENT, "y = factor * x + offset;", NULL);
}

d0_status launch_scaling(d0_kernel *scaling, d0_array *y, d0_array *x, const d0_arg *extra)
{
    d0_arg items[5] = {d0_out("y", y), d0_in("x", x), d0_f32("factor", factor),
                       d0_f32("offset", offset)};
    size_t count = 4;
    if (extra)
        items[count++] = *extra;
    return d0_launch(scaling, d0_args_of(items, count));
}

float *scale_on_host(const float *x, int64_t count)
{
    float *y = zeros(count, sizeof *y);
    for (int64_t i = 0; i < count; i++)
        y[i] = factor * x[i] + offset;
    return y;
}

d0_kernel *value_kernel(void)
{
    return kernel_of(D0_EXPRESSION, "x", NULL);
}

d0_array *reduce_values(d0_kernel *value, d0_op op, d0_axis axis, d0_array *x)
{
    d0_array **result = array_handle();
    MUST(d0_reduce(result, value, op, axis,
                   D0_ARGS(d0_in("x", x), d0_result_type(d0_array_type(x)))));
    return *result;
}
