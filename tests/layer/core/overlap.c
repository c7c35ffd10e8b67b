/* Transfers beside other work, on a driver that blocks those of unpinned memory. */
#include "job.h"
#include "shelf.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { KIB = 1 << 10, MIB = 1 << 20, ROW_BYTES = COLUMNS * sizeof(int32_t) };

/* Too large to go with the kernels, and too small to be worth pinning. */
enum { UNPINNED_ROWS = 200 * KIB / ROW_BYTES };

static struct job open_blocking_job(const char *devices, uint64_t memory)
{
    gpu->set_traits(STRICT_GPU_ALL, (strict_gpu_traits){.memory = memory, .blocks_unpinned = true});
    return open_job(devices);
}

static void assert_kernels_pass_the_transfer(struct job job)
{
    EVENTUALLY(COUNTER(0, blocked_transfers) == 1);
    d0_array *y = add(job, job.x, 1, NULL);
    ASSERT_OK(d0_array_wait(y, D0_FOREVER));
    ck_assert(COUNTER(0, kernels_run) > 0 && COUNTER(1, kernels_run) > 0);

    int32_t row[COLUMNS];
    ASSERT_OK(d0_array_read_rows(y, ROWS - 1, 1, row, sizeof row));
    ck_assert_int_eq(row[0], (ROWS - 1) * COLUMNS + 1);
    ck_assert_int_eq(COUNTER(0, bytes_to_device) + COUNTER(0, bytes_from_device), 0);
}

START_TEST(a_blocked_upload_stalls_neither_kernels_nor_another_device)
{
    struct job job = open_blocking_job("0,1", 0);
    start_counting(job);
    gpu->hold_transfers(0);
    d0_array *sent = make_ramp(job.runtime, 2 * UNPINNED_ROWS, COLUMNS);
    EVENTUALLY(COUNTER(1, bytes_to_device) == rows_held(sent, 1) * ROW_BYTES);
    assert_kernels_pass_the_transfer(job);
    gpu->resume(0);
    assert_ramp(sent, 0);
    close_runtime(job.runtime);
}
END_TEST

static void *read_ramp_from_1(void *array)
{
    assert_ramp(array, 1);
    return NULL;
}

START_TEST(a_blocked_download_stalls_neither_kernels_nor_another_device)
{
    struct job job = open_blocking_job("0,1", 0);
    d0_array *wanted = add(job, make_ramp(job.runtime, 2 * UNPINNED_ROWS, COLUMNS), 1, NULL);
    const int64_t second_share = rows_held(wanted, 1) * ROW_BYTES;
    pthread_t reader;
    start_counting(job);
    gpu->hold_transfers(0);
    ck_assert_int_eq(pthread_create(&reader, NULL, read_ramp_from_1, wanted), 0);
    EVENTUALLY(COUNTER(1, bytes_from_device) == second_share);
    assert_kernels_pass_the_transfer(job);
    gpu->resume(0);
    pthread_join(reader, NULL);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(large_transfers_do_not_block)
{
    struct job job = open_blocking_job("0,1", 0);
    start_counting(job);
    assert_ramp(add(job, make_ramp(job.runtime, 2 * MIB / ROW_BYTES, COLUMNS), 1, NULL), 1);
    ck_assert_int_eq(TOTAL(pinned_bytes_moved), 2 * 2 * MIB);
    ck_assert_int_eq(TOTAL(blocked_transfers), 0);
    close_runtime(job.runtime);
}
END_TEST

static d0_status give_ramp(void *first_window_rows, int64_t first_row, int64_t rows, void *data)
{
    if (first_row == 0)
        *(_Atomic int64_t *)first_window_rows = rows;
    for (int64_t i = 0; i < rows * COLUMNS; i++)
        ((int32_t *)data)[i] = (int32_t)(first_row * COLUMNS + i);
    return D0_OK;
}

/* The windows of the larger device are pinned, and those of the smaller are not. */
START_TEST(a_streamed_map_overlaps_its_transfers_with_its_kernels)
{
    const int64_t memory = _i ? 16 * MIB : 4 * MIB;
    const int64_t bytes = memory / 4;
    const d0_shape shape = D0_SHAPE(bytes / ROW_BYTES, COLUMNS);
    struct job job = open_blocking_job("0", (uint64_t)memory);
    _Atomic int64_t window_rows = 0;
    const d0_backing source = {sizeof source, give_ramp, .context = (void *)&window_rows,
                               .flags = D0_STREAM_ONLY};
    int32_t *results = allocate(shape_elements(shape), sizeof *results);
    shelf sink = shelf_of(results, D0_I32, shape);
    d0_array *x = backed_array(job.runtime, D0_I32, shape, source);
    d0_array *y = backed_array(job.runtime, D0_I32, shape, backing_of(&sink, D0_STREAM_ONLY));
    start_counting(job);

    /* The second window arrives while the first one's kernel is unfinished. */
    gpu->hold_kernels(0);
    ASSERT_OK(d0_launch(job.add, D0_ARGS(d0_in("x", x), d0_i32("k", 1), d0_out("d0_result", y))));
    EVENTUALLY(window_rows > 0 && TOTAL(bytes_to_device) >= 2 * window_rows * ROW_BYTES);
    EVENTUALLY(TOTAL(kernels_flushed) > 0);
    ck_assert_int_eq(TOTAL(kernels_run), 0);

    /* Its kernel runs while the first one's results have yet to leave. */
    gpu->hold_transfers(0);
    EVENTUALLY(TOTAL(kernels_run) >= 2);
    ck_assert_int_eq(TOTAL(bytes_from_device), 0);

    gpu->resume(0);
    ASSERT_OK(d0_runtime_wait(job.runtime, D0_FOREVER));
    ck_assert_int_eq(TOTAL(pinned_bytes_moved), _i ? 2 * bytes : 0);
    assert_ramp(y, 1);
    close_runtime(job.runtime);
    free(results);
}
END_TEST

void add_overlap_tests(TCase *test_case)
{
    tcase_add_test(test_case, a_blocked_upload_stalls_neither_kernels_nor_another_device);
    tcase_add_test(test_case, a_blocked_download_stalls_neither_kernels_nor_another_device);
    tcase_add_test(test_case, large_transfers_do_not_block);
    tcase_add_loop_test(test_case, a_streamed_map_overlaps_its_transfers_with_its_kernels, 0, 2);
}
