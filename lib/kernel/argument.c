#include "kernel/argument.h"

#include <string.h>

_Static_assert(sizeof(argument) <= sizeof(d0_arg), "d0_arg is part of the ABI and cannot grow");

d0_arg d0i_argument_seal(argument given)
{
    d0_arg sealed = {{0}};
    memcpy(&sealed, &given, sizeof given);
    return sealed;
}

argument d0i_argument_open(const d0_arg *sealed)
{
    argument given;
    memcpy(&given, sealed, sizeof given);
    return given;
}

void d0i_arguments_clear_signal(d0_args args)
{
    for (size_t i = 0; args.items && i < args.count; i++) {
        const argument given = d0i_argument_open(&args.items[i]);
        if (given.role == ROLE_SIGNAL && given.signal)
            *given.signal = NULL;
    }
}

d0_args d0_args_of(const d0_arg *items, size_t count)
{
    return (d0_args){items, count};
}

d0_arg d0_in(const char *name, d0_array *array)
{
    return d0i_argument_seal((argument){.role = ROLE_IN, .name = name, .array = array});
}

d0_arg d0_out(const char *name, d0_array *array)
{
    return d0i_argument_seal((argument){.role = ROLE_OUT, .name = name, .array = array});
}

d0_arg d0_inout(const char *name, d0_array *array)
{
    return d0i_argument_seal((argument){.role = ROLE_INOUT, .name = name, .array = array});
}

d0_arg d0_shared(const char *name, d0_array *array)
{
    return d0i_argument_seal((argument){.role = ROLE_SHARED, .name = name, .array = array});
}

d0_arg d0_table(const char *name, d0_array *array)
{
    return d0i_argument_seal((argument){.role = ROLE_TABLE, .name = name, .array = array});
}

d0_arg d0_reduced(const char *name, d0_type type, d0_op op, d0_axis axis, d0_array *result)
{
    return d0i_argument_seal((argument){ROLE_REDUCED, type, name, result, .reduced = {op, axis}});
}

d0_arg d0_scalar(const char *name, d0_type type, const void *value)
{
    argument given = {ROLE_SCALAR, type, name, .scalar.given = value != NULL};
    if (value)
        memcpy(&given.scalar.bits, value, d0_type_size(type));
    return d0i_argument_seal(given);
}

d0_arg d0_i32(const char *name, int32_t value)
{
    return d0_scalar(name, D0_I32, &value);
}

d0_arg d0_i64(const char *name, int64_t value)
{
    return d0_scalar(name, D0_I64, &value);
}

d0_arg d0_f32(const char *name, float value)
{
    return d0_scalar(name, D0_F32, &value);
}

d0_arg d0_f64(const char *name, double value)
{
    return d0_scalar(name, D0_F64, &value);
}

d0_arg d0_scratch(const char *name, d0_type type, int64_t length)
{
    return d0i_argument_seal((argument){ROLE_SCRATCH, type, name, .length = length});
}

d0_arg d0_domain(d0_shape shape)
{
    return d0i_argument_seal((argument){.role = ROLE_DOMAIN, .domain = shape});
}

d0_arg d0_seed(uint64_t seed, uint32_t stream, int64_t step)
{
    return d0i_argument_seal((argument){.role = ROLE_SEED, .seed = {seed, stream, step}});
}

d0_arg d0_result_type(d0_type type)
{
    return d0i_argument_seal((argument){.role = ROLE_RESULT_TYPE, .type = type});
}

d0_arg d0_into(d0_array *array)
{
    return d0i_argument_seal((argument){.role = ROLE_INTO, .array = array});
}

d0_arg d0_signal(d0_event **event)
{
    return d0i_argument_seal((argument){.role = ROLE_SIGNAL, .signal = event});
}

d0_arg d0_grain(int64_t rows)
{
    return d0i_argument_seal((argument){.role = ROLE_GRAIN, .length = rows});
}

d0_arg d0_when(d0_array *flag)
{
    return d0i_argument_seal((argument){.role = ROLE_WHEN, .array = flag});
}

d0_arg d0_only_row(d0_array *index)
{
    return d0i_argument_seal((argument){.role = ROLE_ONLY_ROW, .array = index});
}

d0_arg d0_piece_rows(d0_type type, int64_t factor)
{
    return d0i_argument_seal((argument){.role = ROLE_PIECE_ROWS, .type = type, .length = factor});
}

d0_arg d0_piece_first_row(d0_type type, int64_t factor)
{
    return d0i_argument_seal(
        (argument){.role = ROLE_PIECE_FIRST_ROW, .type = type, .length = factor});
}

d0_arg d0_step_number(d0_type type)
{
    return d0i_argument_seal((argument){.role = ROLE_STEP_NUMBER, .type = type, .length = 1});
}

d0_arg d0_local(size_t bytes)
{
    return d0i_argument_seal((argument){.role = ROLE_LOCAL, .length = (int64_t)bytes});
}

d0_arg d0_work_items(d0_shape items, int row_axis)
{
    return d0i_argument_seal((argument){.role = ROLE_WORK_ITEMS, .work = {items, row_axis}});
}

d0_arg d0_work_group(d0_shape items)
{
    return d0i_argument_seal((argument){.role = ROLE_WORK_GROUP, .work = {items, 0}});
}

d0_arg d0_bytes(const void *value, size_t bytes)
{
    return d0i_argument_seal((argument){.role = ROLE_BYTES, .bytes = {value, bytes}});
}
