/* The arithmetic of slices, on made-up devices and times. */
#include "launches.h"

#include "device/slice_size.h"

#include <stdlib.h>

enum { UNITS = 130, WAVE = 16 * UNITS };

static const double LAUNCH_SECONDS = 20e-6;
static const effort LOOPING = {.load = 1024, .may_loop = true, .dials = {100}};
static const effort STRAIGHT = {.load = 1024};

/* A device that runs WAVE groups at once. Those from `turn` on cost `later`. */
typedef struct made_up {
    int64_t groups;
    double wave_seconds;
    int64_t turn;
    double later;
} made_up;

typedef struct outcome {
    int64_t slices, waits;
    double longest, total;
} outcome;

static double seconds_for(made_up kernel, int64_t first, int64_t count)
{
    double seconds = LAUNCH_SECONDS;
    for (int64_t at = first; at < first + count; at += WAVE)
        seconds += kernel.turn > 0 && at >= kernel.turn ? kernel.later : kernel.wave_seconds;
    return seconds;
}

static outcome play(made_up kernel)
{
    outcome result = {0};
    slicer sizes = d0i_slicer_start(&LOOPING, UNITS);
    for (int64_t first = 0; first < kernel.groups;) {
        const int64_t left = kernel.groups - first;
        const int64_t count = sizes.groups < left ? sizes.groups : left;
        const double seconds = seconds_for(kernel, first, count);
        d0i_slicer_learn(&sizes, count, seconds);
        result.slices++;
        result.waits += !sizes.is_steady;
        result.longest = seconds > result.longest ? seconds : result.longest;
        result.total += seconds;
        first += count;
    }
    return result;
}

START_TEST(slices_are_short_and_cost_little)
{
    static const double wave_seconds[] = {3e-6, 1e-4, 1e-3, 4e-3};
    const made_up kernel = {(int64_t)(20 / wave_seconds[_i]) * WAVE, wave_seconds[_i], 0, 0};
    const outcome result = play(kernel);
    ck_assert_double_le(result.longest, 0.1);
    ck_assert_double_le(result.total, 20 * 1.1);
    ck_assert_int_le(result.slices, 1000);
    ck_assert_int_le(result.waits, 8);
}
END_TEST

START_TEST(slow_rows_still_fill_the_device)
{
    static const double wave_seconds[] = {0.03, 0.1, 0.4};
    const outcome result = play((made_up){(int64_t)500 * WAVE, wave_seconds[_i], 0, 0});
    ck_assert_double_le(result.longest, 1);
    ck_assert_double_le(result.total, 500 * wave_seconds[_i] * 1.5);
}
END_TEST

START_TEST(slices_follow_a_cost_that_changes)
{
    const int64_t half = (int64_t)10000 * WAVE;
    const outcome rising = play((made_up){2 * half, 1e-4, half, 2e-3});
    ck_assert_double_le(rising.longest, 1.5);
    ck_assert_int_ge(rising.slices, 200);
    ck_assert_int_le(play((made_up){2 * half, 2e-3, half, 1e-5}).slices, 500);
    const outcome to_slow_rows =
        play((made_up){(int64_t)600 * WAVE, 1e-2, (int64_t)100 * WAVE, 0.2});
    ck_assert_double_le(to_slow_rows.total, 101 * 1.5);
}
END_TEST

/* Drivers compile, load and allocate at the first launch. */
START_TEST(a_slow_start_is_soon_forgotten)
{
    const outcome result = play((made_up){(int64_t)10000 * WAVE, 1, 1, 1e-4});
    ck_assert_double_le(result.total, 2.1);
    ck_assert_int_le(result.slices, 40);
}
END_TEST

START_TEST(small_launches_need_no_record)
{
    const track_record none = {0};
    ck_assert(d0i_fits_one_launch(&none, &LOOPING, 500, UNITS));
    ck_assert(!d0i_fits_one_launch(&none, &LOOPING, WAVE, UNITS));
    ck_assert(d0i_fits_one_launch(&none, &STRAIGHT, 8000, UNITS));
    ck_assert(!d0i_fits_one_launch(&none, &STRAIGHT, 100000, UNITS));
}
END_TEST

static bool fits_with_dial(const track_record *known, float dial)
{
    effort each = LOOPING;
    each.dials[0] = dial;
    return d0i_fits_one_launch(known, &each, 10000, UNITS);
}

