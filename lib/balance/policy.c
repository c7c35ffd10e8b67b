#include "balance/policy.h"

#include "device/runtime.h"

#include <stdlib.h>

/* Such devices only take time from each other. */
static bool some_share_hardware(const d0_runtime *runtime)
{
    int cpus = 0;
    int units = 0;
    for (int i = 0; i < runtime->device_count; i++) {
        const hardware *one = &runtime->devices[i].hardware;
        for (int k = 0; k < i; k++)
            if (runtime->devices[k].hardware.id == one->id)
                return true;
        cpus += one->info.kind == D0_DEVICE_CPU;
        units += one->info.kind == D0_DEVICE_CPU ? one->info.compute_units : 0;
    }
    return cpus > 1 && units > d0i_core_count();
}

d0_status d0i_policy_start(d0_runtime *runtime, const d0_options *settings, bool has_weights)
{
    balance_policy *self = &runtime->balancing;
    self->is_exact = settings->balance != D0_BALANCE_ALWAYS;
    self->is_on = runtime->device_count > 1 && settings->balance != D0_BALANCE_NEVER &&
                  (!self->is_exact || (!has_weights && !some_share_hardware(runtime)));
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

/* Where all that serve have weight 0, they count alike. */
static void share_by_weights(double *shares, d0_runtime *runtime)
{
    long double total = 0;
    int serving = 0;
    for (int i = 0; i < runtime->device_count; i++) {
        device *one = &runtime->devices[i];
        pthread_mutex_lock(&one->root->memory_lock);
        shares[i] = d0i_device_serves(one, false) ? one->hardware.info.weight : -1;
        pthread_mutex_unlock(&one->root->memory_lock);
        total += shares[i] > 0 ? shares[i] : 0;
        serving += shares[i] >= 0;
    }
    for (int i = 0; i < runtime->device_count; i++)
        shares[i] = shares[i] < 0 ? 0 : total > 0 ? (double)(shares[i] / total) : 1.0 / serving;
}

bool d0i_policy_shares(double *shares, d0_runtime *runtime)
{
    pthread_mutex_lock(&runtime->handle_lock);
    bool has_moved = runtime->balancing.has_moved;
    for (int i = 0; has_moved && i < runtime->device_count; i++) {
        shares[i] = runtime->balancing.shares[i];
        has_moved = shares[i] == 0 || !runtime->devices[i].loss;
    }
    pthread_mutex_unlock(&runtime->handle_lock);
    if (!has_moved)
        share_by_weights(shares, runtime);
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
