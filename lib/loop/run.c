/* One run, from batch to batch: stopping, calling back, and failing. */
#include "device/ranks.h"
#include "device/replay.h"
#include "loop/accord.h"
#include "loop/loop.h"

#include <inttypes.h>
#include <stdlib.h>

void d0i_run_destroy(run *self)
{
    d0i_array_drop(self->options.until);
    d0i_failure_release(self->seen.latest);
    d0i_loop_release(self->loop);
    free(self);
}

static void advance(run *self, int64_t steps)
{
    self->loop->next_step += steps;
    self->steps_left -= steps;
}

/* Waits for a batch, learns from its time, and takes back the steps that a flag stopped. */
static d0_status conclude(run *self, batch *ended)
{
    const d0_status status = ended->event ? d0i_batch_wait(ended->event) : D0_OK;
    if (status == D0_OK && ended->report) {
        const replay_report *report = (const replay_report *)ended->report->host;
        advance(self, report->steps_run - ended->replays);
        if (report->steps_run == ended->replays)
            d0i_pace_learn(&self->loop->pace, ended->gear,
                           report->seconds / (double)ended->replays);
        d0i_fusion_note(&self->loop->fusion, ended->gear, report->seconds);
    }
    d0i_batch_destroy(ended);
    return status;
}

/* One batch runs while the next is planned. The failure of an earlier run's is not this one's. */
static d0_status queue_batch(run *self, int64_t most)
{
    const bool is_own = self->has_queued;
    batch *latest = &self->loop->under_way;
    batch earlier = *latest;
    *latest = (batch){0};
    self->has_queued = true;
    const d0_status status = d0i_batch_queue(latest, self, most);
    if (status != D0_OK) {
        d0i_batch_destroy(&earlier);
        return status;
    }
    advance(self, 1 + latest->replays);
    const d0_status outcome = conclude(self, &earlier);
    return is_own ? outcome : D0_OK;
}

static d0_status read_until(bool *is_set, run *self)
{
    d0_array *until = self->options.until;
    uint64_t bits = 0;
    TRY(conclude(self, &self->loop->under_way));
    TRY(d0_array_read(until, &bits, d0_array_bytes(until)));
    *is_set = bits != 0;
    return D0_OK;
}

static d0_status call_back(bool *stop, run *self)
{
    const d0_loop_options *options = &self->options;
    TRY(conclude(self, &self->loop->under_way));
    bool is_asked_to_stop = false;
    d0i_error_clear();
    const d0_status status =
        options->callback(options->context, self->loop->next_step, &is_asked_to_stop);
    *stop |= is_asked_to_stop;
    self->called_at = d0i_clock_seconds();
    return d0i_error_from_user(status, "the loop's callback");
}

static d0_status check_not_cancelled(const run *self)
{
    if (self->event->cancelled)
        return FAIL(D0_ERR_CANCELLED, "the loop was cancelled before step %" PRId64,
                    (int64_t)self->loop->next_step);
    return D0_OK;
}

static bool callback_is_due(const run *self)
{
    const d0_loop_options *options = &self->options;
    return (options->every > 0 && self->loop->next_step % options->every == 0) ||
           (options->every_seconds > 0 &&
            d0i_clock_seconds() - self->called_at >= options->every_seconds);
}

static d0_status go_alone(stance *next, run *self, int64_t most)
{
    TRY(check_not_cancelled(self));
    TRY(queue_batch(self, most));
    if (self->options.until)
        TRY(read_until(&next->stops, self));
    next->calls_back = callback_is_due(self);
    return D0_OK;
}

static void keep_first(failure **first, d0_status status)
{
    if (status != D0_OK && !*first)
        *first = d0i_failure_capture(status);
}

/* Work that has failed does not end the leg, since the other ranks wait for its exchanges. */
static d0_status run_leg(run *self, int64_t steps)
{
    const int64_t left_after = self->steps_left - steps;
    failure *first = NULL;
    for (int64_t left = -1; self->steps_left > left_after && self->steps_left != left;) {
        left = self->steps_left;
        keep_first(&first, queue_batch(self, left - left_after));
    }
    keep_first(&first, conclude(self, &self->loop->under_way));
    const d0_status status = d0i_failure_raise(first);
    d0i_failure_release(first);
    return status;
}

/* With a flag a leg is one step, or a rank that cannot read it would run past the others. */
static d0_status go_with_ranks(stance *next, run *self, int64_t most)
{
    const int64_t steps = self->options.until ? 1 : smaller(most, next->leg);
    const double start = d0i_clock_seconds();
    d0_status status = run_leg(self, steps);
    if (status == D0_OK && self->options.until)
        status = read_until(&next->stops, self);
    if (status == D0_OK && self->steps_left > 0 && !next->stops)
        status = check_not_cancelled(self);
    next->calls_back = callback_is_due(self);
    next->leg = d0i_next_leg(next->leg, (d0i_clock_seconds() - start) / (double)steps);
    return d0i_agree(next, self->loop->step.runtime, status);
}

static d0_status perform(run *self)
{
    const d0_loop *loop = self->loop;
    const int64_t every = self->options.every;
    d0_runtime *runtime = loop->step.runtime;
    stance next = {.leg = 1};
    self->called_at = d0i_clock_seconds();
    while (self->steps_left > 0 && !next.stops) {
        int64_t most = smaller(self->steps_left, INT64_MAX - loop->next_step);
        if (most == 0)
            return FAIL(D0_ERR_STATE, "the loop has run out of step numbers");
        if (every > 0)
            most = smaller(most, every - loop->next_step % every);
        TRY(runtime->transport.rank_count == 1 ? go_alone(&next, self, most)
                                               : go_with_ranks(&next, self, most));
        if (next.calls_back) {
            const d0_status status = call_back(&next.stops, self);
            TRY(d0i_agree(&next, runtime, status));
        }
    }
    return D0_OK;
}

void d0i_run_perform(run *self)
{
    d0_event *event = self->event;
    self->loop->is_running = true;
    d0i_mishaps_set(event->runtime, self->seen);
    self->seen.latest = NULL;
    const d0_status status = perform(self);
    failure *cause = status == D0_OK ? NULL : d0i_failure_capture(status);
    self->loop->is_running = false;
    /* First, so that whoever sees the run done finds what it held free. */
    d0i_run_destroy(self);
    d0i_run_end(event, cause);
    d0i_failure_release(cause);
}
