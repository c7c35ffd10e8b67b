/* dot, norm and axpy, in the core's element forms. */
#include "vectors.h"

#include <stdatomic.h>

extern const char d0b_cl_blas_norm[];

typedef enum kernel_id { PRODUCT, AXPBY, MAGNITUDE, SQUARE, ROOT, KERNEL_COUNT } kernel_id;

static const struct {
    const char *code;
    d0_form form;
    bool scales;
} kernels[KERNEL_COUNT] = {
    [PRODUCT] = {"x * y", D0_EXPRESSION, false},
    [AXPBY] = {"y = alpha * x + beta * y;", D0_ELEMENT, false},
    [MAGNITUDE] = {"x < 0 ? -x : x", D0_EXPRESSION, false},
    [SQUARE] = {"scaled_square(x, top)", D0_EXPRESSION, true},
    [ROOT] = {"unscaled_root(sum, top)", D0_EXPRESSION, true},
};

static d0_status create_kernel(d0_kernel **kernel, d0_runtime *runtime, kernel_id id, d0_type type)
{
    const bool is_wide = type == D0_F64;
    const char *real = is_wide ? "double" : "float", *bits = is_wide ? "long" : "int";
    char *helpers = d0a_format("#define REAL %s\n#define AS_REAL as_%s\n"
                               "#define BITS %s\n#define AS_BITS as_%s\n"
                               "#define FRACTION_BITS %d\n#define BIAS %d\n%s",
                               real, real, bits, bits, is_wide ? 52 : 23, is_wide ? 1023 : 127,
                               d0b_cl_blas_norm);
    if (!helpers)
        return FAIL_HOST_MEMORY();
    const d0_status status = d0_kernel_create(kernel, runtime, kernels[id].form, kernels[id].code,
                                              kernels[id].scales ? helpers : NULL);
    free(helpers);
    return status;
}

/* For the runtime and type of `array`. The runtime frees the kernels as it closes. */
static d0_status find_kernel(d0_kernel **kernel, kernel_id id, const d0_array *array)
{
    typedef _Atomic(d0_kernel *) slot;
    d0_runtime *runtime = d0_array_runtime(array);
    const d0_type type = d0_array_type(array);
    void *attachment = NULL;
    TRY(d0_runtime_attachment(&attachment, runtime, kernels, sizeof(slot[2][KERNEL_COUNT]), NULL));
    slot *kept = (slot *)attachment + (type == D0_F64 ? KERNEL_COUNT : 0) + id;
    *kernel = atomic_load(kept);
    if (*kernel)
        return D0_OK;
    d0_kernel *made = NULL;
    TRY(create_kernel(&made, runtime, id, type));
    if (atomic_compare_exchange_strong(kept, kernel, made))
        *kernel = made;
    else
        d0_kernel_free(&made);
    return D0_OK;
}

static d0_status check_float(const char *name, const d0_array *array)
{
    if (!is_float(d0_array_type(array)))
        return FAIL(D0_ERR_ARGUMENT, "%s is %s, not float32 or float64", name,
                    d0_type_name(d0_array_type(array)));
    return D0_OK;
}

d0_status d0b_check_alike(const char *x_name, const d0_array *x, const char *y_name,
                          const d0_array *y)
{
    if (d0_array_runtime(x) != d0_array_runtime(y))
        return FAIL(D0_ERR_ARGUMENT, "%s and %s belong to different runtimes", x_name, y_name);
    if (d0_array_type(x) != d0_array_type(y))
        return FAIL(D0_ERR_ARGUMENT, "the types differ: %s is %s, but %s is %s", x_name,
                    d0_type_name(d0_array_type(x)), y_name, d0_type_name(d0_array_type(y)));
    return check_float(x_name, x);
}

static d0_status check_pair(const d0_array *x, const d0_array *y)
{
    TRY(d0b_check_alike("x", x, "y", y));
    if (!d0a_shapes_equal(d0_array_shape(x), d0_array_shape(y)))
        return FAIL(D0_ERR_SHAPE, "the shapes differ: x is %s, but y is %s",
                    d0a_shape_text(d0_array_shape(x)).chars,
                    d0a_shape_text(d0_array_shape(y)).chars);
    return D0_OK;
}

static d0_arg real_scalar(const char *name, d0_type type, double value)
{
    return type == D0_F32 ? d0_f32(name, (float)value) : d0_f64(name, value);
}

d0_status d0b_axpby(d0_array *y, double alpha, d0_array *x, double beta)
{
    const d0_type type = d0_array_type(y);
    /* A launch that writes a shared array runs on one device. */
    const bool gathers = d0_array_placement(y) == D0_SHARED && d0_array_placement(x) == D0_SPLIT;
    d0_kernel *kernel = NULL;
    TRY(find_kernel(&kernel, AXPBY, y));
    return d0_launch(kernel,
                     D0_ARGS(d0_inout("y", y), gathers ? d0_shared("x", x) : d0_in("x", x),
                             real_scalar("alpha", type, alpha), real_scalar("beta", type, beta)));
}

d0_status d0_axpy(d0_array *y, double alpha, d0_array *x)
{
    REQUIRE(y);
    REQUIRE(x);
    TRY(check_pair(x, y));
    return rounded(d0_array_type(y), alpha) == 0 ? D0_OK : d0b_axpby(y, alpha, x, 1);
}

d0_status d0_dot(d0_array **result, d0_array *x, d0_array *y)
{
    REQUIRE(result);
    *result = NULL;
    REQUIRE(x);
    REQUIRE(y);
    TRY(check_pair(x, y));
    d0_kernel *kernel = NULL;
    TRY(find_kernel(&kernel, PRODUCT, x));
    return d0_reduce(result, kernel, D0_SUM, D0_AXIS_ALL,
                     D0_ARGS(d0_in("x", x), d0_in("y", y), d0_result_type(d0_array_type(x))));
}

static d0_status norm_in_steps(d0_array **result, d0_array **top, d0_array **sum, d0_array *x)
{
    const d0_arg type = d0_result_type(d0_array_type(x));
    d0_kernel *kernel = NULL;
    TRY(find_kernel(&kernel, MAGNITUDE, x));
    TRY(d0_reduce(top, kernel, D0_MAX, D0_AXIS_ALL, D0_ARGS(d0_in("x", x), type)));
    TRY(find_kernel(&kernel, SQUARE, x));
    TRY(d0_reduce(sum, kernel, D0_SUM, D0_AXIS_ALL,
                  D0_ARGS(d0_in("x", x), d0_shared("top", *top), type)));
    TRY(find_kernel(&kernel, ROOT, x));
    return d0_map(result, kernel, D0_ARGS(d0_shared("sum", *sum), d0_shared("top", *top), type));
}

d0_status d0_norm(d0_array **result, d0_array *x)
{
    REQUIRE(result);
    *result = NULL;
    REQUIRE(x);
    TRY(check_float("x", x));
    /* Nothing has no maximum, but its sum of squares is its norm. */
    if (d0_array_bytes(x) == 0)
        return d0_dot(result, x, x);
    d0_array *top = NULL, *sum = NULL;
    const d0_status status = norm_in_steps(result, &top, &sum, x);
    d0_array_free(&top);
    d0_array_free(&sum);
    return status;
}
