/* The calls on a loop, and the checks of what they are given. */
#include "base/sized.h"
#include "device/ranks.h"
#include "loop/runner.h"

#include <inttypes.h>
#include <stdlib.h>

void d0i_loop_release(d0_loop *self)
{
    if (--self->references > 0)
        return;
    d0i_batch_destroy(&self->under_way);
    d0i_fusion_destroy(&self->fusion);
    d0i_recording_destroy(&self->step);
    free(self);
}

static void stop_recording(d0_loop *self)
{
    d0i_recorder_remove(self->step.runtime, &self->step.recorder);
    self->is_recording = false;
}

static void destroy_handle(handle *item)
{
    d0_loop *self = (d0_loop *)item;
    if (self->is_recording)
        stop_recording(self);
    d0i_loop_release(self);
}

d0_status d0_loop_begin(d0_loop **loop, d0_runtime *runtime)
{
    REQUIRE_AND_CLEAR(loop);
    REQUIRE(runtime);
    TRY(d0i_check_may_queue());
    if (d0i_recorder_of(runtime))
        return FAIL(D0_ERR_STATE, "this thread is recording a loop already; loops do not nest, but "
                                  "a loop's callback can run another");
    d0_loop *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    atomic_init(&self->references, 1);
    atomic_init(&self->is_recording, true);
    self->step.runtime = runtime;
    d0i_recorder_add(runtime, &self->step.recorder);
    d0i_handle_track(runtime, &self->handle, destroy_handle);
    *loop = self;
    return D0_OK;
}

static d0_status check_recorded(const d0_loop *self)
{
    if (self->is_recording)
        return FAIL(D0_ERR_STATE, "the loop is still being recorded; call d0_loop_end first");
    if (self->step.launches.count == 0)
        return FAIL(D0_ERR_STATE, "the loop has no launches: they are recorded from the thread "
                                  "that called d0_loop_begin, on the same runtime");
    return D0_OK;
}

bool d0_loop_is_recording(d0_runtime *runtime)
{
    return runtime && d0i_recorder_of(runtime);
}

d0_status d0_loop_end(d0_loop *loop)
{
    REQUIRE(loop);
    if (d0i_recording_of(loop->step.runtime) != &loop->step)
        return FAIL(D0_ERR_STATE, "this thread is not recording the loop");
    stop_recording(loop);
    return check_recorded(loop);
}

static d0_status check_options(const d0_loop_options *options, const d0_runtime *runtime)
{
    if (options->until)
        TRY(d0i_check_control(runtime, options->until, "a loop's 'until'"));
    if (options->every < 0 || !(options->every_seconds >= 0))
        return FAIL(D0_ERR_ARGUMENT, "a loop's 'every' and 'every_seconds' cannot be negative");
    if ((options->callback != NULL) != (options->every > 0 || options->every_seconds > 0))
        return FAIL(D0_ERR_ARGUMENT, "a loop's callback goes with 'every' or 'every_seconds'");
    if ((unsigned)options->fusion > D0_FUSE_ALWAYS)
        return FAIL(D0_ERR_ARGUMENT, "%d is no kind of fusion", (int)options->fusion);
    return D0_OK;
}

static d0_status check_usable(const d0_array *array, const char *name)
{
    const d0_status status = array ? d0i_storage_check_usable(array->view.values) : D0_OK;
    return status == D0_OK || !name ? status : FAIL(status, "'%s': %s", name, d0_error_message());
}

/* Once the run has started, it is too late to refuse. */
static d0_status check_arrays(const recording *all, const d0_array *until)
{
    for (size_t i = 0; i < all->launches.count; i++)
        for (size_t k = 0; k < all->launches.items[i].args.count; k++) {
            const argument given = d0i_argument_open(&all->launches.items[i].args.items[k]);
            TRY(check_usable(given.array, given.name));
        }
    return check_usable(until, "until");
}

static d0_status check_run(d0_loop *loop, int64_t steps, const d0_loop_options *options)
{
    d0_runtime *runtime = loop->step.runtime;
    TRY(check_recorded(loop));
    TRY(d0i_check_may_wait(runtime));
    if (steps < 0)
        return FAIL(D0_ERR_ARGUMENT, "a loop cannot run %" PRId64 " steps", steps);
    if (d0i_is_loop_runner(runtime) && loop->is_running)
        return FAIL(D0_ERR_STATE, "a loop cannot be run from its own callback");
    TRY(check_options(options, runtime));
    if (check_arrays(&loop->step, options->until) == D0_OK)
        return D0_OK;
    /* The callback of an earlier run may have acquired an array for a moment. */
    d0i_await_loops(runtime, d0i_deadline_in(D0_FOREVER));
    return check_arrays(&loop->step, options->until);
}

d0_status d0_loop_run(d0_loop *loop, int64_t steps, const d0_loop_options *options,
                      d0_event **event)
{
    d0_loop_options asked = D0_INIT(d0_loop_options);
    if (event)
        *event = NULL;
    REQUIRE(loop);
    if (options)
        TRY(read_sized(&asked, sizeof asked, options, "d0_loop_options"));
    TRY(d0i_note_outcome(loop->step.runtime, check_run(loop, steps, &asked)));
    run *wanted = malloc(sizeof *wanted);
    if (!wanted)
        return FAIL_HOST_MEMORY();
    *wanted = (run){.loop = loop,
                    .steps_left = steps,
                    .options = asked,
                    .seen = d0i_mishaps_get(loop->step.runtime)};
    loop->references++;
    d0_status status =
        asked.until ? d0i_array_keep(&wanted->options.until, &asked.until->view) : D0_OK;
    if (status == D0_OK)
        status = d0i_runner_submit(wanted, event);
    if (status != D0_OK)
        d0i_run_destroy(wanted);
    return status;
}

static d0_status await_runs(d0_loop *loop)
{
    TRY(d0i_check_may_queue());
    d0i_await_loops(loop->step.runtime, d0i_deadline_in(D0_FOREVER));
    return D0_OK;
}

d0_status d0_loop_tell(int64_t *next_step, d0_loop *loop)
{
    REQUIRE(next_step);
    REQUIRE(loop);
    TRY(await_runs(loop));
    *next_step = loop->next_step;
    return D0_OK;
}

d0_status d0_loop_seek(d0_loop *loop, int64_t next_step)
{
    REQUIRE(loop);
    if (next_step < 0)
        return FAIL(D0_ERR_ARGUMENT, "steps count from 0, so there is no step %" PRId64, next_step);
    TRY(await_runs(loop));
    loop->next_step = next_step;
    return D0_OK;
}

void d0_loop_free(d0_loop **loop)
{
    if (!loop || !*loop)
        return;
    d0i_handle_free((*loop)->step.runtime, &(*loop)->handle);
    *loop = NULL;
}
