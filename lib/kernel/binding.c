#include "kernel/binding.h"

#include "array/ragged.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const SETTING_NAMES[ROLE_COUNT] = {
    [ROLE_DOMAIN] = "d0_domain",
    [ROLE_SEED] = "d0_seed",
    [ROLE_RESULT_TYPE] = "d0_result_type",
    [ROLE_SIGNAL] = "d0_signal",
    [ROLE_GRAIN] = "d0_grain",
    [ROLE_INTO] = "d0_into",
    [ROLE_WHEN] = "d0_when",
    [ROLE_ONLY_ROW] = "d0_only_row",
};

d0_status d0i_check_control(const d0_runtime *runtime, const d0_array *array, const char *purpose)
{
    if (d0_array_runtime(array) != runtime)
        return FAIL(D0_ERR_ARGUMENT, "the array of %s %s", purpose,
                    array ? "belongs to another runtime" : "is NULL");
    const d0_type type = d0_array_type(array);
    if (d0i_type(type)->is_float || d0_array_bytes(array) != d0_type_size(type) ||
        !array->view.values->shared)
        return FAIL(D0_ERR_ARGUMENT, "%s takes a shared array of one bool or integer, not %s %s %s",
                    purpose, array->view.values->shared ? "shared" : "split", d0_type_name(type),
                    d0i_shape_text(d0_array_shape(array)).chars);
    return D0_OK;
}

static d0_status bind_control(binding *self, const bound **control, const argument *given)
{
    const char *name = SETTING_NAMES[given->role];
    TRY(d0i_check_control(self->runtime, given->array, name));
    bound *arg = &self->args.items[self->args.count++];
    *arg = (bound){.role = ROLE_SHARED,
                   .name = given->role == ROLE_WHEN ? "d0_when_flag" : "d0_chosen_row",
                   .type = d0_array_type(given->array),
                   .view = given->array->view};
    arg->view.shape = D0_SCALAR;
    *control = arg;
    return D0_OK;
}

static d0_status take_setting(binding *self, const argument *given)
{
    if (self->settings_given >> given->role & 1)
        return FAIL(D0_ERR_ARGUMENT, "%s is given twice", SETTING_NAMES[given->role]);
    self->settings_given |= 1U << given->role;
    switch (given->role) {
    case ROLE_DOMAIN:
        self->domain = given->domain;
        if (has_form(self, D0_SINGLE))
            return FAIL(D0_ERR_ARGUMENT, "the single form runs once, and takes no d0_domain");
        return d0i_check_shape(given->domain, 1);
    case ROLE_SEED:
        self->seed = given->seed;
        return D0_OK;
    case ROLE_RESULT_TYPE:
        self->result_type = given->type;
        return d0i_check_type(given->type);
    case ROLE_INTO:
        if (d0_array_runtime(given->array) != self->runtime)
            return FAIL(D0_ERR_ARGUMENT, "the array of d0_into %s",
                        given->array ? "belongs to another runtime" : "is NULL");
        self->into = &given->array->view;
        return d0i_check_dense(given->array, "the array of d0_into");
    case ROLE_SIGNAL:
        self->signal = given->signal;
        return D0_OK;
    case ROLE_WHEN:
        return bind_control(self, &self->when, given);
    case ROLE_ONLY_ROW:
        if (!is_elementwise(self) && !is_rowwise(self))
            return FAIL(D0_ERR_ARGUMENT, "d0_only_row is for the element and row forms");
        return bind_control(self, &self->only_row, given);
    default:
        self->grain = given->length;
        if (self->kernel)
            return FAIL(D0_ERR_ARGUMENT, "d0_grain is for host functions, not kernels");
        return self->grain > 0
                   ? D0_OK
                   : FAIL(D0_ERR_ARGUMENT, "a grain has 1 row or more, not %" PRId64, self->grain);
    }
}

static d0_status check_name(const binding *self, const argument *given)
{
    const bool is_result =
        is_output(given->role) && given->name && strcmp(given->name, RESULT_NAME) == 0;
    TRY(d0i_check_name(given->name, self->kernel && !is_result));
    FOR_ARGS (other, self)
        if (strcmp(other->name, given->name) == 0)
            return FAIL(D0_ERR_ARGUMENT, "the name '%s' is bound twice", given->name);
    return D0_OK;
}

