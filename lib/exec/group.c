#include "exec/group.h"

#include "exec/recording.h"

#include <stdlib.h>
#include <string.h>

typedef struct member {
    rebound_launch ready;
    size_t count;
    d0_arg args[];
} member;

d0_status d0i_group_add(launch_group *self, launch prototype, d0_kernel *kernel, d0_args args)
{
    member *added =
        VECTOR_ROOM(self->members, 1) ? malloc(sizeof *added + args.count * sizeof(d0_arg)) : NULL;
    if (!added)
        return FAIL_HOST_MEMORY();
    self->members.items[self->members.count++] = added;
    memcpy(added->args, args.items, args.count * sizeof(d0_arg));
    added->count = args.count;
    added->ready.launch = prototype;
    added->ready.launch.bound_to = &added->ready.bound_to;
    TRY(d0i_binding_init(&added->ready.bound_to, self->runtime, kernel,
                         d0_args_of(added->args, args.count)));
    TRY(d0i_launch_check_no_result(&added->ready.bound_to));
    return d0i_launch_compile(&added->ready.launch);
}

static d0_status record(launch_group *self, recording *step, d0_event **signal)
{
    const size_t before = step->launches.count;
    d0_status status = D0_OK;
    self->members.items[0]->ready.bound_to.signal = signal;
    for (size_t i = 0; i < self->members.count && status == D0_OK; i++)
        status = d0i_recording_add(step, &self->members.items[i]->ready.launch, NULL);
    if (status != D0_OK)
        d0i_recording_cut(step, before);
    return status;
}

static void spoil_outputs(const member *skipped, d0_event *call, d0_status status)
{
    for (size_t i = 0; i < skipped->count; i++) {
        const argument given = d0i_argument_open(&skipped->args[i]);
        if (is_output(given.role))
            d0i_spoil_unless_ok(call, given.array->view.values, view_local_rows(&given.array->view),
                                status);
    }
}

/* Launches before the host function only prepare for it. After it, it is too late to refuse. */
static d0_status plan(launch_group *self, d0_event *call)
{
    for (size_t i = 0; i < self->members.count; i++)
        FOR_ARGS (arg, &self->members.items[i]->ready.bound_to)
            if (arg->view.values)
                TRY(d0i_name_argument(d0i_storage_prepare(arg->view.values, access_of(arg)), arg));
    d0_status status = D0_OK;
    bool has_begun = false;
    for (size_t i = 0; i < self->members.count; i++) {
        member *next = self->members.items[i];
        if (status == D0_OK)
            status = d0i_launch_plan(&next->ready.launch, call);
        if (status != D0_OK && !has_begun)
            return status;
        spoil_outputs(next, call, status);
        has_begun |= next->ready.launch.function != NULL;
    }
    return D0_OK;
}

d0_status d0i_group_run(launch_group *self, d0_event **signal)
{
    recording *step = d0i_recording_of(self->runtime);
    d0_event *call = NULL;
    if (step)
        return record(self, step, signal);
    TRY(d0i_call_begin(&call, self->runtime));
    call->timed = signal != NULL;
    return d0i_call_end(call, plan(self, call), signal);
}

void d0i_group_destroy(launch_group *self)
{
    for (size_t i = 0; i < self->members.count; i++) {
        d0i_rebound_destroy(&self->members.items[i]->ready);
        free(self->members.items[i]);
    }
    free(self->members.items);
}
