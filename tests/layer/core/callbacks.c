/* A driver whose callbacks are late, or never come. Device 0 is a GPU, and device 1 a CPU, which
 * computes in borrowed memory. */
#include "job.h"

#include <stdatomic.h>
#include <stdlib.h>

static struct job open_tardy_job(bool withholds)
{
    strict_gpu_traits traits = {.callback_delay = 0.02, .withholds_callbacks = withholds};
    gpu->set_traits(0, traits);
    traits.cpu = true;
    gpu->set_traits(1, traits);
    d0_options options = options_for("0,1");
    options.kernel_shape = D0_KERNEL_SHAPE_GPU;
    return open_job_with(options);
}

/* They then meet a runtime that is long closed. */
static void let_callbacks_come(void)
{
    gpu->set_traits(STRICT_GPU_ALL, (strict_gpu_traits){0});
    EVENTUALLY(TOTAL(pending_callbacks) == 0);
}

static void count_success(void *count, d0_status status, const char *message)
{
    *(atomic_int *)count += status == D0_OK && !*message;
}

START_TEST(work_and_the_users_callbacks_need_none_of_the_drivers)
{
    struct job job = open_tardy_job(true);
    atomic_int successes = 0;
    d0_event *event;
    d0_array *y = add(job, job.x, 1, &event);
    ASSERT_OK(d0_event_on_done(event, count_success, &successes));
    EVENTUALLY(atomic_load(&successes) == 1);
    ck_assert_int_eq(sum_of(job, y), RAMP_SUM(ELEMENTS) + ELEMENTS);
    close_runtime(job.runtime);
    ck_assert_int_eq(TOTAL(event_callbacks), 0);
    let_callbacks_come();
}
END_TEST

struct borrow {
    int32_t *host;
    d0_array *array;
    atomic_int releases;
};

static void assert_final(const struct borrow *self)
{
    for (int i = 0; i < ELEMENTS; i++)
        ck_assert_int_eq(self->host[i], i + 1);
}

static void count_release(void *borrow)
{
    ((struct borrow *)borrow)->releases++;
}

static void borrow_and_add(struct borrow *self, struct job job, d0_release_fn release)
{
    self->host = ramp_values(ELEMENTS, 0);
    ASSERT_OK(d0_array_borrow(&self->array, job.runtime, D0_I32, D0_SHAPE(ROWS, COLUMNS), D0_SPLIT,
                              self->host, D0_READ_WRITE, release, self));
    ASSERT_OK(d0_launch(job.add, D0_ARGS(d0_in("x", self->array), d0_i32("k", 1),
                                         d0_out("d0_result", self->array))));
}

static void free_borrowed_array(void *borrow, d0_status status, const char *message)
{
    (void)status;
    (void)message;
    d0_array_free(&((struct borrow *)borrow)->array);
    count_release(borrow);
}

enum { BY_CALLBACK, BY_WAITING, BY_CLOSING, BY_WAITING_IN_A_CALLBACK, WAYS_TO_END };

START_TEST(a_borrow_ends)
{
    const int way = _i / 2;
    const bool withholds = _i % 2;
    struct job job = open_tardy_job(withholds);
    struct borrow borrow = {0};
    d0_event *event;
    borrow_and_add(&borrow, job, way == BY_CALLBACK || way == BY_CLOSING ? count_release : NULL);
    if (way == BY_CLOSING) {
        ASSERT_OK(d0_runtime_close(&job.runtime));
        ck_assert_int_eq(borrow.releases, 1);
    } else if (way == BY_WAITING_IN_A_CALLBACK) {
        add(job, job.x, 1, &event);
        ASSERT_OK(d0_event_on_done(event, free_borrowed_array, &borrow));
    } else {
        d0_array_free(&borrow.array);
    }
    EVENTUALLY(way == BY_WAITING || borrow.releases == 1);
    assert_final(&borrow);
    ck_assert(!withholds || COUNTER(1, pending_callbacks) > 0);
    free(borrow.host);
    close_runtime(job.runtime);
    let_callbacks_come();
    ck_assert_int_eq(borrow.releases, way != BY_WAITING);
}
END_TEST

void add_callback_tests(TCase *test_case)
{
    tcase_add_test(test_case, work_and_the_users_callbacks_need_none_of_the_drivers);
    tcase_add_loop_test(test_case, a_borrow_ends, 0, 2 * WAYS_TO_END);
}
