/* Opening, weighting and closing a runtime, which involve every layer. */
#include "runtime/lifetime.h"

#include "array/eviction.h"
#include "balance/policy.h"
#include "device/event.h"
#include "device/forks.h"
#include "device/ranks.h"
#include "device/settings.h"
#include "kernel/kernel.h"
#include "loop/runner.h"
#include "runtime/family.h"
#include "runtime/stats.h"

#include <math.h>
#include <string.h>

/* Returns `cause`, which it takes over, or else the trace's failure. */
static d0_status tear_down(d0_runtime *runtime, failure *cause)
{
    d0_status status = D0_OK;
    if (runtime) {
        d0i_runner_stop(runtime);
        d0i_attachments_release(runtime);
        d0i_toolbox_destroy(runtime);
        status = d0i_runtime_destroy(runtime);
    }
    status = cause ? d0i_failure_raise(cause) : status;
    d0i_failure_release(cause);
    return status;
}

static d0_status finish_opening(d0_runtime **runtime, d0_runtime *created, d0_status status,
                                peers *others)
{
    if (status == D0_OK) {
        created->evict = d0i_evict_oldest;
        status = d0i_toolbox_create(created);
    }
    if (status == D0_OK)
        status = d0i_ranks_start(created);
    status = d0i_peers_agree(others, status);
    if (status == D0_OK)
        status = d0i_ranks_compare(created);
    if (status == D0_OK) {
        *runtime = created;
        return D0_OK;
    }
    status = tear_down(created, d0i_failure_capture(status));
    d0i_peers_close(others, false);
    return status;
}

/* A rank whose settings are wrong still tells the others. */
static d0_status open_runtime(d0_runtime **runtime, const d0_options *options,
                              const cl_command_queue *queues, int count)
{
    d0_options settings;
    d0_runtime *created = NULL;
    peers *others = NULL;
    TRY(d0i_claim_drivers());
    d0_status status = d0i_settings_resolve(&settings, options);
    TRY(d0i_peers_open(&others, settings.transport));
    if (status == D0_OK)
        status = d0i_runtime_create(&created, &settings, others, queues, count);
    if (status == D0_OK)
        status = d0i_policy_start(created, &settings, !queues && strchr(settings.devices, '='));
    return finish_opening(runtime, created, status, others);
}

d0_status d0_runtime_open(d0_runtime **runtime, const d0_options *options)
{
    REQUIRE_AND_CLEAR(runtime);
    return open_runtime(runtime, options, NULL, 0);
}

d0_status d0_runtime_from_queues(d0_runtime **runtime, const cl_command_queue *queues, int count,
                                 const d0_options *options)
{
    REQUIRE_AND_CLEAR(runtime);
    REQUIRE(queues);
    if (count < 1)
        return FAIL(D0_ERR_ARGUMENT, "a runtime needs 1 queue or more, not %d", count);
    return open_runtime(runtime, options, queues, count);
}

d0_status d0i_child_open(d0_runtime **child, device *root, int siblings)
{
    d0_runtime *created = NULL;
    const d0_status status = d0i_runtime_create_child(&created, root, siblings);
    return finish_opening(child, created, status, NULL);
}

/* The failure that the caller has yet to hear of, on this rank or another. */
static failure *take_leave(d0_runtime *closing, const failure *last_error)
{
    failure *untold = d0i_failure_retain(closing->scheduler.untold_failure);
    const d0_status status = d0i_ranks_part(closing, untold, last_error);
    return untold || status == D0_OK ? untold : d0i_failure_capture(status);
}

d0_status d0i_runtime_close(d0_runtime *closing)
{
    peers *others = closing->peers;
    failure *last_error = others && *d0_error_message() ? d0i_failure_capture(D0_ERR_STATE) : NULL;
    d0i_family_settle(closing);
    d0i_handle_free_all(closing);
    d0i_family_settle(closing);
    if (closing->prints_stats)
        d0i_stats_print(closing);
    const d0_status status = tear_down(closing, take_leave(closing, last_error));
    d0i_failure_release(last_error);
    d0i_peers_close(others, true);
    return status;
}

d0_status d0_runtime_close(d0_runtime **runtime)
{
    if (!runtime || !*runtime)
        return D0_OK;
    d0_runtime *closing = *runtime;
    TRY(d0i_check_may_queue());
    if (closing->parent)
        return FAIL(D0_ERR_ARGUMENT, "a child runtime is closed by d0_tasks_free");
    if (d0i_is_called_back_by_family(closing))
        return FAIL(D0_ERR_STATE,
                    "a runtime cannot be closed from one of its own callbacks or jobs");
    const d0_status status = d0i_runtime_close(closing);
    *runtime = NULL;
    return status;
}

d0_status d0_runtime_set_weights(d0_runtime *runtime, const double *weights, int count)
{
    REQUIRE(runtime);
    REQUIRE(weights);
    TRY(d0i_check_may_wait(runtime));
    if (count != runtime->device_count)
        return FAIL(D0_ERR_ARGUMENT, "%d weights were given for %d devices", count,
                    runtime->device_count);
    bool some_above_zero = false;
    for (int i = 0; i < count; i++) {
        some_above_zero |= weights[i] > 0;
        if (!(weights[i] >= 0) || !isfinite(weights[i]))
            return FAIL(D0_ERR_ARGUMENT, "weight %d is %g: weights are finite and not negative", i,
                        weights[i]);
    }
    if (!some_above_zero)
        return FAIL(D0_ERR_ARGUMENT, "every weight is 0");
    pthread_mutex_lock(&runtime->plan_lock);
    for (int i = 0; i < count; i++) {
        device *weighted = &runtime->devices[i];
        pthread_mutex_lock(&weighted->root->memory_lock);
        pthread_mutex_lock(&runtime->handle_lock);
        weighted->hardware.info.weight = weights[i];
        pthread_mutex_unlock(&runtime->handle_lock);
        pthread_mutex_unlock(&weighted->root->memory_lock);
    }
    d0i_policy_take_weights(runtime);
    pthread_mutex_unlock(&runtime->plan_lock);
    return d0i_ranks_compare(runtime);
}
