/* Large copies, which pass through pinned memory. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

/* LONG_BYTES goes round the ring more than once. */
enum { KIB = 1 << 10, MIB = 1 << 20, LONG_BYTES = 7 * MIB + 13, MOST_PINNED_BYTES = 32 * MIB };

static uint8_t *random_bytes(int64_t count, uint64_t seed)
{
    uint8_t *bytes = allocate(count, 1);
    for (int64_t i = 0; i < count; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        bytes[i] = (uint8_t)(seed >> 56);
    }
    return bytes;
}

/* The rows start at odd places, both in their buffer and on the host. */
static d0_status try_round_trip(struct job job, int64_t bytes)
{
    enum { MARGIN = 3, UNTOUCHED = 0x5A };
    static uint64_t seed;
    uint8_t *sent = random_bytes(1 + bytes, ++seed);
    uint8_t *received = allocate(bytes + 2, 1);
    memset(received, UNTOUCHED, (size_t)bytes + 2);
    d0_array *array = split_array(job.runtime, D0_U8, D0_SHAPE(bytes + 2 * MARGIN), NULL);
    d0_status status = d0_array_write_rows(array, MARGIN, bytes, sent + 1, (size_t)bytes);
    if (status == D0_OK)
        status = d0_array_read_rows(array, MARGIN, bytes, received + 1, (size_t)bytes);
    if (status == D0_OK)
        ck_assert_int_eq(memcmp(received + 1, sent + 1, (size_t)bytes), 0);
    ck_assert(received[0] == UNTOUCHED && received[1 + bytes] == UNTOUCHED);
    d0_array_free(&array);
    free(received);
    free(sent);
    return status;
}

