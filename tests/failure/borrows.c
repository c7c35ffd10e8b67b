/* Borrowed memory and a lost device. */
#include "driver.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static d0_array *borrow(struct job job, int32_t *values, d0_access access)
{
    d0_array *array;
    ASSERT_OK(d0_array_borrow(&array, job.runtime, D0_I32, D0_SHAPE(ROWS, COLUMNS), D0_SPLIT,
                              values, access, NULL, NULL));
    return array;
}

/* The second borrow is a copy of the memory as it was. */
START_TEST(memory_that_another_borrow_may_have_changed_is_no_clean_backing)
{
    const bool is_written = _i;
    struct job job = open_job("0,1");
    int32_t *values = ramp_values(ELEMENTS, 0);
    d0_array *first = borrow(job, values, is_written ? D0_READ_WRITE : D0_READ);
    d0_array *second = borrow(job, values, D0_READ);
    if (is_written)
        ASSERT_OK(d0_array_fill(first, &(int32_t){7}));
    d0_array_free(&first);
    lose_device(job, 1);
    d0_array *y = add(job, second, 1, NULL);
    if (is_written)
        ASSERT_LOST(d0_array_wait(y, D0_FOREVER));
    else
        assert_ramp(y, 1);
    d0_runtime_close(&job.runtime);
    free(values);
}
END_TEST

START_TEST(final_values_that_were_lost_are_reported)
{
    struct job job = open_job("0,1");
    int32_t *values = ramp_values(ELEMENTS, 0);
    d0_array *x = borrow(job, values, D0_READ_WRITE);
    ASSERT_OK(d0_array_fill(x, &(int32_t){7}));
    lose_device(job, 1);
    d0_array_free(&x);
    ck_assert_int_eq(values[0], 7);
    ASSERT_LOST(d0_runtime_close(&job.runtime));
    free(values);
}
END_TEST

START_TEST(a_driver_that_never_gives_the_memory_back_hangs_nothing)
{
    gpu->set_traits(1, (strict_gpu_traits){.cpu = true});
    struct job job = open_job("0,1");
    int32_t *values = ramp_values(ELEMENTS, 0);
    keep_next_host_buffer();
    d0_array *x = borrow(job, values, D0_READ);
    lose_device(job, 1);
    d0_array_free(&x);
    close_runtime(job.runtime);
    ck_assert_msg(strstr(warnings(), "not given back"), "the warnings are: %s", warnings());
    drop_kept_buffer();
    free(values);
}
END_TEST

START_TEST(commands_that_never_end_on_a_lost_device_hang_nothing)
{
    struct job job = open_job("0,1");
    int32_t *values = ramp_values(ELEMENTS, 0);
    d0_array *x = borrow(job, values, D0_READ_WRITE);
    assert_ramp(add(job, x, 1, NULL), 1);
    start_counting(job);
    gpu->hold(1);
    ASSERT_OK(d0_array_fill(x, &(int32_t){7}));
    EVENTUALLY(COUNTER(1, commands) > 0);
    refuse_enqueues(1, CL_INVALID_COMMAND_QUEUE);
    (void)add(job, job.x, 1, NULL);
    d0_array_free(&x);
    ASSERT_FAILS(d0_runtime_close(&job.runtime), D0_ERR_DEVICE_LOST, "CL_INVALID_COMMAND_QUEUE");
    ck_assert_int_gt(COUNTER(1, unfinished_commands), 0);
    gpu->resume(1);
    EVENTUALLY(TOTAL(unfinished_commands) == 0 && TOTAL(live_bytes) == 0);
    free(values);
}
END_TEST

static void note_release(void *is_released)
{
    *(atomic_bool *)is_released = true;
}

START_TEST(memory_that_a_late_transfer_may_write_is_not_given_back)
{
    static atomic_bool is_released;
    struct job job = open_job("0,1");
    int32_t *values = ramp_values(ELEMENTS, 0);
    d0_array *x;
    is_released = false;
    ASSERT_OK(d0_array_borrow(&x, job.runtime, D0_I32, D0_SHAPE(ROWS, COLUMNS), D0_SPLIT, values,
                              D0_READ_WRITE, note_release, &is_released));
    assert_ramp(add(job, x, 1, NULL), 1);
    ASSERT_OK(d0_array_fill(x, &(int32_t){7}));
    start_counting(job);
    gpu->hold(1);
    d0_array_free(&x);
    EVENTUALLY(COUNTER(1, commands) > 0);
    refuse_enqueues(1, CL_INVALID_COMMAND_QUEUE);
    (void)add(job, job.x, 1, NULL);
    ASSERT_FAILS(d0_runtime_wait(job.runtime, D0_FOREVER), D0_ERR_DEVICE_LOST, "device 1");
    ck_assert(!is_released);
    ck_assert_msg(strstr(warnings(), "not ended a transfer"), "the warnings are: %s", warnings());
    gpu->resume(1);
    EVENTUALLY(TOTAL(unfinished_commands) == 0);
    d0_runtime_close(&job.runtime);
    ck_assert(is_released);
    free(values);
}
END_TEST

void add_borrow_tests(TCase *test_case)
{
    tcase_add_loop_test(test_case, memory_that_another_borrow_may_have_changed_is_no_clean_backing,
                        0, 2);
    tcase_add_test(test_case, final_values_that_were_lost_are_reported);
    tcase_add_test(test_case, a_driver_that_never_gives_the_memory_back_hangs_nothing);
    tcase_add_test(test_case, memory_that_a_late_transfer_may_write_is_not_given_back);
    tcase_add_test(test_case, commands_that_never_end_on_a_lost_device_hang_nothing);
}