/* How the form sees an array of that role and rank. */
static void classify(const binding *self, bound *arg)
{
    const int rank = d0i_view_own_shape(&arg->view).rank;
    if (arg->role == ROLE_REDUCED) {
        arg->by_row = arg->axis == D0_AXIS_ROWS;
        return;
    }
    arg->by_row = arg->role <= ROLE_INOUT && rank > 0 && !has_form(self, D0_SINGLE);
    arg->pointer =
        arg->role == ROLE_TABLE || (!is_elementwise(self) && rank > (arg->by_row ? 1 : 0));
}

static d0_status bind_reduction(const binding *self, bound *arg, d0_op op, d0_axis axis)
{
    arg->axis = axis;
    TRY(d0i_reducer_init(&arg->reducer, self->runtime, op, arg->type));
    if (axis < D0_AXIS_ALL || axis > D0_AXIS_ROWS)
        return FAIL(D0_ERR_ARGUMENT, "%d is no axis of a reduction", (int)axis);
    if (has_form(self, D0_SINGLE))
        return FAIL(D0_ERR_ARGUMENT, "the single form runs once, so '%s' cannot be reduced",
                    arg->name);
    if (is_rowwise(self) && axis == D0_AXIS_ROWS)
        return FAIL(D0_ERR_ARGUMENT,
                    "'%s' has one value a row, so there is nothing to reduce within rows; make it "
                    "an output",
                    arg->name);
    if (!self->kernel && (axis != D0_AXIS_0 || op == D0_MEAN || arg->reducer.gives_index ||
                          arg->reducer.result != arg->type))
        return FAIL(D0_ERR_ARGUMENT,
                    "the partials '%s' of a host function need D0_AXIS_0, the result's own type, "
                    "and an operation other than mean, argmin and argmax",
                    arg->name);
    return D0_OK;
}

static d0_status check_ragged_role(const binding *self, const bound *arg)
{
    if (arg->role > ROLE_INOUT)
        return FAIL(D0_ERR_ARGUMENT,
                    "'%s' is ragged, so it is passed with d0_in, d0_out or d0_inout; "
                    "d0_ragged_values gives its entries as a dense array",
                    arg->name);
    if (self->kernel && !is_rowwise(self))
        return FAIL(D0_ERR_ARGUMENT,
                    "'%s' is ragged, which only the row forms and host functions take; "
                    "d0_ragged_values gives its entries as a dense array, and d0_ragged_view_like "
                    "makes a result ragged again",
                    arg->name);
    return D0_OK;
}

static bound bounds_of(const bound *ragged)
{
    bound arg = {.role = ROLE_IN,
                 .name = ragged->name,
                 .type = D0_I64,
                 .view = ragged->view.index->bounds->view,
                 .by_row = true,
                 .is_bounds = true};
    arg.view.first_row = ragged->view.indexed.first;
    arg.view.shape.dims[0] = own_rows(&ragged->view);
    return arg;
}

static d0_status bind_array(const binding *self, bound *arg, const argument *given)
{
    if (!given->array)
        return FAIL(D0_ERR_ARGUMENT, "the array '%s' is NULL", arg->name);
    if (d0_array_runtime(given->array) != self->runtime)
        return FAIL(D0_ERR_ARGUMENT, "the array '%s' belongs to another runtime", arg->name);
    arg->view = given->array->view;
    if (arg->view.index)
        TRY(check_ragged_role(self, arg));
    if (arg->role == ROLE_REDUCED)
        TRY(bind_reduction(self, arg, given->reduced.op, given->reduced.axis));
    else
        arg->type = arg->view.values->type;
    classify(self, arg);
    return D0_OK;
}

static d0_status bind_scratch(const binding *self, bound *arg, int64_t length)
{
    arg->length = length;
    arg->pointer = true;
    if (is_elementwise(self))
        return FAIL(D0_ERR_ARGUMENT, "the element forms take no scratch, such as '%s'", arg->name);
    d0_status status = d0i_check_shape(D0_SHAPE(length), d0_type_size(arg->type));
    return status == D0_OK ? D0_OK
                           : FAIL(status, "the scratch '%s': %s", arg->name, d0_error_message());
}

