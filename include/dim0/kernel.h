/* Kernels, their arguments, and the three ways to run them: launch, map and reduce.
 * docs/kernels.md describes the code that goes inside. */
#ifndef DIM0_KERNEL_H
#define DIM0_KERNEL_H

#include <dim0/base.h>

#ifdef __cplusplus
#include <initializer_list>
extern "C" {
#endif

typedef enum d0_form {
    D0_EXPRESSION = 1, /* an expression for one element; its value is named d0_result */
    D0_ELEMENT = 2,    /* statements for one element */
    D0_SERIAL_ROW = 3, /* sequential statements for one row */
    D0_TEAM_ROW = 4,   /* statements for one row, with d0_for, d0_sum, d0_min and d0_max */
    D0_SINGLE = 5,     /* statements that run once, on shared arrays */
    D0_RAW = 6,        /* an existing __kernel: see raw.h */
} d0_form;

/* `code` is OpenCL C 1.2. `helpers`, which may be NULL, holds the functions, types and macros that
 * it uses. It is compiled by the first launch of each kind, so that is where compile errors show.
 * The kind is set by the arguments' names, types and broadcasting, by a reduction's operation and
 * axis, and for reductions and teams by whether rows are short; other extents and scalar values
 * never recompile. */
D0_API d0_status d0_kernel_create(d0_kernel **kernel, d0_runtime *runtime, d0_form form,
                                  const char *code, const char *helpers);

/* Short for the form D0_EXPRESSION without helpers. */
D0_API d0_status d0_kernel_expr(d0_kernel **kernel, d0_runtime *runtime, const char *expression);

/* Its launches go on. */
D0_API void d0_kernel_free(d0_kernel **kernel);

/* ---- Reductions ---- */

/* One of these, or a value from d0_op_define. Results follow NumPy: NaN wins min and max; integer
 * sums and products have 64 bits; an integer mean is float64; argmin and argmax give the first
 * index as int64. With nothing to reduce, those two, min and max are refused. */
typedef int32_t d0_op;
enum { D0_SUM = 1, D0_PROD, D0_MIN, D0_MAX, D0_MEAN, D0_ARGMIN, D0_ARGMAX };

/* An associative, commutative operation: an expression of `a` and `b`, such as "a ^ b", and its
 * identity, such as "0". It works in the type of the values, which is named d0_value there.
 * `helpers` may be NULL. Valid until the runtime closes. */
D0_API d0_status d0_op_define(d0_op *op, d0_runtime *runtime, const char *combine,
                              const char *identity, const char *helpers);

typedef enum d0_axis {
    D0_AXIS_ALL = 1,  /* one value, shared */
    D0_AXIS_0 = 2,    /* over dimension 0: the shape of one row, shared */
    D0_AXIS_ROWS = 3, /* within each row: one value a row, placed as the rows are */
} d0_axis;

/* ---- Arguments ---- */

/* Made by the functions below, which check nothing: the launch does. It refers to its name and
 * array without owning them. */
typedef struct d0_arg {
    uint64_t opaque[16];
} d0_arg;

/* A launch's arguments, from D0_ARGS or d0_args_of. */
typedef struct d0_args {
    const d0_arg *items;
    size_t count;
} d0_args;

/* Arrays that are cut at the same rows. Their axes are matched from dimension 0 on, whatever their
 * rank. A kernel must write all of a d0_out. */
D0_API d0_arg d0_in(const char *name, d0_array *array);
D0_API d0_arg d0_out(const char *name, d0_array *array);
D0_API d0_arg d0_inout(const char *name, d0_array *array);

/* An array that every row sees whole, read-only. In the element forms it broadcasts as in NumPy,
 * matched from the last axis back. */
D0_API d0_arg d0_shared(const char *name, d0_array *array);

/* The same, but a pointer in every form: for look-ups. */
D0_API d0_arg d0_table(const char *name, d0_array *array);

/* Scalars. A new value never recompiles. */
D0_API d0_arg d0_scalar(const char *name, d0_type type, const void *value);
D0_API d0_arg d0_i32(const char *name, int32_t value);
D0_API d0_arg d0_i64(const char *name, int64_t value);
D0_API d0_arg d0_f32(const char *name, float value);
D0_API d0_arg d0_f64(const char *name, double value);

/* Row forms and the single form: `length` elements of the row's own, with unspecified contents. */
D0_API d0_arg d0_scratch(const char *name, d0_type type, int64_t length);

/* A variable of `type` that the kernel sets, and whose values are reduced into `result`, which
 * must have the type and shape that d0_reduce would give. The element forms take one. Row forms
 * take several, each one value a row, over D0_AXIS_ALL. */
D0_API d0_arg d0_reduced(const char *name, d0_type type, d0_op op, d0_axis axis, d0_array *result);

/* Runs the kernel over `shape`, as if a split array of that shape were among the inputs. */
D0_API d0_arg d0_domain(d0_shape shape);

/* Keys the kernel's random numbers, and sets d0_step. All three are 0 without it. A loop adds its
 * own step number to `step`. */
D0_API d0_arg d0_seed(uint64_t seed, uint32_t stream, int64_t step);

/* The launch takes effect only if `flag` is not 0 when its turn comes; otherwise its outputs keep
 * their values. The flag is one bool or integer, which the host does not wait for. */
D0_API d0_arg d0_when(d0_array *flag);

/* The kernel runs for one row alone, whose number `index` holds when the launch's turn comes: one
 * integer, which the host does not wait for. A number outside the rows chooses none. Other rows
 * keep their values. A row form may reduce with D0_SUM, which gives that row's value. */
D0_API d0_arg d0_only_row(d0_array *index);

/* For d0_map and d0_reduce: the type of d0_result. Without it an expression has its own type. */
D0_API d0_arg d0_result_type(d0_type type);

/* For d0_map and d0_reduce: the result goes into `array`, and the caller gets a view of that. It
 * must have the type and shape that d0_describe_result gives. */
D0_API d0_arg d0_into(d0_array *array);

/* Sets *event to the launch's event, which the caller frees. */
D0_API d0_arg d0_signal(d0_event **event);

/* ---- Running. These return once the work is queued; dim0 orders it by what it reads and writes.
 * A failure on the way reaches the event, and whoever reads or waits on what the work wrote. ----
 */

/* Runs the kernel for what it writes: its d0_out, d0_inout and d0_reduced arguments. */
D0_API d0_status d0_launch(d0_kernel *kernel, d0_args args);

/* Launches, and gives a new array of the values of d0_result: one an element, or one a row in the
 * row forms. Forms other than D0_EXPRESSION assign to it, and need d0_result_type. */
D0_API d0_status d0_map(d0_array **result, d0_kernel *kernel, d0_args args);

/* Launches, and gives a new array of the reduced values of d0_result, without storing them. */
D0_API d0_status d0_reduce(d0_array **result, d0_kernel *kernel, d0_op op, d0_axis axis,
                           d0_args args);

/* What d0_reduce would give or, for an `op` of 0, d0_map. Launches nothing. */
D0_API d0_status d0_describe_result(d0_type *type, d0_shape *shape, d0_kernel *kernel, d0_op op,
                                    d0_axis axis, d0_args args);

/* A list that refers to `items` without copying them, for arguments that are chosen at run time. */
D0_API d0_args d0_args_of(const d0_arg *items, size_t count);

#ifdef __cplusplus
} /* extern "C" */
#endif

/* D0_ARGS(d0_in("a", a), d0_f64("t", 0.5)) is a list for use in the call that it stands in. */
#ifdef __cplusplus
extern "C++" inline d0_args d0_args_from(std::initializer_list<d0_arg> items)
{
    return d0_args_of(items.begin(), items.size());
}
#define D0_ARGS(...) d0_args_from({__VA_ARGS__})
#else
#define D0_ARGS(...)                                                                               \
    d0_args_of((const d0_arg[]){__VA_ARGS__},                                                      \
               sizeof((const d0_arg[]){__VA_ARGS__}) / sizeof(d0_arg))
#endif

#endif
