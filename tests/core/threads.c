/* Calls from several threads at once. */
#include "core.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, ROUNDS = 50, ROWS_EACH = 5 };

typedef struct worker {
    int number;
    pthread_barrier_t *together;
    d0_runtime *runtime;
    d0_kernel *add;
    d0_array *common;
} worker;

static void run_workers(void *(*work)(void *), worker prototype)
{
    pthread_t threads[THREADS];
    worker workers[THREADS];
    pthread_barrier_t together;
    pthread_barrier_init(&together, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = prototype;
        workers[i].number = i;
        workers[i].together = &together;
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&together);
}

static void *increment_everything(void *context)
{
    worker *self = context;
    pthread_barrier_wait(self->together);
    for (int round = 0; round < ROUNDS; round++) {
        ASSERT_OK(d0_launch(self->add, D0_ARGS(d0_out("y", self->common), d0_in("x", self->common),
                                               d0_i32("amount", 1))));
        if (round % 5 == self->number) {
            /* A read sees each launch on all devices or on none. */
            int32_t *values = read_array(self->common);
            ck_assert_int_gt(values[0], round);
            ck_assert_int_eq(values[THREADS * ROWS_EACH - 1] - values[0], THREADS * ROWS_EACH - 1);
            free(values);
        }
    }
    return NULL;
}

START_TEST(threads_share_a_kernel_and_an_array)
{
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = counting_array(runtime, D0_SHAPE(THREADS * ROWS_EACH), 0);
    run_workers(increment_everything,
                (worker){.add = make_kernel(runtime, D0_ELEMENT, "y = x + amount;"), .common = x});
    assert_counts_from(x, THREADS * ROUNDS);
    close_runtime(runtime);
}
END_TEST

static void *work_on_own_rows(void *context)
{
    worker *self = context;
    int first = self->number * ROWS_EACH;
    pthread_barrier_wait(self->together);
    for (int round = 1; round <= ROUNDS; round++) {
        d0_array *view;
        ASSERT_OK(d0_array_view_rows(&view, self->common, first, ROWS_EACH));
        d0_array *next = plus(view, 1, NULL);
        ASSERT_OK(d0_array_copy(view, next));
        d0_array *sum = reduce_array(view, D0_SUM, D0_AXIS_ALL);
        ASSERT_VALUES(sum, int64_t, (first + round + ROWS_EACH / 2) * ROWS_EACH);
        d0_array_free(&sum);
        d0_array_free(&next);
        d0_array_free(&view);
    }
    return NULL;
}

START_TEST(threads_work_on_views_of_one_array)
{
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = counting_array(runtime, D0_SHAPE(THREADS * ROWS_EACH), 0);
    run_workers(work_on_own_rows, (worker){.common = x});
    assert_counts_from(x, ROUNDS);
    close_runtime(runtime);
}
END_TEST

static void *use_own_runtime(void *context)
{
    worker *self = context;
    pthread_barrier_wait(self->together);
    d0_runtime *runtime = open_repeated(self->number % 2 + 1);
    assert_usable(runtime);
    close_runtime(runtime);
    return NULL;
}

START_TEST(threads_open_their_first_runtimes_together)
{
    run_workers(use_own_runtime, (worker){0});
}
END_TEST

static void *fail_differently(void *context)
{
    worker *self = context;
    d0_array *x;
    ck_assert_int_eq(
        d0_array_create(&x, self->runtime, D0_I8, D0_SHAPE(-1000 - self->number), D0_SPLIT),
        D0_ERR_SHAPE);
    pthread_barrier_wait(self->together);
    char own[16];
    snprintf(own, sizeof own, "%d", -1000 - self->number);
    ck_assert_ptr_nonnull(strstr(d0_error_message(), own));
    return NULL;
}

START_TEST(each_thread_has_its_own_error_message)
{
    d0_runtime *runtime = open_repeated(1);
    run_workers(fail_differently, (worker){.runtime = runtime});
    close_runtime(runtime);
}
END_TEST

enum { QUEUE_DEPTH = 4, FLOOD = 100 };

typedef struct flood {
    d0_array *x;
    tally launched;
} flood;

static void *launch_many(void *context)
{
    flood *work = context;
    for (int i = 0; i < FLOOD; i++) {
        ASSERT_OK(try_add(work->x, work->x, 1, NULL));
        tally_raise(&work->launched);
    }
    return NULL;
}

START_TEST(a_full_queue_makes_the_caller_wait)
{
    d0_options options = D0_INIT(d0_options);
    options.devices = "0,0";
    options.queue_depth = QUEUE_DEPTH;
    d0_runtime *runtime;
    ASSERT_OK(d0_runtime_open(&runtime, &options));
    gate held = {.open = TALLY_INIT};
    flood work = {plus(gated_array(runtime, &held), 0, NULL), TALLY_INIT};
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, launch_many, &work), 0);
    tally_await(&work.launched, 1);
    ck_assert_int_eq(d0_runtime_wait(runtime, 0.2), D0_ERR_TIMEOUT);
    ck_assert_int_le(tally_count(&work.launched), QUEUE_DEPTH);
    tally_raise(&held.open);
    pthread_join(thread, NULL);
    assert_counts_from(work.x, FLOOD);
    close_runtime(runtime);
}
END_TEST

void add_threads_tests(Suite *suite)
{
    TCase *threads = add_environment_case(suite, "threads", NULL);
    tcase_add_test(threads, threads_share_a_kernel_and_an_array);
    tcase_add_test(threads, threads_work_on_views_of_one_array);
    tcase_add_test(threads, threads_open_their_first_runtimes_together);
    tcase_add_test(threads, each_thread_has_its_own_error_message);
    tcase_add_test(threads, a_full_queue_makes_the_caller_wait);
}
