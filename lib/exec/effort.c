#include "exec/effort.h"

#include <string.h>

/* Two of them multiplied are still a float. */
static const float LARGEST_DIAL = 1e18F;

bool d0i_op_may_loop(const reducer *self)
{
    return self->own && self->own->mentions.loops;
}

bool d0i_code_may_loop(const binding *self)
{
    return has_form(self, D0_TEAM_ROW) || self->kernel->mentions.loops ||
           (self->reduced && d0i_op_may_loop(&self->reduced->reducer));
}

static double scalar_value(const bound *arg)
{
    const type_facts *type = d0i_type(arg->type);
    union {
        int8_t i8;
        int16_t i16;
        int32_t i32;
        int64_t i64;
        float f32;
        double f64;
    } value;
    memcpy(&value, &arg->bits, sizeof value);
    if (type->is_float)
        return type->size == 4 ? value.f32 : value.f64;
    const int64_t number = type->size == 1   ? value.i8
                           : type->size == 2 ? value.i16
                           : type->size == 4 ? value.i32
                                             : value.i64;
    return type->is_signed ? (double)number
                           : (double)((uint64_t)number & UINT64_MAX >> (64 - 8 * type->size));
}

/* The elements behind a pointer; for ragged rows, their mean. */
static double pointed_elements(const bound *arg)
{
    if (arg->role == ROLE_SCRATCH)
        return (double)arg->length;
    const d0_shape shape = arg->view.shape;
    const double all = (double)shape_rows(shape) * (double)d0i_shape_row_length(shape);
    return arg->by_row ? all / (double)larger(1, own_rows(&arg->view)) : all;
}

static float as_dial(double number)
{
    const double size = number < 0 ? -number : number;
    return size > LARGEST_DIAL ? LARGEST_DIAL : size > 1 ? (float)size : 1;
}

static void turn_dial(effort *each, int *count, double number)
{
    float *dial = &each->dials[(*count)++ % DIALS];
    *dial = as_dial(as_dial(*dial) * as_dial(number));
}

/* Each scalar, pointer and extent that the code can see has a dial; those beyond their number
 * share. */
static void set_dials(effort *each, const binding *self)
{
    const mentions *used = &self->kernel->mentions;
    const int extents = used->axes ? self->domain.rank : used->row_count;
    int count = 0;
    FOR_ARGS (arg, self)
        if (arg->role == ROLE_SCALAR || arg->pointer)
            turn_dial(each, &count, arg->pointer ? pointed_elements(arg) : scalar_value(arg));
    for (int axis = 0; axis < extents; axis++)
        turn_dial(each, &count, (double)self->domain.dims[axis]);
}

void d0i_declare_effort(task *work, const binding *self, int64_t load)
{
    if (work->lane->device->hardware.info.kind == D0_DEVICE_CPU)
        return;
    effort each = {.load = load, .may_loop = d0i_code_may_loop(self)};
    if (each.may_loop)
        set_dials(&each, self);
    d0i_task_set_effort(work, each);
}