START_TEST(large_copies_of_any_size_are_pinned)
{
    static const int64_t sizes[] = {512 * KIB,   MIB - 1,    MIB + 1,        4 * MIB,
                                    4 * MIB + 1, LONG_BYTES, 37 * MIB + 4099};
    struct job job = open_job("0");
    ASSERT_OK(try_round_trip(job, 100 * KIB));
    ck_assert_int_eq(TOTAL(live_pinned_bytes), 0);
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        start_counting(job);
        ASSERT_OK(try_round_trip(job, sizes[i]));
        ck_assert_int_eq(TOTAL(bytes_to_device), sizes[i]);
        ck_assert_int_eq(TOTAL(bytes_from_device), sizes[i]);
        ck_assert_int_eq(TOTAL(pinned_bytes_moved), 2 * sizes[i]);
    }
    ck_assert_int_le(TOTAL(live_pinned_bytes), MOST_PINNED_BYTES);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(pinning_can_be_switched_off)
{
    d0_options options = options_for("0");
    options.flags |= _i == 0 ? D0_NO_PINNED_MEMORY : 0;
    setenv("DIM0_NO_PINNED_MEMORY", _i == 0 ? "0" : "1", 1);
    struct job job = open_job_with(options);
    unsetenv("DIM0_NO_PINNED_MEMORY");
    ASSERT_OK(try_round_trip(job, MIB));
    ck_assert_int_eq(TOTAL(live_pinned_bytes), 0);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(a_cpu_pins_nothing)
{
    gpu->set_traits(0, (strict_gpu_traits){.cpu = true});
    struct job job = open_job("0");
    ASSERT_OK(try_round_trip(job, LONG_BYTES));
    ck_assert_int_eq(TOTAL(live_pinned_bytes), 0);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(small_devices_stream_through_pinned_memory)
{
    enum { TALL = 300001 };
    gpu->set_traits(STRICT_GPU_ALL,
                    (strict_gpu_traits){.memory = 16 * MIB, .max_buffer = 3 * MIB + 1001});
    struct job job = open_job(_i ? "0,1" : "0");
    d0_array *x = make_ramp(job.runtime, TALL, COLUMNS);
    start_counting(job);
    d0_array *y = add(job, add(job, x, 1, NULL), 2, NULL);
    ASSERT_OK(d0_array_wait(y, D0_FOREVER));
    ck_assert_int_gt(TOTAL(pinned_bytes_moved), d0_array_bytes(x));
    assert_ramp(y, 3);
    close_runtime(job.runtime);
}
END_TEST

/* Each write is queued while the one before has yet to leave the ring. */
START_TEST(queued_copies_do_not_overwrite_each_other)
{
    enum { PARTS = 4, PART_BYTES = 600 * KIB };
    struct job job = open_job("0");
    uint8_t *sent = random_bytes(PARTS * PART_BYTES, 1);
    d0_array *array = split_array(job.runtime, D0_U8, D0_SHAPE(PARTS * PART_BYTES), NULL);
    ASSERT_OK(d0_array_fill(array, &(uint8_t){0}));
    ASSERT_OK(try_round_trip(job, MIB));
    start_counting(job);
    gpu->hold(0);
    for (int i = 0; i < PARTS; i++)
        ASSERT_OK(d0_array_write_rows(array, i * PART_BYTES, PART_BYTES, sent + i * PART_BYTES,
                                      PART_BYTES));
    EVENTUALLY(TOTAL(empty_flushes) > 0);
    gpu->resume(0);
    ASSERT_HOLDS(array, sent);
    close_runtime(job.runtime);
    free(sent);
}
END_TEST

START_TEST(without_pinned_memory_copies_are_plain)
{
    struct job job = open_job("0");
    uint8_t *sent = random_bytes(LONG_BYTES, 1);
    d0_array *array = split_array(job.runtime, D0_U8, D0_SHAPE(LONG_BYTES), NULL);
    ASSERT_OK(d0_array_fill(array, &(uint8_t){0}));
    start_counting(job);
    gpu->fail_call(0, _i ? "clEnqueueMapBuffer" : "clCreateBuffer", 1, CL_OUT_OF_HOST_MEMORY);
    ASSERT_OK(d0_array_write(array, sent, LONG_BYTES));
    ASSERT_HOLDS(array, sent);
    ck_assert_int_eq(TOTAL(faults), 1);
    ck_assert_int_eq(TOTAL(live_pinned_bytes), 0);
    close_runtime(job.runtime);
    ck_assert_str_eq(warnings(), "");
    free(sent);
}
END_TEST

/* Mapping, each chunk of either way, and unmapping. */
START_TEST(any_command_of_a_copy_may_fail)
{
    int losses = 0;
    for (int nth = 1; nth == 1 || TOTAL(faults) > 0; nth++) {
        struct job job = open_job("0");
        start_counting(job);
        gpu->fail_command(0, nth, CL_OUT_OF_RESOURCES);
        const d0_status status = try_round_trip(job, LONG_BYTES);
        if (TOTAL(faults) > 0) {
            ASSERT_FAILS(status, D0_ERR_DEVICE_LOST, "CL_OUT_OF_RESOURCES");
            losses++;
        } else {
            ASSERT_OK(status);
        }
        d0_runtime_close(&job.runtime);
        assert_nothing_left();
    }
    ck_assert_int_gt(losses, 8);
}
END_TEST

START_TEST(nothing_is_enqueued_behind_a_loss_that_pinning_finds)
{
    enum { UNPINNED_BYTES = 100000, PART_BYTES = 600 * KIB };
    struct job job = open_job("0");
    uint8_t *sent = random_bytes(PART_BYTES, 1);
    start_counting(job);
    gpu->hold(0);
    gpu->fail_command(0, 1, CL_OUT_OF_RESOURCES);
    split_array(job.runtime, D0_U8, D0_SHAPE(UNPINNED_BYTES), sent);
    d0_array *second = split_array(job.runtime, D0_U8, D0_SHAPE(PART_BYTES), sent);
    const int64_t flushes = TOTAL(empty_flushes);
    EVENTUALLY(TOTAL(empty_flushes) > flushes + 2);
    gpu->resume(0);
    ASSERT_FAILS(d0_array_wait(second, D0_FOREVER), D0_ERR_DEVICE_LOST, "CL_OUT_OF_RESOURCES");
    ck_assert_int_eq(TOTAL(commands), 1);
    d0_runtime_close(&job.runtime);
    free(sent);
}
END_TEST

START_TEST(a_refused_chunk_fails_its_copy_only)
{
    const char *function = _i ? "clEnqueueReadBuffer" : "clEnqueueWriteBuffer";
    struct job job = open_job("0");
    gpu->fail_call(0, function, 6, CL_OUT_OF_RESOURCES);
    ASSERT_FAILS(try_round_trip(job, LONG_BYTES), D0_ERR_DRIVER, function);
    ASSERT_OK(try_round_trip(job, LONG_BYTES));
    d0_runtime_close(&job.runtime);
}
END_TEST

void add_pinned_tests(TCase *test_case)
{
    tcase_add_test(test_case, large_copies_of_any_size_are_pinned);
    tcase_add_loop_test(test_case, pinning_can_be_switched_off, 0, 2);
    tcase_add_test(test_case, a_cpu_pins_nothing);
    tcase_add_loop_test(test_case, small_devices_stream_through_pinned_memory, 0, 2);
    tcase_add_test(test_case, queued_copies_do_not_overwrite_each_other);
    tcase_add_loop_test(test_case, without_pinned_memory_copies_are_plain, 0, 2);
    tcase_add_test(test_case, any_command_of_a_copy_may_fail);
    tcase_add_test(test_case, nothing_is_enqueued_behind_a_loss_that_pinning_finds);
    tcase_add_loop_test(test_case, a_refused_chunk_fails_its_copy_only, 0, 2);
}
