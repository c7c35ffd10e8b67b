/* The monitor's sums and verdicts, from made-up spans: real ones depend on the clock. */
#include "harness.h"
#include "monitor/verdict.h"

#include <stdlib.h>
#include <string.h>

static const double START = 1000;

static monitor *open_monitor(int devices)
{
    d0_options settings = D0_INIT(d0_options);
    monitor *self = NULL;
    settings.flags = D0_KEEP_STATS;
    ASSERT_OK(d0i_monitor_open(&self, &settings, devices, 0));
    return self;
}

static void add(monitor *self, activity what, int device, double start, double end, uint64_t bytes)
{
    d0i_monitor_add(self, &(span){what, device, 0, START + start, START + end, "", bytes});
    if (what == ACTIVITY_KERNEL)
        d0i_monitor_add_rows(self, device, 1);
}

/* Against a count of the ticks that each kind covers. There are more spans than are kept. */
START_TEST(times_are_those_of_the_union_of_spans)
{
    enum { SPANS = 50000, TICKS = 4 * SPANS + 200, DEVICES = 3, MOVING = 1 << DEVICES };
    monitor *self = open_monitor(DEVICES);
    uint8_t *covered = allocate(TICKS, 1);
    uint64_t state = 1;
    for (int i = 0; i < SPANS; i++) {
        const int64_t start = i == 0 ? 0 : 4 * (int64_t)i + random_below(&state, 100);
        const int64_t end = start + 1 + random_below(&state, 12);
        const int device = (int)random_below(&state, DEVICES);
        const bool moves = random_below(&state, 3) == 0;
        add(self, moves ? ACTIVITY_UPLOAD : ACTIVITY_KERNEL, device, (double)start, (double)end, 1);
        for (int64_t tick = start; tick < end; tick++)
            covered[tick] |= (moves ? MOVING : 1) << device;
    }
    figures *read = d0i_monitor_read(self);
    double any = 0, only_moving = 0, all_kernels = 0, all_transfers = 0, hidden = 0;
    for (int device = 0; device < DEVICES; device++) {
        double kernels = 0, transfers = 0;
        for (int tick = 0; tick < TICKS; tick++) {
            const int own = covered[tick] >> device;
            kernels += own & 1;
            transfers += (own & MOVING) != 0;
            hidden += (own & 1) && (own & MOVING);
            any += device == 0 && covered[tick] % MOVING;
            only_moving += device == 0 && covered[tick] && covered[tick] % MOVING == 0;
        }
        ck_assert_double_eq(read->devices[device].kernel_seconds, kernels);
        ck_assert_double_eq(read->devices[device].transfer_seconds, transfers);
        all_kernels += kernels;
        all_transfers += transfers;
    }
    ck_assert_double_eq(read->whole.overlap, all_kernels / any);
    ck_assert_double_eq(read->whole.hidden_transfers, hidden / all_transfers);
    ck_assert_double_eq(read->only_moving, only_moving);
    free(read);

    /* One that began before all that has been added up still counts for its device. */
    d0i_monitor_reset(self);
    for (int i = 0; i < SPANS; i++)
        add(self, ACTIVITY_KERNEL, 0, i, i + 0.5, 0);
    add(self, ACTIVITY_KERNEL, 1, 0, SPANS, 0);
    read = d0i_monitor_read(self);
    ck_assert_double_eq(read->devices[0].busy_share, 0.5);
    ck_assert_double_eq(read->devices[1].busy_share, 1);
    free(read);
    free(covered);
    ASSERT_OK(d0i_monitor_close(self));
}
END_TEST

/* A thousand steps, in milliseconds. The transfers start with the step, and kernels follow. */
typedef struct story {
    double compiling, period, moving, kernels[2];
    uint64_t bytes;
    bool shares_cores, is_from_a_file;
    d0_limit limit;
    const char *words;
} story;

static const story stories[] = {
    {0, 10, 0.1, {9.5, 9.4}, 8, false, false, D0_LIMIT_NONE, "kernels themselves"},
    {0, 10, 0, {9.9, 0}, 0, false, false, D0_LIMIT_NONE, "kernels themselves"}, /* a spare */
    {30000, 10, 0, {9.5, 9.4}, 0, false, false, D0_LIMIT_COMPILING, "75%"},
    {0, 10, 0, {9.5, 9.4}, 0, true, false, D0_LIMIT_SHARED_CORES, "Devices 0 and 1"},
    {0, 10, 6, {3.9, 3.9}, 1 << 26, false, false, D0_LIMIT_TRANSFERS, "60%"},
    {0, 0.5, 0.4, {0.1, 0.1}, 0, false, true, D0_LIMIT_TRANSFERS, "80%"},
    {0, 10, 0, {3, 9.9}, 0, false, false, D0_LIMIT_SLOW_DEVICE, "Device 1 holds"},
    {0, 10, 0, {9.9, 0}, 0, false, false, D0_LIMIT_SLOW_DEVICE, "had no rows"},
    {0, 0.1, 0.04, {0.02, 0.02}, 8, false, false, D0_LIMIT_SMALL_STEPS, "20 microseconds"},
    {0, 10, 0, {2, 2}, 0, false, false, D0_LIMIT_IDLE, "20%"},
    {0, 10, 0, {0.02, 0.02}, 0, false, false, D0_LIMIT_IDLE, "waited for the program"},
};

START_TEST(the_limit_is_named)
{
    const story *told = &stories[_i];
    monitor *self = open_monitor(2);
    add(self, ACTIVITY_COMPILE, 0, -told->compiling / 1000, 0, 0);
    for (int step = 0; step < 1000; step++)
        for (int device = 0; device < 2; device++) {
            const double start = step * told->period / 1000, moved = start + told->moving / 1000;
            if (told->is_from_a_file)
                add(self, ACTIVITY_HOST, ON_THE_HOST, start, moved, 0);
            else
                add(self, ACTIVITY_UPLOAD, device, start, moved, told->bytes);
            if (told->kernels[device] > 0)
                add(self, ACTIVITY_KERNEL, device, moved, moved + told->kernels[device] / 1000, 0);
        }
    figures *read = d0i_monitor_read(self);
    d0i_judge(read, told->shares_cores ? (int[]){0, 1} : NULL,
              (bool[]){false, told->limit == D0_LIMIT_NONE && told->kernels[1] == 0});
    ck_assert_msg(read->whole.limit == told->limit && strstr(read->whole.sentence, told->words),
                  "%s", read->whole.sentence);
    free(read);
    ASSERT_OK(d0i_monitor_close(self));
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("monitor");
    TCase *test_case = add_case(suite, "monitor", NULL);
    tcase_add_test(test_case, times_are_those_of_the_union_of_spans);
    tcase_add_loop_test(test_case, the_limit_is_named, 0, COUNT_OF(stories));
    return run_tests(srunner_create(suite));
}
