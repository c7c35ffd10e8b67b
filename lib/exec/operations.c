/* Operations on whole arrays. Casts and random values are expression kernels. So are fills and
 * copies in a loop, which can then be halted and fused like its other launches. */
#include "exec/recording.h"

#include <stdio.h>

static d0_status assign(d0_array *target, d0_arg value)
{
    d0_kernel *kernel = NULL;
    TRY(d0i_toolbox_kernel(&kernel, d0_array_runtime(target), "a"));
    return d0_launch(kernel, D0_ARGS(value, d0_out(RESULT_NAME, target)));
}

d0_status d0_array_fill(d0_array *array, const void *value)
{
    REQUIRE(array);
    REQUIRE(value);
    if (d0i_recording_of(d0_array_runtime(array)))
        return assign(array, d0_scalar("a", d0_array_type(array), value));
    return d0i_queue_fill(&array->view, value);
}

d0_status d0_array_copy(d0_array *target, d0_array *source)
{
    REQUIRE(target);
    REQUIRE(source);
    if (d0_array_runtime(target) != d0_array_runtime(source))
        return FAIL(D0_ERR_ARGUMENT, "cannot copy between arrays of different runtimes");
    if (d0_array_type(target) != d0_array_type(source))
        return FAIL(D0_ERR_ARGUMENT, "cannot copy %s into %s; cast it first",
                    d0_type_name(d0_array_type(source)), d0_type_name(d0_array_type(target)));
    if (!d0i_shapes_equal(target->view.shape, source->view.shape))
        return FAIL(D0_ERR_SHAPE, "cannot copy the shape %s into the shape %s",
                    d0i_shape_text(source->view.shape).chars,
                    d0i_shape_text(target->view.shape).chars);
    if (!d0i_recording_of(d0_array_runtime(target)))
        return d0i_queue_copy(&target->view, &source->view);
    return assign(target, d0_array_placement(target) == D0_SHARED ? d0_shared("a", source)
                                                                  : d0_in("a", source));
}

d0_status d0_array_place(d0_array **result, d0_array *array, d0_placement placement)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(array);
    d0_runtime *runtime = d0_array_runtime(array);
    TRY(d0i_check_new_array(runtime, d0_array_type(array), array->view.shape, placement));
    if (!d0i_recording_of(runtime))
        return d0i_queue_place(result, &array->view, placement);
    TRY(d0_array_create(result, runtime, d0_array_type(array), array->view.shape, placement));
    const d0_status status = d0_array_copy(*result, array);
    if (status != D0_OK)
        d0_array_free(result);
    return status;
}

/* C leaves a float outside the integer's range undefined, and vector and scalar code differ there.
 * The limits are written as powers of two, which every float holds exactly. */
static void write_cast(char *code, size_t bytes, d0_type from, d0_type to)
{
    const type_facts *target = d0i_type(to);
    const int bits = 8 * (int)target->size - target->is_signed;
    const char *name = target->variable;
    if (!d0i_type(from)->is_float || target->is_float || to == D0_BOOL)
        snprintf(code, bytes, "a");
    else
        snprintf(code, bytes, "a >= 0x1p%df ? (%s)%s : a > -0x1p%df ? (%s)a : a == a ? (%s)%s : 0",
                 bits, name, target->highest, target->is_signed ? bits : 0, name, name,
                 target->lowest);
}

d0_status d0_array_cast(d0_array **result, d0_array *array, d0_type type)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(array);
    TRY(d0i_check_type(type));
    char code[160];
    d0_kernel *kernel = NULL;
    write_cast(code, sizeof code, d0_array_type(array), type);
    TRY(d0i_toolbox_kernel(&kernel, d0_array_runtime(array), code));
    return d0_map(result, kernel, D0_ARGS(d0_in("a", array), d0_result_type(type)));
}

d0_status d0_array_random(d0_array *array, d0_distribution distribution, uint64_t seed,
                          uint32_t stream)
{
    REQUIRE(array);
    const d0_type type = d0_array_type(array);
    const bool is_normal = distribution == D0_NORMAL;
    if (!is_normal && distribution != D0_UNIFORM)
        return FAIL(D0_ERR_ARGUMENT, "%d is no distribution", (int)distribution);
    if (is_normal && !d0i_type(type)->is_float)
        return FAIL(D0_ERR_ARGUMENT, "normal values need a float array, not %s",
                    d0_type_name(type));
    const char *code = type == D0_F32    ? (is_normal ? "d0_normal()" : "d0_uniform()")
                       : type == D0_F64  ? (is_normal ? "d0_normal64()" : "d0_uniform64()")
                       : type == D0_BOOL ? "d0_bits() & 1"
                                         : "d0_bits64()";
    d0_kernel *kernel = NULL;
    TRY(d0i_toolbox_kernel(&kernel, d0_array_runtime(array), code));
    return d0_launch(kernel, D0_ARGS(d0_out(RESULT_NAME, array), d0_seed(seed, stream, 0)));
}
