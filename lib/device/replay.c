#include "device/replay.h"

#include "device/event.h"
#include "device/lockstep.h"

#include <stdlib.h>
#include <string.h>

/* Enough to keep a device busy. Each command holds memory of the driver's until it is awaited. */
enum { MOST_MARKERS = 128 };

/* A task waits until a device has ended `count` tasks, from the start of the present step. */
typedef struct cue {
    size_t waiter;
    int device;
    int64_t count;
} cue;

typedef struct replay {
    atomic_int references;
    script script;
    lockstep lanes;
    VECTOR(cue) cues;           /* by waiter */
    bool *is_awaited;           /* by task: another device needs what it writes */
    _Atomic int64_t approved;   /* steps that `until` lets run; INT64_MAX once it is set */
    _Atomic int64_t last_step;  /* one past it */
    _Atomic int64_t progress[]; /* by device */
} replay;

typedef struct player {
    step step;
    replay *shared;
    device *where;
    bool has_played;
    int64_t enqueued; /* the progress that waiting for the queue would bring */
} player;

void d0i_script_destroy(script *self)
{
    d0i_task_release(self->before);
    d0i_task_release(self->after);
    for (size_t i = 0; i < self->step.count; i++)
        d0i_task_release(self->step.items[i]);
    free(self->step.items);
    d0i_memory_release(self->until.at.block);
    d0i_memory_release(self->report);
    *self = (script){0};
}

static void release(replay *self)
{
    if (--self->references > 0)
        return;
    d0i_script_destroy(&self->script);
    d0i_lockstep_destroy(&self->lanes);
    free(self->cues.items);
    free(self->is_awaited);
    free(self);
}

/* ---- On a lane. The commands' markers gather in its own task, behind the one that times it. */

static d0_status retire_markers(task *work, size_t kept)
{
    marker *markers = work->markers.items + 1;
    const size_t count = work->markers.count - 1 - kept;
    (void)clFlush(work->lane->queue);
    for (size_t i = 0; i < count; i++) {
        (void)d0i_lane_await(work->lane, &markers[i]);
        clReleaseEvent(markers[i].event);
    }
    memmove(markers, markers + count, kept * sizeof(marker));
    work->markers.count -= count;
    return d0i_failure_raise(work->lane->device->loss);
}

static d0_status enqueue(task *work, task *part, int64_t steps_ahead)
{
    if (!part)
        return D0_OK;
    part->steps_ahead = steps_ahead;
    part->markers = work->markers;
    const d0_status status = d0i_task_run_commands(part);
    work->markers = part->markers;
    part->markers = (marker_list){0};
    TRY(status);
    return work->markers.count > MOST_MARKERS ? retire_markers(work, MOST_MARKERS / 2) : D0_OK;
}

static d0_status catch_up(player *self, task *work)
{
    TRY(retire_markers(work, 0));
    d0i_lockstep_post(&self->shared->lanes, &self->shared->progress[self->where->index],
                      self->enqueued);
    return D0_OK;
}

/* A lane that has to wait posts its own progress first, so that no two wait for each other. */
static d0_status await(player *self, task *work, const _Atomic int64_t *counter, int64_t value)
{
    if (*counter >= value)
        return D0_OK;
    TRY(catch_up(self, work));
    return d0i_lockstep_await(&self->shared->lanes, counter, value);
}

static d0_status check_until(player *self, task *work, int64_t moment)
{
    replay *all = self->shared;
    const device_flag until = all->script.until;
    bool is_set = false;
    if (until.at.block->device != self->where)
        return await(self, work, &all->approved, moment + 1);
    TRY(d0i_task_read_flag(&is_set, work, until));
    if (is_set)
        all->last_step = ((replay_report *)all->script.report->host)->steps_run = moment;
    d0i_lockstep_post(&all->lanes, &all->approved, is_set ? INT64_MAX : moment + 1);
    return catch_up(self, work);
}

static d0_status play_step(player *self, task *work, int64_t moment)
{
    replay *all = self->shared;
    const task_list *parts = &all->script.step;
    const int64_t start = moment * (int64_t)parts->count;
    size_t next_cue = 0;
    for (size_t i = 0; i < parts->count; i++) {
        const bool is_own = parts->items[i]->lane == work->lane;
        for (; next_cue < all->cues.count && all->cues.items[next_cue].waiter == i; next_cue++) {
            const cue *due = &all->cues.items[next_cue];
            if (is_own)
                TRY(await(self, work, &all->progress[due->device], start + due->count));
        }
        if (!is_own)
            continue;
        TRY(enqueue(work, parts->items[i], moment + 1));
        self->enqueued = start + (int64_t)i + 1;
        if (all->is_awaited[i])
            TRY(catch_up(self, work));
    }
    (void)clFlush(work->lane->queue);
    return d0i_failure_raise(all->lanes.breakdown);
}

