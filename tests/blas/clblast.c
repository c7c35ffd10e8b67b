/* CLBlast's traps, on the simulated GPUs of strict.sh. */
#include "../layer/strict_gpu.h"
#include "blas.h"

#include <clblast_c.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static const strict_gpu *layer(void)
{
    const strict_gpu *found = strict_gpu_find();
    ck_assert_msg(found, "the strict layer is not loaded");
    return found;
}

static strict_gpu_counters counters(void)
{
    return layer()->counters(STRICT_GPU_ALL);
}

static void assert_nothing_is_left(void)
{
    ck_assert_int_eq(counters().violations, 0);
    ck_assert_int_eq(strict_gpu_live_objects(counters()), 0);
}

static d0_array *ones(d0_runtime *runtime, int64_t rows, int64_t columns, d0_placement placement)
{
    uint64_t seed = 0;
    numbers values = random_numbers(D0_F32, D0_SHAPE(rows, columns), &seed);
    fill_numbers(&values, 1);
    d0_array *array = array_of(runtime, &values, placement);
    free_numbers(&values);
    return array;
}

static void assert_all_are(d0_array *array, int64_t value)
{
    uint64_t seed = 0;
    numbers expected = random_numbers(D0_F32, d0_array_shape(array), &seed);
    fill_numbers(&expected, (long double)value);
    assert_near(array, &expected, "a product of ones");
    free_numbers(&expected);
}

static void multiply_ones(d0_runtime *runtime, int64_t m, int64_t n, int64_t k, int times)
{
    d0_array *a = ones(runtime, m, k, D0_SPLIT), *b = ones(runtime, k, n, D0_SHARED);
    d0_array *c = ones(runtime, m, n, D0_SPLIT);
    for (int i = 0; i < times; i++)
        ASSERT_OK(d0_gemm(c, 1, a, b, i > 0, NULL));
    assert_all_are(c, k * times);
    d0_array_free(&a);
    d0_array_free(&b);
    d0_array_free(&c);
}

START_TEST(first_calls_race)
{
    d0_runtime *runtime = open_repeated(4);
    multiply_ones(runtime, 32, 8, 8, 1);
    ck_assert_int_eq(counters().source_builds, 1);
    close_runtime(runtime);
}
END_TEST

/* PoCL before 7 aborts if a grid wider than any before starts while a narrower one runs. */
START_TEST(grids_of_different_widths_run_at_once)
{
    d0_runtime *runtime = open_repeated(3);
    for (int rows = 32; rows <= 160; rows += 32) {
        ASSERT_OK(d0_runtime_set_weights(runtime, (double[]){1, 1, rows}, 3));
        multiply_ones(runtime, rows + 2, 1, 2048, 1);
    }
    close_runtime(runtime);
}
END_TEST

static void *open_and_close(void *is_done)
{
    for (int i = 0; i < 4; i++) {
        d0_runtime *runtime = open_repeated(1);
        multiply_ones(runtime, 40, 8, 8, 1);
        close_runtime(runtime);
    }
    *(atomic_bool *)is_done = true;
    return NULL;
}

START_TEST(a_runtime_may_close_while_another_multiplies)
{
    d0_runtime *runtime = open_repeated(2);
    atomic_bool is_done = false;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, open_and_close, &is_done), 0);
    while (!is_done)
        multiply_ones(runtime, 8, 8, 8, 4);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    ck_assert_int_eq(counters().live_contexts, 2);
    multiply_ones(runtime, 8, 8, 8, 1);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_runtime_may_mix_the_shapes)
{
    layer()->set_traits(1, (strict_gpu_traits){.cpu = true});
    d0_runtime *runtime = open_devices("0,1", D0_KERNEL_SHAPE_DEFAULT);
    ASSERT_OK(d0_runtime_set_weights(runtime, (double[]){1, 100}, 2));
    d0_device_info info = D0_INIT(d0_device_info);
    for (int device = 0; device < 2; device++) {
        ASSERT_OK(d0_runtime_describe(&info, runtime, device));
        ck_assert_int_eq(info.kernel_shape, device ? D0_KERNEL_SHAPE_CPU : D0_KERNEL_SHAPE_GPU);
    }
    /* So long that the CPU needs the workspace. */
    d0_array *a = ones(runtime, 40000, 10, D0_SPLIT), *c = ones(runtime, 10, 10, D0_SHARED);
    const d0_blas_options options = blas_options(D0_TRANSPOSE_A, 0);
    ck_assert_int_eq(devices_with_rows(a), 2);
    ASSERT_OK(d0_gemm(c, 1, a, a, 0, &options));
    assert_all_are(c, 40000);
    close_runtime(runtime);
    layer()->set_traits(1, (strict_gpu_traits){0});
}
END_TEST

START_TEST(a_very_long_product_is_cut)
{
    enum { LONGEST = 1 << 18 };
    d0_runtime *runtime = open_repeated(1);
    d0_array *a = ones(runtime, 1, LONGEST + 1, D0_SPLIT), *c = ones(runtime, 1, 1, D0_SPLIT);
    const d0_blas_options options = blas_options(D0_TRANSPOSE_B, 0);
    const int64_t before = counters().kernels;
    ASSERT_OK(d0_gemm(c, 1, a, a, 3, &options));
    assert_all_are(c, LONGEST + 4);
    ck_assert_int_eq(counters().kernels - before, 2);
    close_runtime(runtime);
}
END_TEST

