#include "load.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

const strict_gpu *gpu;

static void clear_settings(void)
{
    static const char prefix[] = "STRICT_GPU_";
    for (char **entry = environ; *entry;) {
        if (strncmp(*entry, prefix, sizeof prefix - 1) != 0) {
            entry++;
            continue;
        }
        char name[128];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        unsetenv(name);
        entry = environ;
    }
}

void prepare_layer(void)
{
    const char *build = getenv("abs_top_builddir");
    ck_assert_msg(build, "abs_top_builddir is not set: run this through make check");
    char *path;
    ck_assert_int_gt(asprintf(&path, "%s/tests/layer/.libs/strict_gpu.so", build), 0);
    clear_settings();
    setenv("OPENCL_LAYERS", path, 1);
    setenv("POCL_DEVICES", "pthread pthread pthread pthread", 1);
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 1); /* saves compiling each kernel twice */
    free(path);
}

void load_layer(void)
{
    prepare_layer();
    gpu = strict_gpu_find();
    ck_assert_msg(gpu, "the OpenCL loader did not load %s", getenv("OPENCL_LAYERS"));
    /* Tests may share a process. */
    gpu->set_traits(STRICT_GPU_ALL, (strict_gpu_traits){0});
    gpu->resume(STRICT_GPU_ALL);
    gpu->fail_call(STRICT_GPU_ALL, NULL, 0, 0);
    gpu->fail_command(STRICT_GPU_ALL, 0, 0);
    gpu->reset_counters();
}

void assert_nothing_left(void)
{
    strict_gpu_counters seen = gpu->counters(STRICT_GPU_ALL);
    ck_assert_int_eq(seen.violations, 0);
    ck_assert_int_eq(seen.unfinished_commands, 0);
    ck_assert_int_eq(seen.live_events, 0);
    ck_assert_int_eq(seen.live_kernels, 0);
    ck_assert_int_eq(seen.live_programs, 0);
    ck_assert_int_eq(seen.live_buffers, 0);
    ck_assert_int_eq(seen.live_queues, 0);
    ck_assert_int_eq(seen.live_contexts, 0);
    ck_assert_int_eq(seen.live_bytes, 0);
    ck_assert_int_eq(seen.live_pinned_bytes, 0);
}

void nap(int milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L}, NULL);
}
