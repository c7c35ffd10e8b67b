/* The control table: counters, holds and planned failures. */
#include "layer.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

struct plan {
    int64_t countdown; /* 0 if nothing is planned */
    int device;
    char function[64]; /* "" for any */
    cl_int code;
};

struct device_state device_states[MAX_DEVICES];
static strict_gpu_counters totals;
static struct plan call_plan, command_plan;
static const char *last_failed = "";

/* Apart from the other counters, since violations are found both with and without the lock. */
static atomic_long device_violations[MAX_DEVICES], total_violations;

static bool selects(int choice, int device)
{
    return choice == STRICT_GPU_ALL || choice == device;
}

static void add_to(strict_gpu_counters *counters, size_t offset, int64_t amount)
{
    *(int64_t *)((char *)counters + offset) += amount;
    if (counters->peak_bytes < counters->live_bytes)
        counters->peak_bytes = counters->live_bytes;
}

void count_at(int device, size_t offset, int64_t amount)
{
    add_to(&totals, offset, amount);
    if (device != NO_DEVICE)
        add_to(&device_states[device].counters, offset, amount);
}

static void raise_to(strict_gpu_counters *counters, size_t offset, int64_t least)
{
    int64_t *counter = (int64_t *)((char *)counters + offset);
    if (*counter < least)
        *counter = least;
}

void raise_at(int device, size_t offset, int64_t least)
{
    raise_to(&totals, offset, least);
    raise_to(&device_states[device].counters, offset, least);
}

cl_int violation(int device, cl_int code, const char *function, const char *format, ...)
{
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    fprintf(stderr, "strict GPU: violation in %s: %s\n", function, cause);
    total_violations++;
    if (device != NO_DEVICE)
        device_violations[device]++;
    return code;
}

static cl_int advance(struct plan *plan, int device)
{
    if (plan->countdown == 0 || !selects(plan->device, device) || --plan->countdown > 0)
        return CL_SUCCESS;
    COUNT(device, faults, 1);
    return plan->code;
}

static bool is_poll(const char *function, const struct object *object)
{
    if (object && object->kind == EVENT && strcmp(function, "clGetEventInfo") == 0)
        return ((const struct event *)object)->status > CL_COMPLETE;
    if (object && object->kind == QUEUE && strcmp(function, "clFlush") == 0)
        return ((const struct queue *)object)->first && !((const struct queue *)object)->unflushed;
    return false;
}

cl_int call_fault(const char *function, const void *subject)
{
    int device = listed_device(subject);
    cl_int code = CL_SUCCESS;
    lock_state();
    const struct object *object = find_any(subject);
    if (object)
        device = object->device;
    const bool polls = is_poll(function, object);
    COUNT(device, calls, !polls);
    COUNT(device, polls, polls);
    if (call_plan.function[0] ? strcmp(call_plan.function, function) == 0 : !polls)
        code = advance(&call_plan, device);
    if (code)
        last_failed = function;
    unlock_state();
    return code;
}

cl_int command_fault(int device)
{
    return advance(&command_plan, device);
}

static void set_traits(int device, strict_gpu_traits traits)
{
    lock_state();
    for (int i = 0; i < MAX_DEVICES; i++)
        if (selects(device, i))
            device_states[i].traits = traits;
    unlock_state();
}

static void set_speed(int device, double speed)
{
    lock_state();
    for (int i = 0; i < MAX_DEVICES; i++)
        if (selects(device, i))
            device_states[i].traits.speed = speed;
    unlock_state();
}

static strict_gpu_counters read_counters(int device)
{
    strict_gpu_counters counters = {0};
    lock_state();
    if (device == STRICT_GPU_ALL) {
        counters = totals;
        counters.violations = total_violations;
    } else if (device >= 0 && device < MAX_DEVICES) {
        counters = device_states[device].counters;
        counters.violations = device_violations[device];
    }
    unlock_state();
    return counters;
}

static void reset(strict_gpu_counters *counters)
{
    memset(counters, 0, offsetof(strict_gpu_counters, unfinished_commands));
    counters->peak_bytes = counters->live_bytes;
}

static void reset_counters(void)
{
    lock_state();
    reset(&totals);
    total_violations = 0;
    for (int i = 0; i < MAX_DEVICES; i++) {
        reset(&device_states[i].counters);
        device_violations[i] = 0;
    }
    unlock_state();
}

static void set_held(int device, enum hold held)
{
    lock_state();
    for (int i = 0; i < MAX_DEVICES; i++) {
        if (!selects(device, i))
            continue;
        if (device_states[i].held && device_states[i].held != held)
            device_states[i].resumed = now();
        device_states[i].held = held;
    }
    wake_queues(NULL);
    unlock_state();
}

static void hold(int device)
{
    set_held(device, HOLD_ALL);
}

static void hold_kernels(int device)
{
    set_held(device, HOLD_KERNELS);
}

static void hold_transfers(int device)
{
    set_held(device, HOLD_TRANSFERS);
}

static void resume(int device)
{
    set_held(device, HOLD_NOTHING);
}

static void fail_call(int device, const char *function, int64_t nth, cl_int code)
{
    if (function && !is_fallible(function))
        violation(NO_DEVICE, 0, "fail_call", "%s cannot be made to fail", function);
    lock_state();
    call_plan = (struct plan){.countdown = nth, .device = device, .code = code};
    snprintf(call_plan.function, sizeof call_plan.function, "%s", function ? function : "");
    unlock_state();
}

static void fail_command(int device, int64_t nth, cl_int code)
{
    lock_state();
    command_plan = (struct plan){.countdown = nth, .device = device, .code = code};
    unlock_state();
}

static const char *failed_function(void)
{
    lock_state();
    const char *function = last_failed;
    unlock_state();
    return function;
}

const strict_gpu control = {
    .set_traits = set_traits,
    .set_speed = set_speed,
    .counters = read_counters,
    .reset_counters = reset_counters,
    .hold = hold,
    .hold_kernels = hold_kernels,
    .hold_transfers = hold_transfers,
    .resume = resume,
    .fail_call = fail_call,
    .fail_command = fail_command,
    .failed_function = failed_function,
};
