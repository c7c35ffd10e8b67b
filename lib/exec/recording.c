#include "exec/recording.h"

#include <stdlib.h>
#include <string.h>

static void destroy_launch(recorded_launch *self)
{
    for (size_t i = 0; i < self->args.count; i++) {
        const argument kept = d0i_argument_open(&self->args.items[i]);
        free((char *)kept.name);
        d0i_array_drop(kept.array);
    }
    free(self->args.items);
    d0i_kernel_release(self->kernel);
    d0i_loan_release(self->function_context);
}

void d0i_recording_cut(recording *self, size_t count)
{
    while (self->launches.count > count)
        destroy_launch(&self->launches.items[--self->launches.count]);
}

void d0i_recording_destroy(recording *self)
{
    d0i_recording_cut(self, 0);
    free(self->launches.items);
}

static d0_status keep_argument(recorded_launch *self, argument given)
{
    argument kept = given;
    kept.array = NULL;
    if (!VECTOR_ROOM(self->args, 1))
        return FAIL_HOST_MEMORY();
    kept.name = given.name ? strdup(given.name) : NULL;
    d0_status status = given.name && !kept.name ? FAIL_HOST_MEMORY() : D0_OK;
    if (status == D0_OK && given.array)
        status = d0i_array_keep(&kept.array, &given.array->view);
    self->args.items[self->args.count++] = d0i_argument_seal(kept);
    return status;
}

static d0_status make_result(d0_array **result, const binding *bound_to, const bound *arg)
{
    if (!bound_to->into)
        return d0i_array_create_unhoused(result, bound_to->runtime, array_type_of(arg),
                                         arg->view.shape,
                                         arg->by_row && bound_to->is_split ? D0_SPLIT : D0_SHARED);
    d0i_storage_retain(bound_to->into->values);
    return d0i_array_publish(result, bound_to->into, D0_OK);
}

/* The result of d0_map or d0_reduce becomes an ordinary output. */
static d0_status keep_arguments(recorded_launch *self, const binding *bound_to, d0_array **result)
{
    for (size_t i = 0; i < bound_to->given.count; i++) {
        const argument given = d0i_argument_open(&bound_to->given.items[i]);
        if (given.role != ROLE_INTO && given.role != ROLE_RESULT_TYPE)
            TRY(keep_argument(self, given));
    }
    if (!result)
        return D0_OK;
    const bound *last = &bound_to->args.items[bound_to->args.count - 1];
    TRY(make_result(result, bound_to, last));
    return keep_argument(self, (argument){last->role, last->type, last->name, *result,
                                          .reduced = {last->reducer.op, last->axis}});
}

d0_status d0i_recording_add(recording *self, const launch *compiled, d0_array **result)
{
    const binding *bound_to = compiled->bound_to;
    if (bound_to->signal)
        return FAIL(D0_ERR_STATE, "a recorded launch has no event of its own, so it takes no "
                                  "d0_signal; d0_loop_run gives one for the whole run");
    FOR_ARGS (arg, bound_to)
        if (arg->view.values)
            TRY(d0i_name_argument(d0i_storage_allows(arg->view.values, access_of(arg)), arg));
    recorded_launch kept = {d0i_kernel_retain(bound_to->kernel),
                            compiled->function,
                            d0i_loan_retain(compiled->function_context),
                            compiled->function_label,
                            {0}};
    d0_status status = keep_arguments(&kept, bound_to, result);
    if (status == D0_OK && !VECTOR_PUSH(self->launches, kept))
        status = FAIL_HOST_MEMORY();
    if (status != D0_OK) {
        destroy_launch(&kept);
        d0_array_free(result);
    }
    return status;
}

void d0i_recording_spoil(const recording *self, task *cause)
{
    for (size_t i = 0; i < self->launches.count; i++)
        for (size_t k = 0; k < self->launches.items[i].args.count; k++) {
            const argument kept = d0i_argument_open(&self->launches.items[i].args.items[k]);
            const view *shown = is_output(kept.role) ? &kept.array->view : NULL;
            if (shown && !shown->values->acquired && !shown->values->is_revoked)
                d0i_spoil(shown->values, view_local_rows(shown), cause);
        }
}

d0_status d0i_rebind(rebound_launch *self, const recording *all, size_t index, int64_t moment)
{
    const recorded_launch *kept = &all->launches.items[index];
    self->launch = (launch){.bound_to = &self->bound_to,
                            .function = kept->function,
                            .function_context = kept->function_context,
                            .function_label = kept->function_label};
    TRY(d0i_binding_init(&self->bound_to, all->runtime, kept->kernel,
                         d0_args_of(kept->args.items, kept->args.count)));
    self->bound_to.seed.step = (int64_t)((uint64_t)self->bound_to.seed.step + (uint64_t)moment);
    return d0i_launch_compile(&self->launch);
}

void d0i_rebound_destroy(rebound_launch *self)
{
    d0i_launch_destroy(&self->launch);
    d0i_binding_destroy(&self->bound_to);
}
