/* The scales on made-up times, and which code counts as bound to a vendor. */
#include "rig.h"

#include "balance/scales.h"
#include "kernel/words.h"

#include <stdlib.h>

enum { PANS = 3 };

static scales *equal_scales(int devices)
{
    scales *self = d0i_scales_create(devices);
    for (int i = 0; i < devices; i++)
        self->pans[i] = (pan){.own = 1.0 / devices, .held = 1.0 / devices, .most = 1};
    return self;
}

static void add_times(scales *self, const double *seconds, double repeats)
{
    stopwatch *watch = d0i_stopwatch_create(self->device_count);
    for (int i = 0; i < self->device_count; i++)
        d0i_stopwatch_note(watch, i, (lap){100, 100 + seconds[i]}, true);
    watch->repeats = repeats;
    d0i_scales_add(self, watch);
    d0i_stopwatch_release(watch);
}

#define TIMES(...) ((const double[PANS]){__VA_ARGS__})

/* How many such launches it takes until rows move; 0 if a thousand do not. */
static int launches_to_move(scales *self, const double *seconds, double repeats,
                            double move_seconds)
{
    for (int count = 1; count <= 1000; count++) {
        add_times(self, seconds, repeats);
        if (!d0i_scales_are_due(self))
            continue;
        d0i_scales_weigh(self);
        if (d0i_scales_favour(self, move_seconds))
            return count;
    }
    return 0;
}

START_TEST(shares_follow_speeds_as_far_as_memory_allows)
{
    /* Speeds of 6:3:1. A full device leaves the rest to the others, by their speeds. */
    static const double cases[][2][PANS] = {
        {{1, 1, 1}, {0.6, 0.3, 0.1}},
        {{0.4, 1, 1}, {0.4, 0.45, 0.15}},
        {{0.4, 0.35, 1}, {0.4, 0.35, 0.25}},
    };
    scales *self = equal_scales(PANS);
    for (int i = 0; i < PANS; i++)
        self->pans[i].most = cases[_i][0][i];
    ck_assert_int_eq(launches_to_move(self, TIMES(0.1, 0.2, 0.6), 1, 0.01), 3);
    for (int i = 0; i < PANS; i++)
        ck_assert_double_eq_tol(self->pans[i].wanted, cases[_i][1][i], 1e-9);
    free(self);
}
END_TEST

/* At 3:1, a launch of 30 ms could take 15. */
START_TEST(rows_move_once_the_time_lost_exceeds_the_cost)
{
    scales *self = equal_scales(2);
    ck_assert_int_eq(launches_to_move(self, TIMES(0.01, 0.03), 1, 1.0), 67);
    d0i_scales_forget(self);
    ck_assert_int_eq(launches_to_move(self, TIMES(0.001, 0.003), 100, 1.0), 7);
    d0i_scales_moved(self, 1.0);
    ck_assert_int_eq(launches_to_move(self, TIMES(0.01, 0.03), 1, 1.0), 134);
    free(self);
}
END_TEST

START_TEST(small_gains_move_nothing)
{
    scales *self = equal_scales(2);
    ck_assert_int_eq(launches_to_move(self, TIMES(1, 1.05), 1, 0.01), 0);
    d0i_scales_forget(self);
    ck_assert_int_eq(launches_to_move(self, TIMES(30e-6, 90e-6), 1000, 0.01), 0);
    free(self);
}
END_TEST

START_TEST(a_disturbed_launch_now_and_then_moves_nothing)
{
    scales *self = equal_scales(2);
    for (int i = 0; i < 100; i++) {
        add_times(self, TIMES(0.02, i % 5 == 0 || i % 5 == 3 ? 5 : 0.02), 1);
        if (!d0i_scales_are_due(self))
            continue;
        d0i_scales_weigh(self);
        ck_assert(!d0i_scales_favour(self, 0.01));
    }
    ck_assert_int_eq(self->rounds_weighed, 100);
    free(self);
}
END_TEST

/* Each of eight like devices is up to a third slower in each launch. */
START_TEST(noise_among_many_devices_moves_nothing)
{
    enum { MANY = 8 };
    scales *self = equal_scales(MANY);
    uint64_t seed = 3;
    for (int i = 0; i < 1000; i++) {
        double seconds[MANY];
        for (int k = 0; k < MANY; k++)
            seconds[k] = 0.02 * (1 + (double)random_below(&seed, 1000) / 3000);
        add_times(self, seconds, 1);
        if (!d0i_scales_are_due(self))
            continue;
        d0i_scales_weigh(self);
        ck_assert(!d0i_scales_favour(self, 0.02));
    }
    free(self);
}
END_TEST

/* The move saves 15 ms a launch. */
START_TEST(relief_ends_if_rows_keep_moving_for_more_than_it_saves)
{
    const double toll = _i == 0 ? 0.005 : 0.025;
    scales *self = equal_scales(2);
    self->pans[0].held = 0.75;
    self->pans[1].held = 0.25;
    d0i_scales_moved(self, 0.1);
    int launches = 0;
    for (; launches < 1000 && d0i_scales_charge(self, toll); launches++) {
        add_times(self, TIMES(0.015, 0.015), 1);
        if (d0i_scales_are_due(self))
            d0i_scales_weigh(self);
    }
    ck_assert_int_eq(launches, _i == 0 ? 1000 : 10);
    free(self);
}
END_TEST

START_TEST(code_is_exact_unless_a_word_says_otherwise)
{
    static const struct {
        const char *code;
        bool divides, is_vendor_bound;
    } cases[] = {
        {"fabs(a * w - b) + fma(a, b, d0_uniform())", false, false},
        {"long length = d0_length(x); /* exp(x) / 2 */ float logit, cost;", false, false},
        {"float f(__global const float *x) { return fmin(x[0], floor(x[1])); }", false, false},
        {"a / b", true, false},
        {"sqrt(a)", true, false},
        {"exp(a)", false, true},
        {"native_recip(a)", false, true},
        {"mad(a, b, c)", false, true},
        {"length (v)", false, true},
        {"a + d0_normal()", false, true},
        {"#include \"mine.h\"", false, true},
        {"#define CALL(f) e ## f", false, true},
        {"#pragma OPENCL FP_CONTRACT ON", false, true},
        {"#ifdef __NV_CL_C_VERSION", false, true},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        mentions found = {0};
        d0i_scan_code(&found, cases[i].code);
        ck_assert_msg(found.divides == cases[i].divides &&
                          found.is_vendor_bound == cases[i].is_vendor_bound,
                      "misjudged: %s", cases[i].code);
    }
}
END_TEST

void add_decision_tests(TCase *test_case)
{
    tcase_add_loop_test(test_case, shares_follow_speeds_as_far_as_memory_allows, 0, 3);
    tcase_add_test(test_case, rows_move_once_the_time_lost_exceeds_the_cost);
    tcase_add_test(test_case, small_gains_move_nothing);
    tcase_add_test(test_case, a_disturbed_launch_now_and_then_moves_nothing);
    tcase_add_test(test_case, noise_among_many_devices_moves_nothing);
    tcase_add_loop_test(test_case, relief_ends_if_rows_keep_moving_for_more_than_it_saves, 0, 2);
    tcase_add_test(test_case, code_is_exact_unless_a_word_says_otherwise);
}
