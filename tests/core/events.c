/* Events, the order of launches, cancelling, and how failures travel. */
#include "core.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static const double BRIEFLY = 0.02;

static bool is_done(d0_event *event)
{
    bool done;
    ASSERT_OK(d0_event_poll(&done, event));
    return done;
}

START_TEST(a_launch_returns_before_its_work_is_done)
{
    d0_runtime *runtime = open_repeated(2);
    gate held = {.open = TALLY_INIT};
    d0_event *event;
    d0_array *y = plus(gated_array(runtime, &held), 1, &event);
    ck_assert(!is_done(event));
    ck_assert_int_eq(d0_event_wait(event, 0), D0_ERR_TIMEOUT);
    ck_assert_int_eq(d0_event_wait(event, BRIEFLY), D0_ERR_TIMEOUT);
    ck_assert_int_eq(d0_array_wait(y, BRIEFLY), D0_ERR_TIMEOUT);
    ck_assert_int_eq(d0_runtime_wait(runtime, BRIEFLY), D0_ERR_TIMEOUT);

    tally_raise(&held.open);
    ASSERT_OK(d0_event_wait(event, D0_FOREVER));
    ck_assert(is_done(event));
    ASSERT_OK(d0_event_wait(event, 0));
    ASSERT_OK(d0_array_wait(y, 0));
    assert_counts_from(y, 1);
    d0_event_free(&event);
    ck_assert_ptr_null(event);
    d0_event_free(&event);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_started_read_has_the_values_of_its_turn)
{
    d0_runtime *runtime = open_repeated(2);
    gate held = {.open = TALLY_INIT};
    d0_array *x = plus(gated_array(runtime, &held), 1, NULL);
    int32_t values[GATED_ROWS] = {0};
    d0_event *event;
    ASSERT_FAILS(d0_array_start_read(&event, x, values, 4), D0_ERR_ARGUMENT, "takes 24 bytes");
    ck_assert_ptr_null(event);
    ASSERT_OK(d0_array_start_read(&event, x, values, sizeof values));
    ASSERT_OK(d0_array_fill(x, &(int32_t){9}));
    ck_assert(!is_done(event));
    tally_raise(&held.open);
    ASSERT_OK(d0_event_wait(event, D0_FOREVER));
    for (int i = 0; i < GATED_ROWS; i++)
        ck_assert_int_eq(values[i], i + 1);
    close_runtime(runtime);
}
END_TEST

START_TEST(there_is_room_until_the_queue_is_full)
{
    d0_options options = D0_INIT(d0_options);
    options.devices = "0";
    options.queue_depth = 2;
    d0_runtime *runtime;
    ASSERT_OK(d0_runtime_open(&runtime, &options));
    gate held = {.open = TALLY_INIT};
    d0_array *x = plus(gated_array(runtime, &held), 1, NULL);
    ASSERT_OK(d0_runtime_wait_for_room(runtime, D0_FOREVER));
    d0_array *y = plus(x, 1, NULL);
    ck_assert_int_eq(d0_runtime_wait_for_room(runtime, BRIEFLY), D0_ERR_TIMEOUT);
    tally_raise(&held.open);
    ASSERT_OK(d0_runtime_wait_for_room(runtime, D0_FOREVER));
    assert_counts_from(y, 2);
    close_runtime(runtime);
}
END_TEST

START_TEST(polling_alone_brings_work_to_its_end)
{
    d0_runtime *runtime = open_repeated(2);
    d0_event *event;
    d0_array *y = plus(counting_array(runtime, D0_SHAPE(5), 0), 1, &event);
    while (!is_done(event))
        sched_yield();
    assert_counts_from(y, 1);
    close_runtime(runtime);
}
END_TEST