static d0_status take_argument(binding *self, const argument *given, size_t position)
{
    if (given->role <= ROLE_NONE || given->role >= ROLE_COUNT)
        return FAIL(D0_ERR_ARGUMENT, "argument %zu was not made by d0_in or its like", position);
    if (given->role >= ROLE_DOMAIN)
        return take_setting(self, given);
    bound arg = {.role = given->role, .name = given->name, .type = given->type};
    TRY(check_name(self, given));
    if (arg.role >= ROLE_REDUCED && d0_type_size(arg.type) == 0)
        return FAIL(D0_ERR_ARGUMENT, "'%s': %d is no element type", arg.name, (int)arg.type);
    if (is_array(&arg))
        TRY(bind_array(self, &arg, given));
    else if (arg.role == ROLE_SCRATCH)
        TRY(bind_scratch(self, &arg, given->length));
    else if (given->scalar.given)
        arg.bits = given->scalar.bits;
    else
        return FAIL(D0_ERR_ARGUMENT, "the value of the scalar '%s' is NULL", arg.name);
    self->args.items[self->args.count++] = arg;
    if (arg.view.index)
        self->args.items[self->args.count++] = bounds_of(&arg);
    return D0_OK;
}

d0_status d0i_binding_init(binding *self, d0_runtime *runtime, d0_kernel *kernel, d0_args args)
{
    *self = (binding){.runtime = runtime, .kernel = kernel, .given = args};
    if (!args.items && args.count > 0)
        return FAIL(D0_ERR_ARGUMENT, "the list of arguments is NULL");
    d0i_arguments_clear_signal(args);
    TRY(d0i_check_may_queue());
    /* Bounds and the result too, since the list must not move. */
    if (!VECTOR_ROOM(self->args, 2 * args.count + 1))
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < args.count; i++) {
        const argument given = d0i_argument_open(&args.items[i]);
        TRY(take_argument(self, &given, i));
    }
    return d0i_find_domain(self);
}

void d0i_binding_destroy(binding *self)
{
    free(self->args.items);
}

static d0_status redirect(bound *result, const view *into)
{
    const d0_type type = array_type_of(result);
    if (into->values->type != type || !d0i_shapes_equal(into->shape, result->view.shape))
        return FAIL(into->values->type != type ? D0_ERR_ARGUMENT : D0_ERR_SHAPE,
                    "the result is %s %s, but the array of d0_into is %s %s", d0_type_name(type),
                    d0i_shape_text(result->view.shape).chars, d0_type_name(into->values->type),
                    d0i_shape_text(into->shape).chars);
    result->view = *into;
    result->is_new = false;
    return D0_OK;
}

d0_status d0i_binding_add_result(binding *self, d0_type type, d0_op op, d0_axis axis)
{
    bound arg = {
        .role = op ? ROLE_REDUCED : ROLE_OUT, .name = RESULT_NAME, .type = type, .is_new = true};
    TRY(check_name(self, &(argument){.role = arg.role, .name = arg.name}));
    arg.view.shape = self->domain;
    if (op) {
        TRY(bind_reduction(self, &arg, op, axis));
        TRY(d0i_reduced_shape(&arg.view.shape, self, &arg));
    }
    TRY(d0i_check_shape(arg.view.shape, op ? arg.reducer.partial_bytes : d0_type_size(type)));
    if (self->into)
        TRY(redirect(&arg, self->into));
    classify(self, &arg);
    self->args.items[self->args.count++] = arg;
    return D0_OK;
}

