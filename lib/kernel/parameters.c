#include "kernel/parameters.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* What the kernels of cl/ take besides these, at most. */
enum { OWN_PARAMETER_BYTES = 128 };

/* With a task it passes values; without, it writes declarations. */
typedef struct walk {
    task *work;
    const location *places;
    int64_t first_row, first_reduced_row;
    text declarations, names;
    size_t count;
} walk;

__attribute__((format(printf, 6, 7))) static void parameter(walk *self, const char *type,
                                                            value_kind kind, const void *value,
                                                            size_t bytes, const char *format, ...)
{
    if (self->work) {
        d0i_task_pass(self->work, kind, value, bytes);
        return;
    }
    char name[2 * LONGEST_NAME];
    va_list values;
    va_start(values, format);
    vsnprintf(name, sizeof name, format, values);
    va_end(values);
    const char *comma = self->count++ > 0 ? ", " : "";
    d0i_text_format(&self->declarations, "%s%s %s", comma, type, name);
    d0i_text_format(&self->names, "%s%s", comma, name);
}

#define LONG_PARAMETER(self, value, ...)                                                           \
    parameter((self), "const long", VALUE_INTEGER, &(int64_t){value}, sizeof(int64_t), __VA_ARGS__)

/* For d0_quotient: 2^64 * (2^ceil(log2 d) - d) / d, rounded down, plus 1 (Granlund and Montgomery).
 */
static uint64_t reciprocal(int64_t divisor)
{
    uint64_t remainder = ((uint64_t)1 << log2_up(divisor)) - (uint64_t)divisor;
    uint64_t quotient = 0;
    for (int bit = 0; bit < 64; bit++) {
        remainder *= 2;
        const bool fits = remainder >= (uint64_t)divisor;
        quotient = 2 * quotient + fits;
        remainder -= fits ? (uint64_t)divisor : 0;
    }
    return quotient + 1;
}

static void walk_domain(walk *self, const binding *bound_to)
{
    const seeding *key = &bound_to->seed;
    parameter(self, "const ulong", VALUE_INTEGER, &key->seed, sizeof key->seed, "d0_seed");
    parameter(self, "const uint", VALUE_INTEGER, &key->stream, sizeof key->stream, "d0_stream");
    parameter(self, "const long", VALUE_STEP, &key->step, sizeof key->step, "d0_step");
    LONG_PARAMETER(self, shape_rows(bound_to->domain), "d0_rows");
    if (!is_elementwise(bound_to))
        return;
    LONG_PARAMETER(self, d0i_shape_row_length(bound_to->domain), "d0_row_length");
    for (int axis = 1; axis < bound_to->rank; axis++) {
        const uint64_t inverse = reciprocal(larger(1, bound_to->extents[axis]));
        LONG_PARAMETER(self, bound_to->extents[axis], "d0_extent_%d", axis);
        parameter(self, "const ulong", VALUE_INTEGER, &inverse, sizeof inverse, "d0_reciprocal_%d",
                  axis);
    }
}

/* A ragged argument's bounds count from the start of its index. */
static int64_t elements_before(const view *cut, int64_t row)
{
    return (cut->index ? cut->index->starts[cut->indexed.first + row] : row) *
           d0i_shape_row_length(cut->shape);
}

/* The offset is that of global row 0, so it may be negative. */
static void walk_memory(walk *self, const bound *arg, int index)
{
    const bool is_partial = arg->role == ROLE_REDUCED;
    const type_facts *type = d0i_type(is_partial ? arg->reducer.carried : arg->type);
    const location at = self->places ? self->places[index] : (location){0};
    cl_mem buffer = at.block ? at.block->buffer : NULL;
    char pointer[48] = "";
    if (!self->work)
        snprintf(pointer, sizeof pointer, "global %s%s *const",
                 is_array(arg) && access_of(arg) == D0_READ ? "const " : "",
                 arg->reducer.gives_index ? "long" : type->stored);
    parameter(self, pointer, VALUE_BUFFER, &buffer, sizeof(cl_mem), "d0_data_%d", index);
    if (arg->role == ROLE_SCRATCH)
        return;
    const int64_t skipped = is_partial    ? self->first_reduced_row
                            : arg->by_row ? elements_before(&arg->view, self->first_row)
                                          : 0;
    LONG_PARAMETER(self, (int64_t)(at.offset / type->size) - skipped, "d0_offset_%d", index);
}

