#include "array/succession.h"

#include "device/health.h"

static d0_status share_out(storage *values, range orphans)
{
    const d0_runtime *runtime = values->runtime;
    const bool float64 = values->type == D0_F64;
    for (int heir = 0; heir < runtime->device_count; heir++) {
        const range share = d0i_split_share(runtime, orphans, heir, float64);
        if (!d0i_device_serves(&runtime->devices[heir], float64))
            continue;
        TRY(d0i_storage_isolate(values, share));
        FOR_SEGMENTS (part, values, share)
            part->home = heir;
    }
    return D0_OK;
}

d0_status d0i_rehome_orphans(storage *values)
{
    if (values->shared || !d0i_any_loss(values->runtime))
        return D0_OK;
    for (range run = {.end = values->local.first}; run.end < values->local.end;) {
        int home = 0;
        run.first = run.end;
        run.end = d0i_storage_home_run(values, (range){run.first, values->local.end}, &home);
        if (values->runtime->devices[home].loss)
            TRY(share_out(values, run));
    }
    return D0_OK;
}
