/* Between ragged and padded form. Each conversion is a row kernel. */
#include "array/ragged.h"
#include "kernel/kernel.h"

#include <inttypes.h>
#include <stdlib.h>

#define PAD_VALUES "d0_for (j, d0_size(padded)) padded[j] = j < d0_size(x) ? x[j] : fill;\n"
#define WRITE_MASK "d0_for (j, d0_size(mask)) mask[j] = j < d0_length(x);\n"

static const char COPY_FRONT[] = "d0_for (j, d0_size(x)) x[j] = padded[j];";

/* The row's length bounds the writes, in case another thread changes the mask after its count. */
static const char COPY_MASKED[] =
    "for (long i = 0, at = 0; i < d0_size(mask); i++)\n"
    "    for (long k = 0; mask[i] && k < entry && at < d0_size(x); k++)\n"
    "        x[at++] = padded[i * entry + k];";

static d0_status run(d0_runtime *runtime, d0_form form, const char *code, d0_args args)
{
    d0_kernel *kernel = NULL;
    TRY(d0i_toolbox_kernel(&kernel, runtime, form, code));
    return d0_launch(kernel, args);
}

/* It takes no memory yet, so that it can follow the ragged array's rows. */
static d0_status create_output(d0_array **array, d0_runtime *runtime, d0_type type, d0_shape shape)
{
    TRY(d0i_check_new_array(runtime, type, shape, D0_SPLIT));
    return d0i_array_create_unhoused(array, runtime, type, shape, D0_SPLIT);
}

static d0_status check_width(const d0_array *array, int64_t width)
{
    const view *shown = &array->view;
    if (width < 0)
        return FAIL(D0_ERR_SHAPE, "the width cannot be %" PRId64, width);
    for (int64_t row = 0; row < own_rows(shown); row++)
        if (own_row_length(shown, row) > width)
            return FAIL(D0_ERR_SHAPE,
                        "row %" PRId64 " has %" PRId64 " entries, more than the width of %" PRId64,
                        row, own_row_length(shown, row), width);
    return D0_OK;
}

static d0_status pad(d0_array **padded, d0_array **mask, d0_array *array, int64_t width,
                     const void *fill)
{
    d0_runtime *runtime = d0_array_runtime(array);
    const d0_type type = d0_array_type(array);
    const uint64_t zero = 0;
    d0_shape shape = d0_array_shape(array);
    shape.dims[1] = width;
    TRY(create_output(padded, runtime, type, shape));
    if (mask)
        TRY(create_output(mask, runtime, D0_BOOL, d0_shape_of(2, shape.dims)));
    const d0_arg args[] = {d0_in("x", array), d0_out("padded", *padded),
                           d0_scalar("fill", type, fill ? fill : &zero),
                           d0_out("mask", mask ? *mask : NULL)};
    return run(runtime, D0_TEAM_ROW, mask ? PAD_VALUES WRITE_MASK : PAD_VALUES,
               d0_args_of(args, mask ? 4 : 3));
}

d0_status d0_ragged_to_padded(d0_array **padded, d0_array **mask, d0_array *array, int64_t width,
                              const void *fill)
{
    if (mask)
        *mask = NULL;
    REQUIRE_AND_CLEAR(padded);
    REQUIRE(array);
    TRY(d0i_check_ragged(array, "the array of d0_ragged_to_padded"));
    TRY(check_width(array, width));
    const d0_status status = pad(padded, mask, array, width, fill);
    if (status != D0_OK) {
        d0_array_free(padded);
        d0_array_free(mask);
    }
    return status;
}

/* The shape of a ragged array with the same rows and entries. */
static d0_status unpadded_shape(d0_shape *shape, const d0_array *padded)
{
    *shape = d0_array_shape(padded);
    if (d0_array_is_ragged(padded) || shape->rank < 2)
        return FAIL(D0_ERR_SHAPE, "a padded array has the shape (rows, width, ...), not %s",
                    d0i_shape_text(*shape).chars);
    shape->dims[1] = D0_RAGGED;
    return D0_OK;
}

d0_status d0_ragged_copy_padded(d0_array *target, d0_array *padded)
{
    REQUIRE(target);
    REQUIRE(padded);
    d0_shape shape;
    TRY(d0i_check_ragged(target, "the target of d0_ragged_copy_padded"));
    TRY(unpadded_shape(&shape, padded));
    if (d0_array_type(target) != d0_array_type(padded))
        return FAIL(D0_ERR_ARGUMENT, "cannot copy %s into %s; cast it first",
                    d0_type_name(d0_array_type(padded)), d0_type_name(d0_array_type(target)));
    if (!d0i_shapes_equal(shape, d0_array_shape(target)))
        return FAIL(D0_ERR_SHAPE, "the shape %s is no padded form of %s",
                    d0i_shape_text(d0_array_shape(padded)).chars,
                    d0i_shape_text(d0_array_shape(target)).chars);
    TRY(check_width(target, d0_array_shape(padded).dims[1]));
    return run(d0_array_runtime(target), D0_TEAM_ROW, COPY_FRONT,
               D0_ARGS(d0_out("x", target), d0_in("padded", padded)));
}

static d0_status count_set(int64_t *lengths, d0_array *mask)
{
    const d0_shape shape = d0_array_shape(mask);
    const size_t bytes = d0_array_bytes(mask);
    uint8_t *flags = malloc(bytes + 1);
    const d0_status status = flags ? d0_array_read(mask, flags, bytes) : FAIL_HOST_MEMORY();
    for (int64_t row = 0; row < shape.dims[0] && status == D0_OK; row++)
        for (int64_t column = 0; column < shape.dims[1]; column++)
            lengths[row] += flags[row * shape.dims[1] + column] != 0;
    free(flags);
    return status;
}

static d0_status create_for_mask(d0_array **array, d0_array *padded, d0_shape shape, d0_array *mask)
{
    int64_t *lengths = calloc((size_t)shape.dims[0] + 1, sizeof *lengths);
    d0_status status = lengths ? count_set(lengths, mask) : FAIL_HOST_MEMORY();
    if (status == D0_OK)
        status = d0_ragged_create(array, d0_array_runtime(padded), d0_array_type(padded), shape,
                                  lengths);
    free(lengths);
    return status;
}

d0_status d0_ragged_from_padded(d0_array **array, d0_array *padded, d0_array *mask)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(padded);
    REQUIRE(mask);
    d0_shape shape;
    TRY(unpadded_shape(&shape, padded));
    const d0_shape mask_shape = d0_shape_of(2, padded->view.shape.dims);
    if (d0_array_type(mask) != D0_BOOL || !d0i_shapes_equal(d0_array_shape(mask), mask_shape))
        return FAIL(d0_array_type(mask) != D0_BOOL ? D0_ERR_ARGUMENT : D0_ERR_SHAPE,
                    "the mask must be bool %s, not %s %s", d0i_shape_text(mask_shape).chars,
                    d0_type_name(d0_array_type(mask)), d0i_shape_text(d0_array_shape(mask)).chars);
    TRY(create_for_mask(array, padded, shape, mask));
    const d0_status status =
        run(d0_array_runtime(padded), D0_SERIAL_ROW, COPY_MASKED,
            D0_ARGS(d0_out("x", *array), d0_in("padded", padded), d0_in("mask", mask),
                    d0_i64("entry", d0i_shape_row_length((*array)->view.shape))));
    if (status != D0_OK)
        d0_array_free(array);
    return status;
}
