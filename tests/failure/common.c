#include "failure.h"

bool is_lost(d0_runtime *runtime, int device)
{
    d0_device_info info = D0_INIT(d0_device_info);
    ASSERT_OK(d0_runtime_describe(&info, runtime, device));
    return info.lost;
}

int count_survivors(d0_runtime *runtime)
{
    int count = 0;
    for (int device = 0; device < d0_runtime_device_count(runtime); device++)
        count += !is_lost(runtime, device);
    return count;
}

void lose_device(struct job job, int device)
{
    d0_array *doomed = split_array(job.runtime, D0_I32, D0_SHAPE(ROWS), NULL);
    ASSERT_OK(d0_runtime_wait(job.runtime, D0_FOREVER));
    gpu->fail_command(device, 1, CL_OUT_OF_RESOURCES);
    ASSERT_OK(d0_array_fill(doomed, &(int32_t){1}));
    ASSERT_FAILS(d0_runtime_wait(job.runtime, D0_FOREVER), D0_ERR_DEVICE_LOST, "is lost");
    ck_assert(is_lost(job.runtime, device));
    d0_array_free(&doomed);
}