START_TEST(launches_are_ordered_by_what_they_read_and_write)
{
    d0_runtime *runtime = open_repeated(_i);
    gate held = {.open = TALLY_INIT};
    d0_array *x = plus(gated_array(runtime, &held), 10, NULL);
    d0_array *reads_first = plus(x, 0, NULL);
    ASSERT_OK(try_add(x, counting_array(runtime, D0_SHAPE(GATED_ROWS), 0), 20, NULL));
    d0_array *reads_second = plus(x, 0, NULL);
    ASSERT_OK(d0_array_write(x, (int32_t[]){30, 31, 32, 33, 34, 35}, d0_array_bytes(x)));
    tally_raise(&held.open);
    assert_counts_from(x, 30);
    assert_counts_from(reads_second, 20);
    assert_counts_from(reads_first, 10);
    close_runtime(runtime);
}
END_TEST

START_TEST(handles_may_be_freed_while_work_waits)
{
    d0_runtime *runtime = open_repeated(2);
    gate held = {.open = TALLY_INIT};
    d0_event *event;
    d0_array *source = gated_array(runtime, &held);
    d0_array *middle = plus(source, 1, &event);
    d0_array *last = plus(middle, 1, NULL);
    d0_array_free(&source);
    d0_array_free(&middle);
    d0_event_free(&event);
    tally_raise(&held.open);
    assert_counts_from(last, 2);
    close_runtime(runtime);
}
END_TEST

typedef struct outcome {
    tally calls;
    d0_status status;
    char message[256];
} outcome;

static void record(void *context, d0_status status, const char *message)
{
    outcome *seen = context;
    seen->status = status;
    snprintf(seen->message, sizeof seen->message, "%s", message);
    tally_raise(&seen->calls);
}

START_TEST(a_callback_runs_once_after_the_work)
{
    d0_runtime *runtime = open_repeated(2);
    gate held = {.open = TALLY_INIT};
    outcome early = {.calls = TALLY_INIT, .message = "?"}, late = {.calls = TALLY_INIT};
    d0_event *freed, *kept;
    plus(plus(gated_array(runtime, &held), 1, &freed), 1, &kept);
    ASSERT_OK(d0_event_on_done(freed, record, &early));
    d0_event_free(&freed);
    ck_assert_int_eq(d0_event_wait(kept, BRIEFLY), D0_ERR_TIMEOUT);
    ck_assert_int_eq(tally_count(&early.calls), 0);

    /* Nobody waits on the work: the callback must come by itself. */
    tally_raise(&held.open);
    tally_await(&early.calls, 1);
    ck_assert_int_eq(early.status, D0_OK);
    ck_assert_str_eq(early.message, "");

    ASSERT_OK(d0_event_wait(kept, D0_FOREVER));
    ASSERT_OK(d0_event_on_done(kept, record, &late));
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    ck_assert_int_eq(tally_count(&late.calls), 1);
    ck_assert(!pthread_equal(late.calls.raised_by, pthread_self()));
    close_runtime(runtime);
    ck_assert_int_eq(tally_count(&early.calls), 1);
}
END_TEST

START_TEST(device_time_is_kept_for_each_device)
{
    d0_runtime *runtime = open_devices("0=1,0=0,0=1", D0_KERNEL_SHAPE_DEFAULT);
    d0_event *event;
    plus(counting_array(runtime, D0_SHAPE(1 << 18), 0), 1, &event);
    double seconds[3], busiest;
    for (int device = 0; device < 3; device++)
        ASSERT_OK(d0_event_device_seconds(&seconds[device], event, device));
    ASSERT_OK(d0_event_device_seconds(&busiest, event, D0_BUSIEST_DEVICE));
    ck_assert(is_done(event));
    ck_assert_double_gt(seconds[0], 0);
    ck_assert_double_eq(seconds[1], 0);
    ck_assert_double_gt(seconds[2], 0);
    ck_assert_double_eq(busiest, seconds[0] > seconds[2] ? seconds[0] : seconds[2]);
    ASSERT_FAILS(d0_event_device_seconds(&busiest, event, 3), D0_ERR_ARGUMENT, "device");
    close_runtime(runtime);
}
END_TEST