static int64_t rows_a_step(const script *given, const lane *own)
{
    int64_t rows = given->before ? given->before->rows : 0;
    for (size_t i = 0; i < given->step.count; i++)
        rows += given->step.items[i]->lane == own ? given->step.items[i]->rows : 0;
    return rows;
}

static d0_status play_all(player *self, task *work)
{
    const script *given = &self->shared->script;
    TRY(enqueue(work, given->before, 0));
    for (int64_t moment = 0; moment < given->steps; moment++) {
        if (given->until.at.block)
            TRY(check_until(self, work, moment));
        if (moment >= self->shared->last_step)
            break;
        TRY(play_step(self, work, moment));
    }
    TRY(enqueue(work, given->after, 0));
    TRY(catch_up(self, work));
    d0i_report_rows(self->where, rows_a_step(given, work->lane) *
                                     ((const replay_report *)given->report->host)->steps_run);
    return D0_OK;
}

static bool calls_host_functions(const task_list *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        for (size_t k = 0; k < parts->items[i]->commands.count; k++)
            if (parts->items[i]->commands.items[k].kind == COMMAND_STEP)
                return true;
    return false;
}

static bool keeps_time(const player *self)
{
    const task_list *parts = &self->shared->script.step;
    return parts->count == 0 || parts->items[0]->lane->device == self->where;
}

/* The other lanes get the cause if this one cannot begin. */
static d0_status begin_playing(player *self, task *work)
{
    d0_status status = d0i_task_mark(work);
    if (status == D0_OK)
        status = d0i_lane_settle(work->lane, work);
    if (status != D0_OK)
        d0i_lockstep_break(&self->shared->lanes, status);
    return status;
}

static d0_status play(step *action, task *work)
{
    player *self = (player *)action;
    const script *given = &self->shared->script;
    self->has_played = true;
    TRY(begin_playing(self, work));
    const double start = d0i_clock_seconds();
    const bool has_switched =
        !calls_host_functions(&given->step) && d0i_lane_use_quick_queue(work->lane);
    const d0_status status = play_all(self, work);
    if (status != D0_OK) {
        d0i_lockstep_break(&self->shared->lanes, status);
        (void)retire_markers(work, 0);
        for (size_t i = 0; i < given->step.count; i++)
            d0i_stragglers_hold(work->lane, given->step.items[i]);
        if (given->after)
            d0i_stragglers_hold(work->lane, given->after);
    }
    if (has_switched)
        d0i_lane_use_own_queue(work->lane);
    if (keeps_time(self))
        ((replay_report *)given->report->host)->seconds = d0i_clock_seconds() - start;
    TRY(d0i_failure_raise(self->shared->lanes.breakdown));
    return d0i_task_mark(work);
}

/* The others must not wait for a lane that never started. */
static void dismiss(step *action)
{
    player *self = (player *)action;
    if (!self->has_played)
        d0i_lockstep_break(&self->shared->lanes,
                           self->where->loss ? d0i_failure_raise(self->where->loss)
                                             : FAIL(D0_ERR_DRIVER, "%s could not start its steps",
                                                    self->where->label));
    release(self->shared);
    free(self);
}

/* ---- Planning ---- */

/* The modes in which `other` uses blocks in conflict with `waiter`. */
static int conflict(const task *waiter, const task *other)
{
    int modes = 0;
    for (size_t i = 0; i < waiter->uses.count; i++)
        for (size_t k = 0; k < other->uses.count; k++) {
            const use own = waiter->uses.items[i];
            const use theirs = other->uses.items[k];
            if (ordered_block(own.block) == ordered_block(theirs.block) &&
                ((own.mode | theirs.mode) & USE_WRITE))
                modes |= theirs.mode;
        }
    return modes;
}

