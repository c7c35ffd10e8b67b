#include "recovery.h"

#include <stdlib.h>

int count_working_devices(d0_runtime *runtime)
{
    int count = 0;
    for (int device = 0; device < d0_runtime_device_count(runtime); device++) {
        d0_device_info info = D0_INIT(d0_device_info);
        count += d0_runtime_describe(&info, runtime, device) == D0_OK && !info.lost;
    }
    const int ranks = d0_runtime_rank_count(runtime);
    int *counts = calloc((size_t)ranks, sizeof *counts);
    bool all_have_one = counts && !d0_runtime_gather(counts, runtime, &count, sizeof count);
    count = 0;
    for (int rank = 0; rank < ranks && all_have_one; rank++) {
        all_have_one = counts[rank] > 0;
        count += counts[rank];
    }
    free(counts);
    return all_have_one ? count : 0;
}

bool can_try_again(d0_runtime *runtime, d0_status *status, int *working)
{
    *status = d0_runtime_agree(runtime, *status);
    const int left = *status == D0_ERR_DEVICE_LOST ? count_working_devices(runtime) : 0;
    if (left == 0 || left == *working)
        return false;
    *working = left;
    /* The wait takes the failure, which closing would otherwise report. */
    (void)d0_runtime_cancel(runtime);
    (void)d0_runtime_wait(runtime, D0_FOREVER);
    return true;
}