static d0_status check_reduced(binding *self, const bound *arg)
{
    const storage *values = arg->view.values;
    d0_shape shape;
    TRY(d0i_reduced_shape(&shape, self, arg));
    if (self->reduced && is_elementwise(self))
        return FAIL(D0_ERR_ARGUMENT,
                    "the element forms reduce one value a launch, not both '%s' and '%s'; the row "
                    "forms take several",
                    self->reduced->name, arg->name);
    if (self->only_row && (is_elementwise(self) || arg->reducer.op != D0_SUM))
        return FAIL(D0_ERR_ARGUMENT,
                    "with d0_only_row, only a row form can reduce '%s', and only with D0_SUM",
                    arg->name);
    if (!self->reduced)
        self->reduced = arg;
    if (!values)
        return D0_OK;
    if (values->type != arg->reducer.result)
        return FAIL(D0_ERR_ARGUMENT, "the %s of the %s values '%s' is %s, but its array is %s",
                    arg->reducer.name, d0_type_name(arg->type), arg->name,
                    d0_type_name(arg->reducer.result), d0_type_name(values->type));
    if (!d0i_shapes_equal(shape, arg->view.shape))
        return FAIL(D0_ERR_SHAPE, "the %s of '%s' has the shape %s, but its array has %s",
                    arg->reducer.name, arg->name, d0i_shape_text(shape).chars,
                    d0i_shape_text(arg->view.shape).chars);
    if (!arg->by_row && !values->shared)
        return FAIL(D0_ERR_ARGUMENT, "the %s of '%s' needs a shared array, not a split one",
                    arg->reducer.name, arg->name);
    return D0_OK;
}

static d0_status check_output(const binding *self, const bound *arg)
{
    const storage *values = arg->view.values;
    const bool is_reduced = arg->role == ROLE_REDUCED;
    if (!values)
        return D0_OK;
    if (self->is_split && values->shared && (arg->by_row || !is_reduced))
        return FAIL(
            D0_ERR_ARGUMENT,
            "a split launch cannot write the shared array '%s'; split it, or reduce into it",
            arg->name);
    if (!self->is_split && !values->shared)
        return FAIL(D0_ERR_ARGUMENT, "the single form cannot write the split array '%s'",
                    arg->name);
    if (!is_reduced && is_elementwise(self) && !d0i_shapes_equal(arg->view.shape, self->domain))
        return FAIL(D0_ERR_SHAPE,
                    "the output '%s' has the shape %s, but the launch broadcasts to %s", arg->name,
                    d0i_shape_text(arg->view.shape).chars, d0i_shape_text(self->domain).chars);
    if (!is_reduced && is_rowwise(self) && !arg->by_row)
        return FAIL(D0_ERR_SHAPE, "the output '%s' has rank 0, so it has no rows to write",
                    arg->name);
    FOR_ARGS (other, self)
        if (other < arg && other->view.values == values && (access_of(other) & D0_WRITE) &&
            range_length(range_within(view_rows(&arg->view), view_rows(&other->view))) > 0)
            return FAIL(D0_ERR_ARGUMENT, "the outputs '%s' and '%s' overlap", other->name,
                        arg->name);
    return D0_OK;
}

void d0i_binding_find_float64(binding *self)
{
    self->float64[0] = '\0';
    const char *in_code = self->kernel ? self->kernel->mentions.float64 : "";
    FOR_ARGS (arg, self) {
        if (arg->reducer.own && !in_code[0])
            in_code = arg->reducer.own->mentions.float64;
        if (arg->type == D0_F64 && (arg->view.values || !is_array(arg) || !in_code[0]))
            snprintf(self->float64, sizeof self->float64, "'%s' is float64", arg->name);
        else if (arg->reducer.result == D0_F64 && arg->type != D0_F64)
            snprintf(self->float64, sizeof self->float64, "a mean of integers is float64");
        if (self->float64[0])
            return;
    }
    snprintf(self->float64, sizeof self->float64, "%s", in_code);
}

d0_status d0i_binding_complete(binding *self)
{
    bool writes = false;
    FOR_ARGS (arg, self) {
        if (!is_array(arg) || !(access_of(arg) & D0_WRITE))
            continue;
        writes = true;
        arg->keeps = self->when || (self->only_row && arg->role != ROLE_REDUCED);
        if (arg->role == ROLE_REDUCED)
            TRY(check_reduced(self, arg));
        TRY(check_output(self, arg));
    }
    if (self->only_row && self->domain.rank == 0)
        return FAIL(D0_ERR_SHAPE, "the launch has rank 0, so d0_only_row has no row to choose");
    if (!writes && has_form(self, D0_EXPRESSION))
        return FAIL(D0_ERR_ARGUMENT,
                    "the expression's value goes nowhere: use d0_map or d0_reduce, or bind an "
                    "output named " RESULT_NAME);
    d0i_binding_find_float64(self);
    if (is_elementwise(self))
        d0i_join_axes(self);
    return d0i_check_devices_serve(self->runtime, float64_reason(self));
}