/* A task that comes later in the step is awaited from the step before. */
static d0_status find_cues(replay *self)
{
    const task_list *parts = &self->script.step;
    self->is_awaited = calloc(parts->count + 1, sizeof(bool));
    if (!self->is_awaited)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < parts->count; i++)
        for (size_t k = 0; k < parts->count; k++) {
            const task *other = parts->items[k];
            const int modes =
                other->lane == parts->items[i]->lane ? 0 : conflict(parts->items[i], other);
            const int64_t count = (int64_t)k + 1 - (k > i ? (int64_t)parts->count : 0);
            self->is_awaited[k] |= (modes & USE_WRITE) != 0;
            if (modes && !VECTOR_PUSH(self->cues, (cue){i, other->lane->device->index, count}))
                return FAIL_HOST_MEMORY();
        }
    return D0_OK;
}

static bool takes_part(const script *given, const device *where)
{
    bool found = (given->before && given->before->lane->device == where) ||
                 (given->until.at.block && given->until.at.block->device == where);
    for (size_t i = 0; i < given->step.count; i++)
        found |= given->step.items[i]->lane->device == where;
    return found;
}

static void use_all_blocks(task *work, const script *given)
{
    d0i_task_uses_all(work, given->before);
    d0i_task_uses_all(work, given->after);
    for (size_t i = 0; i < given->step.count; i++)
        d0i_task_uses_all(work, given->step.items[i]);
    d0i_task_uses(work, given->until.at.block, USE_READ);
}

static d0_status add_task(task_list *tasks, d0_event *call, lane *where)
{
    if (!VECTOR_ROOM(*tasks, 1))
        return FAIL_HOST_MEMORY();
    TRY(d0i_task_create(&tasks->items[tasks->count], call, where));
    tasks->count++;
    return D0_OK;
}

static d0_status add_player(task_list *tasks, d0_event *call, replay *shared, device *where)
{
    TRY(add_task(tasks, call, &where->compute));
    player *action = malloc(sizeof *action);
    if (!action)
        return FAIL_HOST_MEMORY();
    *action = (player){.step = {play, dismiss, NULL}, .shared = shared, .where = where};
    shared->references++;
    tasks->items[tasks->count - 1]->computes = true;
    d0i_task_step(tasks->items[tasks->count - 1], &action->step);
    return D0_OK;
}

/* Lanes that wait for each other must start together, or one could wait for a lane that waits for
 * other work. So several stand between two tasks of the host, which alone are ordered by memory. */
static d0_status create_tasks(task_list *tasks, d0_event *call, replay *shared)
{
    d0_runtime *runtime = call->runtime;
    int players = 0;
    for (int i = 0; i < runtime->device_count; i++)
        players += takes_part(&shared->script, &runtime->devices[i]);
    if (players != 1)
        TRY(add_task(tasks, call, &runtime->host_lane));
    for (int i = 0; i < runtime->device_count; i++)
        if (takes_part(&shared->script, &runtime->devices[i]))
            TRY(add_player(tasks, call, shared, &runtime->devices[i]));
    return players != 1 ? add_task(tasks, call, &runtime->host_lane) : D0_OK;
}

static void commit_tasks(const task_list *tasks, const script *given, const task_list *planned)
{
    task *first = tasks->items[0];
    task *last = tasks->items[tasks->count - 1];
    for (size_t i = 0; i < planned->count; i++)
        d0i_task_needs(first, planned->items[i]);
    use_all_blocks(first, given);
    use_all_blocks(last, given);
    for (size_t i = 1; i < tasks->count; i++) {
        d0i_task_needs(tasks->items[i], first);
        if (tasks->items[i] != last)
            d0i_task_needs(last, tasks->items[i]);
    }
    d0i_scheduler_commit_together(tasks->items, tasks->count);
}

d0_status d0i_replay_commit(task **last, d0_event *call, script *given, const task_list *planned)
{
    replay *self =
        calloc(1, sizeof *self + (size_t)call->runtime->device_count * sizeof *self->progress);
    if (!self) {
        d0i_script_destroy(given);
        return FAIL_HOST_MEMORY();
    }
    atomic_init(&self->references, 1);
    atomic_init(&self->last_step, INT64_MAX);
    self->script = *given;
    *given = (script){0};
    d0i_lockstep_init(&self->lanes);
    task_list tasks = {0};
    d0_status status = find_cues(self);
    if (status == D0_OK)
        status = create_tasks(&tasks, call, self);
    if (status == D0_OK) {
        commit_tasks(&tasks, &self->script, planned);
        *last = d0i_task_retain(tasks.items[tasks.count - 1]);
    }
    for (size_t i = 0; i < tasks.count; i++)
        d0i_task_release(tasks.items[i]);
    free(tasks.items);
    release(self);
    return status;
}