START_TEST(a_short_run_vouches_for_its_like)
{
    track_record known = {0};
    d0i_record_run(&known, (timed_run){LOOPING, 10000, 1e-3});
    ck_assert(d0i_fits_one_launch(&known, &LOOPING, 300000, UNITS));
    ck_assert(!d0i_fits_one_launch(&known, &LOOPING, 3000000, UNITS));
    effort heavier = LOOPING;
    heavier.load *= 300;
    ck_assert(!d0i_fits_one_launch(&known, &heavier, 10000, UNITS));
    ck_assert(fits_with_dial(&known, 1));
    ck_assert(fits_with_dial(&known, 300));
    ck_assert(!fits_with_dial(&known, 3000));
}
END_TEST

START_TEST(a_long_run_vouches_for_nothing)
{
    track_record known = {0};
    d0i_record_run(&known, (timed_run){LOOPING, 10000, 0.3});
    ck_assert(!fits_with_dial(&known, 1));
    d0i_record_run(&known, (timed_run){LOOPING, 10000, 0});
    ck_assert(!fits_with_dial(&known, 1e9F));
}
END_TEST

START_TEST(uses_that_alternate_are_both_remembered)
{
    const effort wide = {.load = 1, .may_loop = true, .dials = {1e5F, 1}};
    const effort deep = {.load = 1, .may_loop = true, .dials = {1, 1e5F}};
    const effort both = {.load = 1, .may_loop = true, .dials = {1e5F, 1e5F}};
    track_record known = {0};
    d0i_record_run(&known, (timed_run){wide, WAVE, 1e-3});
    d0i_record_run(&known, (timed_run){deep, WAVE, 1e-3});
    ck_assert(d0i_fits_one_launch(&known, &wide, WAVE, UNITS));
    ck_assert(d0i_fits_one_launch(&known, &deep, WAVE, UNITS));
    ck_assert(!d0i_fits_one_launch(&known, &both, WAVE, UNITS));
}
END_TEST

START_TEST(a_long_launch_drops_the_record)
{
    track_record known = {0};
    d0i_record_run(&known, (timed_run){LOOPING, 10000, 1e-3});
    d0i_check_record(&known, 0.06);
    ck_assert(fits_with_dial(&known, 100));
    d0i_check_record(&known, 0.3);
    ck_assert(!fits_with_dial(&known, 100));
}
END_TEST

/* As slice_size.h describes it. */
static int64_t group_at(int64_t place, int64_t order)
{
    const int64_t blocks = order % 65536, stride = order / 65536 % 65536;
    const int64_t size = (int64_t)1 << (order >> 32);
    return place / size < blocks ? place / size * stride % blocks * size + place % size : place;
}

START_TEST(a_scattered_order_has_each_group_once_and_samples_all)
{
    static const int64_t counts[] = {1, 2, 3, 600, 30030, 65535, 65536, 1000003};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        const int64_t order = d0i_scattered_order(counts[i]);
        bool *has_come = allocate(counts[i], sizeof *has_come);
        int64_t different = 0, early_of_last_tenth = 0;
        for (int64_t place = 0; place < counts[i]; place++) {
            const int64_t group = group_at(place, order);
            different += group < counts[i] && !has_come[group];
            has_come[group % counts[i]] = true;
            early_of_last_tenth += place < counts[i] / 10 && group >= counts[i] - counts[i] / 10;
        }
        ck_assert_int_eq(different, counts[i]);
        ck_assert_int_ge(early_of_last_tenth, counts[i] / 200);
        ck_assert_int_le(early_of_last_tenth, counts[i] / 50);
        free(has_come);
    }
}
END_TEST

void add_size_tests(Suite *suite)
{
    TCase *sizes = add_case(suite, "sizes", NULL);
    tcase_add_loop_test(sizes, slices_are_short_and_cost_little, 0, 4);
    tcase_add_loop_test(sizes, slow_rows_still_fill_the_device, 0, 3);
    tcase_add_test(sizes, slices_follow_a_cost_that_changes);
    tcase_add_test(sizes, a_slow_start_is_soon_forgotten);
    tcase_add_test(sizes, a_scattered_order_has_each_group_once_and_samples_all);
    tcase_add_test(sizes, small_launches_need_no_record);
    tcase_add_test(sizes, a_short_run_vouches_for_its_like);
    tcase_add_test(sizes, a_long_run_vouches_for_nothing);
    tcase_add_test(sizes, uses_that_alternate_are_both_remembered);
    tcase_add_test(sizes, a_long_launch_drops_the_record);
}
