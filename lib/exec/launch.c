#include "exec/launch.h"

#include "device/ranks.h"
#include "exec/raw.h"
#include "exec/recording.h"
#include "kernel/generate.h"
#include "kernel/probe.h"

#include <stdlib.h>

d0_status d0i_launch_compile(launch *self)
{
    binding *bound_to = self->bound_to;
    TRY(d0i_binding_complete(bound_to));
    if (bound_to->kernel)
        TRY(d0i_binding_programs(&self->programs, bound_to));
    FOR_ARGS (arg, bound_to) {
        if (arg->role != ROLE_REDUCED)
            continue;
        if (!VECTOR_ROOM(self->reductions, 1))
            return FAIL_HOST_MEMORY();
        TRY(d0i_reduction_init(&self->reductions.items[self->reductions.count++], bound_to, arg));
    }
    return D0_OK;
}

void d0i_launch_destroy(launch *self)
{
    for (size_t i = 0; i < self->reductions.count; i++)
        d0i_reduction_destroy(&self->reductions.items[i]);
    free(self->reductions.items);
    d0i_stopwatch_release(self->stopwatch);
}

d0_status d0i_launch_check_no_result(const binding *bound_to)
{
    if (bound_to->result_type != D0_NO_TYPE)
        return FAIL(D0_ERR_ARGUMENT, "d0_result_type is for d0_map and d0_reduce");
    return bound_to->into ? FAIL(D0_ERR_ARGUMENT, "d0_into is for d0_map and d0_reduce") : D0_OK;
}

d0_status d0i_launch_run(launch *self, d0_array **result)
{
    d0_status status = result ? D0_OK : d0i_launch_check_no_result(self->bound_to);
    if (status == D0_OK)
        status = d0i_launch_compile(self);
    recording *step = d0i_recording_of(self->bound_to->runtime);
    if (status == D0_OK)
        status = step ? d0i_recording_add(step, self, result) : d0i_launch_queue(self, result);
    d0i_launch_destroy(self);
    return status;
}

static d0_status add_result(binding *bound_to, d0_op op, d0_axis axis)
{
    d0_type type = bound_to->result_type;
    if (type == D0_NO_TYPE && !has_form(bound_to, D0_EXPRESSION))
        return FAIL(D0_ERR_ARGUMENT,
                    "only an expression has a type of its own: give that of " RESULT_NAME
                    " with d0_result_type");
    if (type == D0_NO_TYPE)
        TRY(d0i_probe_type(&type, bound_to));
    return d0i_binding_add_result(bound_to, type, op, axis);
}

/* On a child's arrays, its twin stands in for a kernel of the parent. */
static d0_status choose_kernel(d0_kernel **kernel, d0_args args, bool has_result)
{
    d0_runtime *child = NULL;
    const bool is_raw = (*kernel)->form == D0_RAW;
    d0i_arguments_clear_signal(args);
    for (size_t i = 0; args.items && i < args.count; i++) {
        const argument given = d0i_argument_open(&args.items[i]);
        const bool is_made = given.role > ROLE_NONE && given.role < ROLE_COUNT;
        d0_runtime *owner = is_made ? d0_array_runtime(given.array) : NULL;
        if (owner && !child && owner->parent == (*kernel)->programs.runtime)
            child = owner;
        if (!is_raw && is_for_raw_kernels(given.role))
            return FAIL(D0_ERR_ARGUMENT, "argument %zu is one of raw.h, for raw kernels alone", i);
    }
    if (is_raw && has_result)
        return FAIL(D0_ERR_ARGUMENT, "a raw kernel has no " RESULT_NAME ": use d0_launch, with "
                                     "d0_out or d0_reduced");
    return child ? d0i_toolbox_twin(kernel, child, *kernel) : D0_OK;
}

static d0_status bind_and_run(d0_array **result, d0_kernel *kernel, d0_op op, d0_axis axis,
                              d0_args args)
{
    binding bound_to;
    TRY(choose_kernel(&kernel, args, result != NULL));
    if (kernel->form == D0_RAW)
        return d0i_raw_launch(kernel, args);
    d0_status status = d0i_binding_init(&bound_to, kernel->programs.runtime, kernel, args);
    if (status == D0_OK && result)
        status = add_result(&bound_to, op, axis);
    if (status == D0_OK)
        status = d0i_launch_run(&(launch){.bound_to = &bound_to}, result);
    d0i_binding_destroy(&bound_to);
    return status;
}

static d0_status run_kernel(d0_array **result, d0_kernel *kernel, d0_op op, d0_axis axis,
                            d0_args args)
{
    return d0i_note_outcome(kernel->programs.runtime, bind_and_run(result, kernel, op, axis, args));
}

d0_status d0_launch(d0_kernel *kernel, d0_args args)
{
    REQUIRE(kernel);
    return run_kernel(NULL, kernel, 0, D0_AXIS_ALL, args);
}

d0_status d0_map(d0_array **result, d0_kernel *kernel, d0_args args)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(kernel);
    return run_kernel(result, kernel, 0, D0_AXIS_ALL, args);
}

d0_status d0_reduce(d0_array **result, d0_kernel *kernel, d0_op op, d0_axis axis, d0_args args)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(kernel);
    if (op == 0)
        return FAIL(D0_ERR_ARGUMENT, "0 is no reduction operation");
    return run_kernel(result, kernel, op, axis, args);
}

d0_status d0_describe_result(d0_type *type, d0_shape *shape, d0_kernel *kernel, d0_op op,
                             d0_axis axis, d0_args args)
{
    REQUIRE(type);
    REQUIRE(shape);
    REQUIRE(kernel);
    TRY(choose_kernel(&kernel, args, true));
    binding bound_to;
    d0_status status = d0i_binding_init(&bound_to, kernel->programs.runtime, kernel, args);
    if (status == D0_OK)
        status = add_result(&bound_to, op, axis);
    if (status == D0_OK) {
        const bound *result = &bound_to.args.items[bound_to.args.count - 1];
        *type = array_type_of(result);
        *shape = result->view.shape;
    }
    d0i_binding_destroy(&bound_to);
    return status;
}