START_TEST(a_failure_reaches_everything_that_depends_on_it)
{
    d0_runtime *runtime = open_repeated(_i);
    gate held = {.open = TALLY_INIT, .failure = D0_ERR_IO};
    outcome seen = {.calls = TALLY_INIT};
    d0_event *event;
    d0_array *first = plus(gated_array(runtime, &held), 1, NULL);
    d0_array *second = plus(first, 1, &event), *taken, *shared;
    ASSERT_OK(d0_event_on_done(event, record, &seen));
    d0_array *sum = reduce_array(second, D0_SUM, D0_AXIS_ALL);
    ASSERT_OK(d0_array_take(&taken, second, (int64_t[]){5, 0}, 2));
    ASSERT_OK(d0_array_place(&shared, second, D0_SHARED));
    d0_array *apart = plus(counting_array(runtime, D0_SHAPE(4), 0), 1, NULL);
    tally_raise(&held.open);

    ASSERT_FAILS(d0_event_wait(event, D0_FOREVER), D0_ERR_IO, "the gate failed");
    bool done = false;
    ASSERT_FAILS(d0_event_poll(&done, event), D0_ERR_IO, "the gate failed");
    ck_assert(done);
    d0_array *const spoiled[] = {first, second, sum, taken, shared};
    for (int i = 0; i < COUNT_OF(spoiled); i++) {
        int32_t data[GATED_ROWS];
        ASSERT_FAILS(d0_array_wait(spoiled[i], D0_FOREVER), D0_ERR_IO, "the gate failed");
        ASSERT_FAILS(d0_array_read(spoiled[i], data, d0_array_bytes(spoiled[i])), D0_ERR_IO,
                     "the gate failed");
    }
    assert_counts_from(apart, 1);

    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_IO, "the gate failed");
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    ck_assert_int_eq(seen.status, D0_ERR_IO);
    ck_assert_ptr_nonnull(strstr(seen.message, "the gate failed"));
    close_runtime(runtime);
}
END_TEST

START_TEST(failed_rows_stay_invalid_until_overwritten)
{
    d0_runtime *runtime = open_repeated(_i);
    gate held = {.open = TALLY_INIT, .failure = D0_ERR_IO};
    tally_raise(&held.open);
    d0_array *x = counting_array(runtime, D0_SHAPE(GATED_ROWS + 2), 0), *middle;
    ASSERT_OK(d0_array_view_rows(&middle, x, 1, GATED_ROWS));
    ASSERT_OK(try_add(middle, gated_array(runtime, &held), 0, NULL));
    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_IO, "the gate failed");

    int32_t value;
    ASSERT_OK(d0_array_read_rows(x, GATED_ROWS + 1, 1, &value, sizeof value));
    ck_assert_int_eq(value, GATED_ROWS + 1);
    ASSERT_FAILS(d0_array_wait(plus(x, 0, NULL), D0_FOREVER), D0_ERR_IO, "the gate failed");

    ASSERT_OK(d0_array_write_rows(x, 1, 2, (int32_t[]){1, 2}, 2 * sizeof value));
    ASSERT_OK(d0_array_read_rows(x, 2, 1, &value, sizeof value));
    ck_assert_int_eq(value, 2);
    ASSERT_FAILS(d0_array_read_rows(x, 3, 1, &value, sizeof value), D0_ERR_IO, "the gate failed");

    ASSERT_OK(try_add(middle, counting_array(runtime, D0_SHAPE(GATED_ROWS), 0), 1, NULL));
    assert_counts_from(x, 0);
    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_IO, "the gate failed");
    close_runtime(runtime);
}
END_TEST

START_TEST(cancelling_fails_work_that_has_not_started)
{
    d0_runtime *runtime = open_repeated(2);
    gate held = {.open = TALLY_INIT};
    d0_event *finished, *cancelled, *dependant;
    d0_array *early = plus(counting_array(runtime, D0_SHAPE(4), 0), 1, &finished);
    ASSERT_OK(d0_event_wait(finished, D0_FOREVER));
    ASSERT_OK(d0_event_cancel(finished));

    d0_array *x = plus(gated_array(runtime, &held), 1, NULL);
    d0_array *y = plus(x, 1, &cancelled);
    plus(y, 1, &dependant);
    ASSERT_OK(d0_event_cancel(cancelled));
    tally_raise(&held.open);
    ASSERT_FAILS(d0_event_wait(cancelled, D0_FOREVER), D0_ERR_CANCELLED, "cancel");
    ASSERT_FAILS(d0_event_wait(dependant, D0_FOREVER), D0_ERR_CANCELLED, "cancel");
    ASSERT_FAILS(d0_array_wait(y, D0_FOREVER), D0_ERR_CANCELLED, "cancel");
    ASSERT_OK(d0_event_wait(finished, 0));
    assert_counts_from(early, 1);
    assert_counts_from(x, 1);
    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_CANCELLED, "cancel");
    close_runtime(runtime);
}
END_TEST

