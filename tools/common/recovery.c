#include "recovery.h"

int count_working_devices(d0_runtime *runtime)
{
    int count = 0;
    for (int device = 0; device < d0_runtime_device_count(runtime); device++) {
        d0_device_info info = D0_INIT(d0_device_info);
        count += d0_runtime_describe(&info, runtime, device) == D0_OK && !info.lost;
    }
    return count;
}

bool can_try_again(d0_runtime *runtime, d0_status status, int *working)
{
    const int left = count_working_devices(runtime);
    if (status != D0_ERR_DEVICE_LOST || left == 0 || left == *working)
        return false;
    *working = left;
    /* The wait takes the failure, which closing would otherwise report. */
    (void)d0_runtime_cancel(runtime);
    (void)d0_runtime_wait(runtime, D0_FOREVER);
    return true;
}
