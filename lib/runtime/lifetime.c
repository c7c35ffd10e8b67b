/* Opening, weighting and closing a runtime, which involve every layer. */
#include "array/eviction.h"
#include "device/event.h"
#include "device/ranks.h"
#include "device/settings.h"
#include "kernel/kernel.h"
#include "loop/runner.h"

#include <math.h>

static void tear_down(d0_runtime *runtime)
{
    if (!runtime)
        return;
    d0i_runner_stop(runtime);
    d0i_toolbox_destroy(runtime);
    d0i_runtime_destroy(runtime);
}

d0_status d0_runtime_open(d0_runtime **runtime, const d0_options *options)
{
    REQUIRE_AND_CLEAR(runtime);
    d0_options settings;
    d0_runtime *opened = NULL;
    TRY(d0i_settings_resolve(&settings, options));
    d0_status status = d0i_runtime_create(&opened, &settings);
    if (status == D0_OK) {
        opened->evict = d0i_evict_oldest;
        status = d0i_toolbox_create(opened);
    }
    if (status == D0_OK)
        status = d0i_ranks_join(opened, settings.transport);
    if (status == D0_OK)
        *runtime = opened;
    else
        tear_down(opened);
    return status;
}

d0_status d0_runtime_close(d0_runtime **runtime)
{
    if (!runtime || !*runtime)
        return D0_OK;
    d0_runtime *closing = *runtime;
    const deadline never = d0i_deadline_in(D0_FOREVER);
    TRY(d0i_check_not_on_lane());
    if (d0i_notifier_is_caller(closing->notifier) || d0i_is_loop_runner(closing))
        return FAIL(D0_ERR_STATE, "a runtime cannot be closed from one of its own callbacks");
    d0i_runtime_settle(closing, never);
    d0i_handle_free_all(closing);
    d0i_runtime_settle(closing, never);
    failure *cause = d0i_failure_retain(closing->scheduler.untold_failure);
    tear_down(closing);
    *runtime = NULL;
    const d0_status status = d0i_failure_raise(cause);
    d0i_failure_release(cause);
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
        pthread_mutex_lock(&weighted->memory_lock);
        weighted->hardware.info.weight = weights[i];
        pthread_mutex_unlock(&weighted->memory_lock);
    }
    pthread_mutex_unlock(&runtime->plan_lock);
    return d0i_ranks_compare(runtime);
}