START_TEST(cancelling_the_runtime_spares_later_launches)
{
    d0_runtime *runtime = open_repeated(2);
    gate held = {.open = TALLY_INIT};
    d0_array *x = plus(gated_array(runtime, &held), 1, NULL);
    d0_array *sum = reduce_array(x, D0_SUM, D0_AXIS_ALL);
    ASSERT_OK(d0_runtime_cancel(runtime));
    d0_array *later = plus(counting_array(runtime, D0_SHAPE(4), 0), 1, NULL);
    tally_raise(&held.open);
    ASSERT_FAILS(d0_array_wait(x, D0_FOREVER), D0_ERR_CANCELLED, "cancel");
    ASSERT_FAILS(d0_array_wait(sum, D0_FOREVER), D0_ERR_CANCELLED, "cancel");
    assert_counts_from(later, 1);
    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_CANCELLED, "cancel");
    close_runtime(runtime);
}
END_TEST

static void *open_gate_soon(void *context)
{
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    tally_raise(&((gate *)context)->open);
    return NULL;
}

/* A failure that a callback is told of is not reported again. */
START_TEST(closing_waits_for_work_and_reports_its_failure)
{
    const bool has_callback = _i;
    d0_runtime *runtime = open_repeated(2);
    gate held = {.open = TALLY_INIT, .failure = D0_ERR_IO};
    outcome seen = {.calls = TALLY_INIT};
    d0_event *event;
    plus(gated_array(runtime, &held), 1, &event);
    if (has_callback)
        ASSERT_OK(d0_event_on_done(event, record, &seen));
    pthread_t opener;
    ck_assert_int_eq(pthread_create(&opener, NULL, open_gate_soon, &held), 0);
    if (has_callback) {
        ASSERT_OK(d0_runtime_close(&runtime));
        ck_assert_int_eq(tally_count(&seen.calls), 1);
        ck_assert_int_eq(seen.status, D0_ERR_IO);
    } else {
        ASSERT_FAILS(d0_runtime_close(&runtime), D0_ERR_IO, "the gate failed");
    }
    ck_assert_ptr_null(runtime);
    pthread_join(opener, NULL);
    ASSERT_OK(d0_runtime_close(&runtime));
}
END_TEST

void add_events_tests(Suite *suite)
{
    TCase *events = add_core_case(suite, "events", NULL);
    tcase_add_test(events, a_launch_returns_before_its_work_is_done);
    tcase_add_test(events, a_started_read_has_the_values_of_its_turn);
    tcase_add_test(events, there_is_room_until_the_queue_is_full);
    tcase_add_test(events, polling_alone_brings_work_to_its_end);
    tcase_add_loop_test(events, launches_are_ordered_by_what_they_read_and_write, 1, 4);
    tcase_add_test(events, handles_may_be_freed_while_work_waits);
    tcase_add_test(events, a_callback_runs_once_after_the_work);
    tcase_add_test(events, device_time_is_kept_for_each_device);
    tcase_add_loop_test(events, a_failure_reaches_everything_that_depends_on_it, 1, 4);
    tcase_add_loop_test(events, failed_rows_stay_invalid_until_overwritten, 1, 4);
    tcase_add_test(events, cancelling_fails_work_that_has_not_started);
    tcase_add_test(events, cancelling_the_runtime_spares_later_launches);
    tcase_add_loop_test(events, closing_waits_for_work_and_reports_its_failure, 0, 2);
}
