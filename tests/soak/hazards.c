#include "soak.h"

static _Atomic unsigned allowed;
static _Atomic int64_t backing_countdown;

void allow_hazards(unsigned hazards)
{
    allowed = hazards;
}

bool is_allowed(unsigned hazards)
{
    return (atomic_load_explicit(&allowed, memory_order_relaxed) & hazards) != 0;
}

static int any_device(dice *chance)
{
    return one_in(chance, 2) ? STRICT_GPU_ALL : (int)below(chance, DEVICES);
}

static void lose_device(dice *chance)
{
    const int device = any_device(chance);
    if (one_in(chance, 3))
        gpu->fail_call(device, NULL, any_size(chance, 200), -9999);
    else
        gpu->fail_command(device, any_size(chance, 50), CL_OUT_OF_RESOURCES);
}

static void run_short_on_device(dice *chance)
{
    const int device = any_device(chance);
    const char *function = one_in(chance, 2) ? "clCreateBuffer" : NULL;
    gpu->fail_call(device, function, any_size(chance, function ? 10 : 200),
                   CL_MEM_OBJECT_ALLOCATION_FAILURE);
}

void inject_fault(dice *chance)
{
    unsigned hazard = 0;
    while (is_allowed(ALL_HAZARDS) && !is_allowed(hazard))
        hazard = 1U << below(chance, __builtin_popcount(ALL_HAZARDS));
    const int64_t nth = any_size(chance, 200);
    if (hazard == REFUSED_CALLS)
        gpu->fail_call(any_device(chance), NULL, nth, CL_OUT_OF_RESOURCES);
    if (hazard == SHORT_DEVICES)
        run_short_on_device(chance);
    if (hazard == SHORT_HOST)
        refuse_allocations(nth, one_in(chance, 4) ? any_size(chance, 50) : 1);
    if (hazard == LOST_DEVICES && one_in(chance, 8))
        lose_device(chance);
    if (hazard == FAILING_BACKINGS)
        backing_countdown = 1 + nth % 4;
    if (hazard == CANCELLING && stage.runtime)
        record(CANCELLATIONS, TRY(d0_runtime_cancel(stage.runtime)));
}

void withdraw_faults(void)
{
    gpu->fail_call(STRICT_GPU_ALL, NULL, 0, 0);
    gpu->fail_command(STRICT_GPU_ALL, 0, 0);
    refuse_allocations(0, 0);
    backing_countdown = 0;
}

d0_status backing_fault(void)
{
    if (atomic_fetch_sub(&backing_countdown, 1) != 1)
        return D0_OK;
    record(BACKING_FAULTS, 1);
    return d0_error_set(D0_ERR_IO, "the backing was told to fail");
}

int count_survivors(void)
{
    int count = 0;
    for (int device = 0; device < DEVICES; device++) {
        d0_device_info info = D0_INIT(d0_device_info);
        if (d0_runtime_describe(&info, stage.runtime, device) != D0_OK)
            fail_soak("d0_runtime_describe: %s", d0_error_message());
        count += !info.lost;
    }
    return count;
}

/* Whatever its code, a refused wait or poll may cost the device, and a refused build is reported as
 * the compiler's. */
static unsigned causes_of(d0_status status)
{
    const unsigned of_the_driver = REFUSED_CALLS | SHORT_DEVICES | LOST_DEVICES;
    switch (status) {
    case D0_ERR_MEMORY:
        return SHORT_DEVICES | SHORT_HOST;
    case D0_ERR_DRIVER:
    case D0_ERR_COMPILE:
        return REFUSED_CALLS | LOST_DEVICES;
    case D0_ERR_DEVICE_LOST:
        return of_the_driver;
    case D0_ERR_NO_DEVICE:
        return stage.runtime ? 0 : of_the_driver;
    case D0_ERR_CANCELLED:
        return CANCELLING;
    case D0_ERR_IO:
        return FAILING_BACKINGS;
    default:
        return 0;
    }
}

bool succeeds(const char *call, d0_status status, const char *message)
{
    if (status == D0_OK)
        return true;
    if (!message)
        message = d0_error_message();
    if (!is_allowed(causes_of(status)) || !message[0])
        fail_soak("%s gave %s, which the hazards %#x do not explain: %s", call,
                  d0_status_name(status), allowed, message);
    record(ERRORS, 1);
    return false;
}
