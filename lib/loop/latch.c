#include "loop/latch.h"

#include "kernel/embedded.h"
#include "kernel/generate.h"

#include <string.h>

static d0_status write_latch(text *code, program_source *source, const device *target,
                             const void *subject)
{
    (void)subject;
    d0i_write_prelude(code, target);
    d0i_text_add(code, d0i_cl_latch);
    source->group_size = 1;
    source->runs_once = true;
    return D0_OK;
}

d0_status d0i_latch_programs(program *const **by_device, d0_runtime *runtime)
{
    text key = {0};
    d0i_text_add(&key, "latch");
    return d0i_programs_get(by_device, &runtime->toolbox->programs, &key, false, write_latch, NULL);
}

static d0_status add_tasks(script *target, d0_event *call, program *code, device_flag until,
                           memory *state)
{
    task_list *parts = &target->step;
    task *latch = NULL;
    if (!VECTOR_ROOM(*parts, 1))
        return FAIL_HOST_MEMORY();
    TRY(d0i_task_create(&target->before, call, &state->device->compute));
    TRY(d0i_task_create(&target->after, call, &state->device->compute));
    TRY(d0i_task_create(&latch, call, &state->device->compute));
    d0i_task_fill(target->before, (location){state, 0}, state->bytes, &(int64_t){0},
                  sizeof(int64_t));
    d0i_task_copy(target->after, (location){target->report, offsetof(replay_report, steps_run)},
                  (location){state, sizeof(int64_t)}, sizeof(int64_t));
    d0i_task_kernel(latch, code, 0, 1, 1);
    d0i_task_pass_memory(latch, state, USE_WRITE);
    d0i_task_pass_memory(latch, until.at.block, USE_READ);
    d0i_task_pass_long(latch, flag_address(until));
    for (size_t i = 0; i < parts->count; i++)
        parts->items[i]->halt = state;
    memmove(parts->items + 1, parts->items, parts->count++ * sizeof(task *));
    parts->items[0] = latch;
    return D0_OK;
}

d0_status d0i_latch_add(script *target, d0_event *call, program *code, device_flag until)
{
    memory *state = NULL;
    TRY(d0i_memory_on_device(&state, until.at.block->device, 2 * sizeof(int64_t)));
    const d0_status status = add_tasks(target, call, code, until, state);
    d0i_memory_release(state);
    return status;
}