START_TEST(failures_are_named)
{
    d0_runtime *runtime = open_repeated(1);
    d0_array *a = ones(runtime, 8, 8, D0_SPLIT);
    layer()->fail_call(0, "clEnqueueNDRangeKernel", 1, CL_MEM_OBJECT_ALLOCATION_FAILURE);
    ASSERT_OK(d0_gemm(ones(runtime, 8, 8, D0_SPLIT), 1, a, a, 0, NULL));
    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_MEMORY, "CLBlast", "device 0",
                 "CL_MEM_OBJECT_ALLOCATION_FAILURE");
    multiply_ones(runtime, 8, 8, 8, 1);
    close_runtime(runtime);
}
END_TEST

/* ---- The path for large matrices, with small ones ---- */

static void override(const char *kernel, size_t count, const char **names, const size_t *values)
{
    d0_runtime *runtime = open_repeated(1);
    cl_command_queue queue = NULL;
    cl_device_id device = NULL;
    ASSERT_OK(d0_runtime_queue(&queue, runtime, 0));
    clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void *)&device, NULL);
    ck_assert(
        !CLBlastOverrideParameters(device, kernel, CLBlastPrecisionSingle, count, names, values));
    ck_assert(
        !CLBlastOverrideParameters(device, kernel, CLBlastPrecisionDouble, count, names, values));
    close_runtime(runtime);
}

static void set_least_large_side(size_t side)
{
    override("GemmRoutine", 1, (const char *[]){"XGEMM_MIN_INDIRECT_SIZE"}, &side);
}

/* With GEMMK = 1, which CLBlast before 1.6.3 gets wrong unless the two sides are equal. */
static void set_tile(size_t m, size_t n)
{
    const char *names[] = {"GEMMK", "KREG", "KWG", "KWI", "MDIMA", "MDIMC", "MWG", "NDIMB",
                           "NDIMC", "NWG",  "SA",  "SB",  "STRM",  "STRN",  "VWM", "VWN"};
    const size_t values[] = {1, 2, 1, 1, 4, 4, m, 4, 4, n, 0, 0, 0, 0, 1, 1};
    override("Xgemm", COUNT_OF(names), names, values);
}

static void begin_large(void)
{
    set_least_large_side(1);
    set_tile(32, 16);
}

static void end_large(void)
{
    set_least_large_side(896); /* CLBlast's own for a device that it does not know */
}

/* The small matrices' path has one kernel. This has one for each copy as well. */
START_TEST(large_matrices_are_copied_into_the_workspace)
{
    d0_runtime *runtime = open_repeated(1);
    d0_array *a = ones(runtime, 9, 9, D0_SPLIT), *c = ones(runtime, 9, 9, D0_SPLIT);
    ASSERT_OK(d0_gemm(c, 1, a, a, 0, NULL));
    assert_all_are(c, 9);
    const strict_gpu_counters before = counters();
    ASSERT_OK(d0_gemm(c, 1, a, a, 1, NULL));
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    ck_assert_int_eq(counters().kernels - before.kernels, 5);
    ck_assert_int_eq(counters().buffers_created, before.buffers_created);
    assert_all_are(c, 18);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_sound_tuning_is_kept)
{
    enum { SIDE = 32 };
    set_tile(16, 16);
    d0_runtime *runtime = open_repeated(1);
    const d0_product p = {sizeof p, D0_F32, 0, SIDE, SIDE, .k = SIDE};
    d0_arg workspace;
    cl_command_queue queue = NULL;
    size_t bytes = 1;
    ASSERT_OK(d0_gemm_workspace(&workspace, runtime, &p));
    ASSERT_OK(d0_runtime_queue(&queue, runtime, 0));
    ck_assert(!CLBlastSGemmTempBufferSize(CLBlastLayoutRowMajor, CLBlastTransposeNo,
                                          CLBlastTransposeNo, SIDE, SIDE, SIDE, 0, SIDE, 0, SIDE, 0,
                                          SIDE, &queue, &bytes));
    ck_assert_uint_eq(bytes, 0);
    close_runtime(runtime);
}
END_TEST

void add_clblast_tests(Suite *suite)
{
    TCase *small = add_case(suite, "clblast", NULL);
    tcase_add_checked_fixture(small, NULL, assert_nothing_is_left);
    tcase_add_test(small, first_calls_race);
    tcase_add_test(small, grids_of_different_widths_run_at_once);
    tcase_add_test(small, a_runtime_may_close_while_another_multiplies);
    tcase_add_test(small, a_runtime_may_mix_the_shapes);
    tcase_add_test(small, failures_are_named);
    tcase_add_test(add_case(suite, "long product", "slow"), a_very_long_product_is_cut);
}

void add_large_matrix_tests(Suite *suite)
{
    TCase *large = add_case(suite, "large matrices", NULL);
    tcase_add_checked_fixture(large, begin_large, end_large);
    tcase_add_checked_fixture(large, NULL, assert_nothing_is_left);
    tcase_add_test(large, large_matrices_are_copied_into_the_workspace);
    tcase_add_test(large, a_sound_tuning_is_kept);
    add_products_to(large);
    add_pieces_to(large);
}