static void walk_sizes(walk *self, const bound *arg, bool with_dims)
{
    const d0_shape shape = arg->role == ROLE_SCRATCH ? D0_SHAPE(arg->length) : arg->view.shape;
    LONG_PARAMETER(self, d0i_shape_row_length(shape) * (arg->by_row ? 1 : shape_rows(shape)),
                   "d0_size_%s", arg->name);
    for (int axis = 0; axis < shape.rank && with_dims; axis++)
        LONG_PARAMETER(self, shape.dims[axis], "d0_dim_%d_%s", axis, arg->name);
}

/* The rest of its sizes differ from row to row, and generate.c declares them. */
static void walk_ragged_sizes(walk *self, const bound *arg, bool with_dims)
{
    const d0_shape shape = d0i_view_own_shape(&arg->view);
    LONG_PARAMETER(self, d0i_shape_row_length(arg->view.shape), "d0_entry_%s", arg->name);
    for (int axis = 0; axis < shape.rank && with_dims; axis++)
        if (axis != 1)
            LONG_PARAMETER(self, shape.dims[axis], "d0_dim_%d_%s", axis, arg->name);
}

static void walk_all(walk *self, const binding *bound_to)
{
    walk_domain(self, bound_to);
    FOR_ARGS (arg, bound_to) {
        const int index = (int)(arg - bound_to->args.items);
        const type_facts *type = d0i_type(arg->type);
        if (arg->role == ROLE_SCALAR)
            parameter(self, type->stored, type->is_float ? VALUE_FLOAT : VALUE_INTEGER, &arg->bits,
                      type->size, "d0_scalar_%d", index);
        else if (arg->role != ROLE_REDUCED || !is_elementwise(bound_to))
            walk_memory(self, arg, index);
        if (arg->view.index)
            walk_ragged_sizes(self, arg, bound_to->kernel->mentions.dims);
        else if (arg->pointer)
            walk_sizes(self, arg, bound_to->kernel->mentions.dims);
    }
}

d0_status d0i_parameters_declare(text *code, const binding *self, const device *target)
{
    walk declaring = {0};
    walk_all(&declaring, self);
    char *declarations = d0i_text_finish(&declaring.declarations);
    char *names = d0i_text_finish(&declaring.names);
    if (declarations && names)
        d0i_text_format(code, "#define D0_PARAMETERS %s\n#define D0_ARGUMENTS %s\n", declarations,
                        names);
    else
        code->failed = true;
    d0i_text_add(code, "#define D0_ZEROS 0");
    for (size_t i = 1; i < declaring.count; i++)
        d0i_text_add(code, ", 0");
    d0i_text_add(code, "\n");
    free(declarations);
    free(names);
    const size_t bytes = declaring.count * sizeof(int64_t) + OWN_PARAMETER_BYTES;
    if (bytes > target->hardware.max_parameter_bytes)
        return FAIL(D0_ERR_UNSUPPORTED,
                    "too many arguments: these %zu take %zu bytes of kernel parameters, and %s "
                    "allows %zu",
                    self->args.count, bytes, target->label, target->hardware.max_parameter_bytes);
    return D0_OK;
}

void d0i_parameters_pass(task *work, const binding *self, const location *places, int64_t first_row,
                         int64_t first_reduced_row)
{
    walk passing = {.work = work,
                    .places = places,
                    .first_row = first_row,
                    .first_reduced_row = first_reduced_row};
    walk_all(&passing, self);
}
