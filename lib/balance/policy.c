#include "balance/policy.h"

#include "device/runtime.h"

#include <stdlib.h>

static bool is_cpu(const device *self)
{
    return self->hardware.info.kind == D0_DEVICE_CPU;
}

bool d0i_find_sharers(int pair[2], const d0_runtime *runtime, const bool *is_idle)
{
    const device *all = runtime->devices;
    int units = 0;
    for (int i = 0; i < runtime->device_count; i++)
        if (is_cpu(&all[i]) && !(is_idle && is_idle[i]))
            units += all[i].hardware.info.compute_units;
    const bool is_crowded = units > d0i_core_count();
    for (pair[1] = 0; pair[1] < runtime->device_count; pair[1]++)
        for (pair[0] = 0; pair[0] < pair[1]; pair[0]++) {
            const device *a = &all[pair[0]];
            const device *b = &all[pair[1]];
            if (!(is_idle && (is_idle[a->index] || is_idle[b->index])) &&
                (a->hardware.id == b->hardware.id || (is_cpu(a) && is_cpu(b) && is_crowded)))
                return true;
        }
    return false;
}

d0_status d0i_policy_start(d0_runtime *runtime, const d0_options *settings, bool has_weights)
{
    balance_policy *self = &runtime->balancing;
    int sharers[2];
    self->is_exact = settings->balance != D0_BALANCE_ALWAYS;
    self->is_on = runtime->device_count > 1 && settings->balance != D0_BALANCE_NEVER &&
                  (!self->is_exact || (!has_weights && !d0i_find_sharers(sharers, runtime, NULL)));
    self->measures = self->is_on;
    self->shares = calloc((size_t)runtime->device_count, sizeof *self->shares);
    return self->shares ? D0_OK : FAIL_HOST_MEMORY();
}

void d0i_policy_take_weights(d0_runtime *runtime)
{
    runtime->balancing.measures &= !runtime->balancing.is_exact;
    d0i_policy_report(runtime, NULL);
}

void d0i_policy_report(d0_runtime *runtime, const scales *weighed)
{
    pthread_mutex_lock(&runtime->handle_lock);
    runtime->balancing.has_moved = weighed != NULL;
    for (int i = 0; weighed && i < runtime->device_count; i++)
        runtime->balancing.shares[i] = weighed->pans[i].wanted;
    pthread_mutex_unlock(&runtime->handle_lock);
}

static void share_by_weights(double *shares, const d0_runtime *runtime)
{
    long double total = 0;
    for (int i = 0; i < runtime->device_count; i++)
        total += shares[i] = d0i_device_weight(&runtime->devices[i], false);
    for (int i = 0; i < runtime->device_count && total > 0; i++)
        shares[i] = (double)(shares[i] / total);
}

bool d0i_policy_shares(double *shares, d0_runtime *runtime)
{
    pthread_mutex_lock(&runtime->handle_lock);
    bool has_moved = runtime->balancing.has_moved;
    for (int i = 0; has_moved && i < runtime->device_count; i++) {
        shares[i] = runtime->balancing.shares[i];
        has_moved = shares[i] == 0 || !runtime->devices[i].loss;
    }
    if (!has_moved)
        share_by_weights(shares, runtime);
    pthread_mutex_unlock(&runtime->handle_lock);
    return has_moved;
}

d0_status d0_runtime_split(double *shares, d0_runtime *runtime, int count)
{
    REQUIRE(shares);
    REQUIRE(runtime);
    if (count != runtime->device_count)
        return FAIL(D0_ERR_ARGUMENT, "there is room for %d shares, but the runtime has %d devices",
                    count, runtime->device_count);
    d0i_policy_shares(shares, runtime);
    return D0_OK;
}
