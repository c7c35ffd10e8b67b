/* Operations on whole arrays. Casts and random values are expression kernels. So are fills and
 * copies in a loop, which can then be halted and fused like its other launches. */
#include "exec/recording.h"

#include "array/ragged.h"

#include <stdio.h>
#include <stdlib.h>

/* The array as element kernels take it, for use within the call: its entries, if it is ragged. */
static d0_array elements_of(const d0_array *array)
{
    return (d0_array){.view = view_of_entries(&array->view)};
}

static d0_status assign(d0_array *target, d0_arg value)
{
    d0_kernel *kernel = NULL;
    d0_array elements = elements_of(target);
    TRY(d0i_toolbox_kernel(&kernel, d0_array_runtime(target), D0_EXPRESSION, "a"));
    return d0_launch(kernel, D0_ARGS(value, d0_out(RESULT_NAME, &elements)));
}

d0_status d0_array_fill(d0_array *array, const void *value)
{
    REQUIRE(array);
    REQUIRE(value);
    if (d0i_recording_of(d0_array_runtime(array)))
        return assign(array, d0_scalar("a", d0_array_type(array), value));
    return d0i_queue_fill(&array->view, value);
}

static const d0_runtime *family_of(const d0_array *array)
{
    const d0_runtime *runtime = d0_array_runtime(array);
    return runtime->parent ? runtime->parent : runtime;
}

/* Each runtime orders its own work alone, so the values pass through the host, with a wait. */
static d0_status copy_within_family(d0_array *target, d0_array *source)
{
    const size_t bytes = d0_array_bytes(source);
    TRY(d0i_check_may_wait(d0_array_runtime(target)));
    void *values = malloc(bytes + 1);
    d0_status status = values ? d0_array_read(source, values, bytes) : FAIL_HOST_MEMORY();
    if (status == D0_OK)
        status = d0_array_write(target, values, bytes);
    free(values);
    return status;
}

d0_status d0_array_copy(d0_array *target, d0_array *source)
{
    REQUIRE(target);
    REQUIRE(source);
    if (family_of(target) != family_of(source))
        return FAIL(D0_ERR_ARGUMENT, "cannot copy between arrays of different runtimes");
    if (d0_array_type(target) != d0_array_type(source))
        return FAIL(D0_ERR_ARGUMENT, "cannot copy %s into %s; cast it first",
                    d0_type_name(d0_array_type(source)), d0_type_name(d0_array_type(target)));
    if (!d0i_shapes_equal(d0_array_shape(target), d0_array_shape(source)))
        return FAIL(D0_ERR_SHAPE, "cannot copy the shape %s into the shape %s%s",
                    d0i_shape_text(d0_array_shape(source)).chars,
                    d0i_shape_text(d0_array_shape(target)).chars,
                    d0_array_is_ragged(target) == d0_array_is_ragged(source)
                        ? ""
                        : "; see d0_ragged_values, d0_ragged_to_padded and d0_ragged_copy_padded");
    if (d0_array_is_ragged(target))
        TRY(d0i_check_same_lengths(&source->view, &target->view));
    if (d0_array_runtime(target) != d0_array_runtime(source))
        return copy_within_family(target, source);
    if (!d0i_recording_of(d0_array_runtime(target)))
        return d0i_queue_copy(&target->view, &source->view);
    d0_array elements = elements_of(source);
    return assign(target, d0_array_placement(target) == D0_SHARED ? d0_shared("a", &elements)
                                                                  : d0_in("a", &elements));
}

/* Zeros of the array's type, shape and lengths, cut by the current weights. */
static d0_status create_twin(d0_array **twin, const d0_array *array, d0_placement placement)
{
    d0_runtime *runtime = d0_array_runtime(array);
    const view *shown = &array->view;
    const view pattern = {.shape = shown->shape, .index = shown->index, .indexed = shown->indexed};
    return shown->index
               ? d0i_ragged_create(twin, runtime, d0_array_type(array), &pattern, NULL)
               : d0_array_create(twin, runtime, d0_array_type(array), shown->shape, placement);
}

d0_status d0_array_place(d0_array **result, d0_array *array, d0_placement placement)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(array);
    d0_runtime *runtime = d0_array_runtime(array);
    TRY(d0i_check_new_array(runtime, d0_array_type(array), array->view.shape, placement));
    if (placement == D0_SHARED)
        TRY(d0i_check_dense(array, "a shared array"));
    if (!d0i_recording_of(runtime) && !d0_array_is_ragged(array))
        return d0i_queue_place(result, &array->view, placement);
    TRY(create_twin(result, array, placement));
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
    TRY(d0i_toolbox_kernel(&kernel, d0_array_runtime(array), D0_EXPRESSION, code));
    d0_array elements = elements_of(array);
    d0_array *cast = NULL;
    TRY(d0_map(d0_array_is_ragged(array) ? &cast : result, kernel,
               D0_ARGS(d0_in("a", &elements), d0_result_type(type))));
    const d0_status status = cast ? d0_ragged_view_like(result, cast, array) : D0_OK;
    d0_array_free(&cast);
    return status;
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
    TRY(d0i_toolbox_kernel(&kernel, d0_array_runtime(array), D0_EXPRESSION, code));
    d0_array elements = elements_of(array);
    return d0_launch(kernel, D0_ARGS(d0_out(RESULT_NAME, &elements), d0_seed(seed, stream, 0)));
}
