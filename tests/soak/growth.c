#include "twin.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>

enum { BLOCKS, BYTES, OBJECTS, DEVICE_BYTES, COMMANDS, THREADS, DESCRIPTORS, MEASURES };

static const struct {
    const char *name;
    int64_t at_rest; /* for an idle runtime's programs, spare buffers, lanes and pinned memory */
} measures[MEASURES] = {
    [BLOCKS] = {"blocks of the heap", 2000},
    [BYTES] = {"bytes of the heap", 4 << 20},
    [OBJECTS] = {"OpenCL objects", 1000},
    [DEVICE_BYTES] = {"bytes of OpenCL buffers", 256 << 20},
    [COMMANDS] = {"unfinished commands", 0},
    [THREADS] = {"threads", 48},
    [DESCRIPTORS] = {"descriptors", 0},
};

/* In a build with LeakSanitizer, which then says where the blocks were made. */
__attribute__((weak)) int __lsan_do_recoverable_leak_check(void);

static int64_t baseline[MEASURES], most_at_rest[MEASURES];

static int64_t count_entries(const char *path)
{
    int64_t count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void measure(int64_t *found)
{
    const strict_gpu_counters layer = gpu->counters(STRICT_GPU_ALL);
    if (layer.violations > 0)
        fail_soak("a call broke the rules of a GPU's driver");
    found[BLOCKS] = count_heap().blocks;
    found[BYTES] = count_heap().bytes;
    found[OBJECTS] = strict_gpu_live_objects(layer);
    found[DEVICE_BYTES] = layer.live_bytes + layer.live_pinned_bytes;
    found[COMMANDS] = layer.unfinished_commands;
    found[THREADS] = count_entries("/proc/self/task");
    found[DESCRIPTORS] = count_entries("/proc/self/fd");
}

/* A runtime also keeps its relays, and a CPU its scratch, each as large as an array at most. */
static int64_t allowance_at_rest(int which)
{
    const int64_t reserves = 8 * (int64_t)bytes_in(stage.conditions.most_rows);
    return measures[which].at_rest + (which == BYTES ? reserves : 0);
}

/* Returns the first measure that is too high, or MEASURES. */
static int find_excess(int64_t *growth, bool is_open)
{
    measure(growth);
    for (int i = 0; i < MEASURES; i++)
        growth[i] -= baseline[i];
    int first = 0;
    while (first < MEASURES && growth[first] <= (is_open ? allowance_at_rest(first) : 0))
        first++;
    return first;
}

/* The driver's threads end, and let go of things, a little after they are told to. */
static void await_no_excess(int64_t *growth, bool is_open)
{
    const double limit = seconds_now() + 30;
    for (int excess; (excess = find_excess(growth, is_open)) < MEASURES; pause_briefly()) {
        if (seconds_now() < limit)
            continue;
        if (__lsan_do_recoverable_leak_check)
            __lsan_do_recoverable_leak_check();
        fail_soak("growth: %" PRId64 " %s are left %s", growth[excess], measures[excess].name,
                  is_open ? "in an idle runtime" : "after closing");
    }
}

void check_at_rest(void)
{
    int64_t growth[MEASURES];
    await_no_excess(growth, true);
    for (int i = 0; i < MEASURES; i++)
        if (most_at_rest[i] < growth[i])
            most_at_rest[i] = growth[i];
}

void check_nothing_left(void)
{
    static bool has_baseline;
    int64_t growth[MEASURES];
    if (has_baseline)
        await_no_excess(growth, false);
    else
        measure(baseline);
    has_baseline = true;
}

void print_growth(void)
{
    puts("No closed runtime left anything. The most that an idle one held:");
    for (int i = 0; i < MEASURES; i++)
        printf("%14" PRId64 "  %s\n", most_at_rest[i], measures[i].name);
}
