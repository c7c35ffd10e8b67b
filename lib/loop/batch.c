/* Planning one batch of a run. */
#include "loop/footprint.h"
#include "loop/latch.h"
#include "loop/loop.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct batcher {
    const run *owner;
    d0_loop *loop;
    batch *made;
    rebound_launch *launches;
    size_t launch_count;
    program *const *latches;
    footprint before;
    capture planned;
    device_flag until;
} batcher;

void d0i_batch_destroy(batch *self)
{
    d0i_event_release(self->event);
    d0i_memory_release(self->report);
    *self = (batch){0};
}

static d0_status name_launch(d0_status status, const d0_loop *loop, size_t index)
{
    return status == D0_OK ? D0_OK
                           : FAIL(status, "launch %zu of step %" PRId64 " of the loop: %s",
                                  index + 1, (int64_t)loop->next_step, d0_error_message());
}

/* All that may compile. */
static d0_status prepare(batcher *self, int64_t most)
{
    d0_loop *loop = self->loop;
    const d0_loop_options *options = &self->owner->options;
    self->launches = calloc(loop->step.launches.count, sizeof *self->launches);
    if (!self->launches)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < loop->step.launches.count; i++)
        TRY(name_launch(
            d0i_rebind(&self->launches[self->launch_count++], &loop->step, i, loop->next_step),
            loop, i));
    if (most == 1)
        return D0_OK;
    /* With a flag, the steps left say nothing of how long the run will be. */
    d0i_fusion_prepare(&loop->fusion, options->fusion, loop->pace.seconds[UNFUSED],
                       options->until ? 0 : self->owner->steps_left);
    if (options->until && d0i_latch_programs(&self->latches, loop->step.runtime) != D0_OK)
        self->latches = NULL;
    return D0_OK;
}

static void choose_gear(batcher *self, int64_t most)
{
    d0_loop *loop = self->loop;
    const d0_fusion wish = self->owner->options.fusion;
    const int highest = wish == D0_FUSE_NEVER ? UNFUSED : d0i_fusion_highest_gear(&loop->fusion);
    const int lowest = wish == D0_FUSE_ALWAYS && highest != UNFUSED ? UNFUSED + 1 : UNFUSED;
    self->made->gear = d0i_pace_choose(&loop->pace, lowest, highest);
    self->made->replays = smaller(most - 1, d0i_pace_replays(&loop->pace, self->made->gear));
}

static void start_capture(batcher *self)
{
    for (size_t i = 0; i < self->launch_count; i++)
        FOR_ARGS (arg, &self->launches[i].bound_to)
            d0i_footprint_add(&self->before, arg->view.values);
    if (self->owner->options.until)
        d0i_footprint_add(&self->before, self->owner->options.until->view.values);
    self->loop->step.runtime->capture = &self->planned;
}

/* On the device that wrote it last, or else on the step's first. */
static d0_status stage_until(batcher *self)
{
    const view *until = &self->owner->options.until->view;
    storage *values = until->values;
    const task_list *tasks = &self->planned.copies;
    if (tasks->count == 0)
        return D0_OK;
    TRY(d0i_storage_prepare(values, D0_READ));
    const segment *part = segment_at(values, until->first_row);
    device *where = d0i_capture_has(&self->planned, part->copies[part->home].producer)
                        ? &values->runtime->devices[part->home]
                        : tasks->items[0]->lane->device;
    self->until.bytes = d0_type_size(values->type);
    return d0i_stage(&self->until.at, self->made->event, values, view_rows(until), where, D0_READ,
                     NULL);
}

static d0_status plan_step(batcher *self)
{
    for (size_t i = 0; i < self->launch_count; i++) {
        self->loop->step.runtime->launches_planned++;
        TRY(name_launch(d0i_launch_plan(&self->launches[i].launch, self->made->event), self->loop,
                        i));
    }
    return D0_OK;
}

