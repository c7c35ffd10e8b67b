/* One run, from batch to batch: stopping, calling back, and failing. */
#include "device/replay.h"
#include "loop/loop.h"

#include <inttypes.h>
#include <stdlib.h>

void d0i_run_destroy(run *self)
{
    d0i_array_drop(self->options.until);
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

/* One batch runs while the next is planned. Without `is_own`, it is an earlier run's. */
static d0_status queue_batch(run *self, int64_t most, bool is_own)
{
    batch *latest = &self->loop->under_way;
    batch earlier = *latest;
    *latest = (batch){0};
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
    d0i_error_clear();
    return d0i_error_from_user(options->callback(options->context, self->loop->next_step, stop),
                               "the loop's callback");
}

static d0_status perform(run *self)
{
    const d0_loop_options *options = &self->options;
    const d0_loop *loop = self->loop;
    /* A rank cannot stop by itself: its next batch is cancelled, which then fails on all. */
    const bool may_stop_alone = loop->step.runtime->transport.rank_count == 1;
    double called_at = d0i_clock_seconds();
    bool stop = false;
    for (bool has_begun = false; self->steps_left > 0 && !stop; has_begun = true) {
        int64_t most = smaller(self->steps_left, INT64_MAX - loop->next_step);
        if (self->event->cancelled && may_stop_alone)
            return FAIL(D0_ERR_CANCELLED, "the loop was cancelled before step %" PRId64,
                        (int64_t)loop->next_step);
        if (most == 0)
            return FAIL(D0_ERR_STATE, "the loop has run out of step numbers");
        if (options->every > 0)
            most = smaller(most, options->every - loop->next_step % options->every);
        TRY(queue_batch(self, most, has_begun));
        if (options->until)
            TRY(read_until(&stop, self));
        const bool is_due = (options->every > 0 && loop->next_step % options->every == 0) ||
                            (options->every_seconds > 0 &&
                             d0i_clock_seconds() - called_at >= options->every_seconds);
        if (!is_due)
            continue;
        bool is_asked_to_stop = false;
        TRY(call_back(&is_asked_to_stop, self));
        stop |= is_asked_to_stop;
        called_at = d0i_clock_seconds();
    }
    return D0_OK;
}

void d0i_run_perform(run *self)
{
    d0_event *event = self->event;
    self->loop->is_running = true;
    const d0_status status = perform(self);
    failure *cause = status == D0_OK ? NULL : d0i_failure_capture(status);
    self->loop->is_running = false;
    /* First, so that whoever sees the run done finds what it held free. */
    d0i_run_destroy(self);
    d0i_run_end(event, cause);
    d0i_failure_release(cause);
}