static d0_status write_script(script *target, batcher *self)
{
    batch *made = self->made;
    capture *planned = &self->planned;
    const device *first = planned->copies.items[0]->lane->device;
    const memory *flags = self->until.at.block;
    const bool is_plain = d0i_capture_is_plain(planned) && (!flags || flags->device == first);
    if (!is_plain)
        d0i_fusion_destroy(&self->loop->fusion);
    if (!is_plain || !d0i_fusion_fits(&self->loop->fusion, planned, self->until)) {
        made->gear = UNFUSED;
        made->replays =
            smaller(made->replays, larger(1, d0i_pace_replays(&self->loop->pace, UNFUSED)));
    }
    TRY(d0i_memory_on_host(&target->report, sizeof(replay_report)));
    *(replay_report *)target->report->host = (replay_report){.steps_run = made->replays};
    if (made->gear != UNFUSED)
        return d0i_fusion_write(target, &self->loop->fusion, made->event, planned, self->until,
                                made->replays, made->gear);
    if (!VECTOR_ROOM(target->step, planned->copies.count))
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < planned->copies.count; i++)
        target->step.items[target->step.count++] = d0i_task_retain(planned->copies.items[i]);
    target->steps = made->replays;
    if (flags && is_plain && self->latches && self->latches[first->index])
        return d0i_latch_add(target, made->event, self->latches[first->index], self->until);
    target->until = self->until;
    d0i_memory_retain(target->until.at.block);
    return D0_OK;
}

/* Whatever stands in the way only leaves the batch at its one step. */
static bool add_replay(batcher *self)
{
    d0_runtime *runtime = self->loop->step.runtime;
    const capture *planned = &self->planned;
    if (self->owner->options.until && stage_until(self) != D0_OK)
        return false;
    if (planned->copies.count == 0 || !d0i_footprint_holds(&self->before, planned))
        return false;
    script replayed = {0};
    task *last = NULL;
    /* The script's own memory must not come from the step's arrays. */
    runtime->capture = NULL;
    runtime->spares_arrays = true;
    const d0_status status = write_script(&replayed, self);
    runtime->spares_arrays = false;
    memory *report = d0i_memory_retain(replayed.report);
    if (status != D0_OK ||
        d0i_replay_commit(&last, self->made->event, &replayed, &planned->originals) != D0_OK) {
        d0i_script_destroy(&replayed);
        d0i_memory_release(report);
        return false;
    }
    self->made->report = report;
    d0i_footprint_hand_over(&self->before, planned, last);
    d0i_task_release(last);
    return true;
}

static d0_status plan(batcher *self, int64_t most, d0_status prepared)
{
    batch *made = self->made;
    choose_gear(self, most);
    if (prepared == D0_OK && made->replays > 0)
        start_capture(self);
    const d0_status status = prepared == D0_OK ? plan_step(self) : prepared;
    if (status != D0_OK || made->replays == 0 || !add_replay(self))
        made->replays = 0;
    for (size_t i = 0; i < self->launch_count; i++)
        if (self->launches[i].launch.stopwatch)
            self->launches[i].launch.stopwatch->repeats += (double)made->replays;
    self->loop->step.runtime->capture = NULL;
    d0i_capture_spoil(&self->planned);
    /* A step that stopped part way must not pass for a whole one. */
    if (status != D0_OK)
        d0i_recording_spoil(&self->loop->step, d0i_call_break_down(made->event, status));
    return status;
}

d0_status d0i_batch_queue(batch *queued, const run *owner, int64_t most)
{
    batcher self = {.owner = owner, .loop = owner->loop, .made = queued};
    const d0_status prepared = prepare(&self, most);
    d0_status status = d0i_batch_begin(&queued->event, owner->event);
    if (status == D0_OK) {
        status = plan(&self, most, prepared);
        d0i_batch_end(queued->event);
    }
    for (size_t i = 0; i < self.launch_count; i++)
        d0i_rebound_destroy(&self.launches[i]);
    free(self.launches);
    d0i_footprint_destroy(&self.before);
    return status;
}
