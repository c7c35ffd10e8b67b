/* Existing kernels. They share one source, so that it is compiled once a device. */
#include "core.h"
#include "world.h"

#include <stdlib.h>

static const char source[] =
    "kernel void shift(global int *y, global const int *x, int n, long first, int amount) {\n"
    "    int i = get_global_id(0);\n"
    "    if (i < n) y[i] = x[i] + amount * SCALE + (first + i);\n"
    "}\n"
    "kernel __attribute__((reqd_work_group_size(4, 1, 1)))\n"
    "void reverse(global int *x, local int *turned) {\n"
    "    turned[3 - get_local_id(0)] = x[get_global_id(0)];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    x[get_global_id(0)] = turned[get_local_id(0)];\n"
    "}\n"
    "kernel void weigh(global const int *x, constant int *w, global int *y, uint step) {\n"
    "    size_t column = get_global_id(0), at = get_global_id(1) * get_global_size(0) + column;\n"
    "    y[at] = x[at] * w[column] + step;\n"
    "}\n"
    "typedef long wide;\n"
    "kernel void odd(int2 pair, wide times, global int4 *y) {\n"
    "    y[get_global_id(0)] += (int4)(pair, pair) * (int)times;\n"
    "}\n"
    "kernel void two(global int *p, global int *q) { p[get_global_id(0)] = 0; q[get_global_id(0)] "
    "= 1; }\n"
    "kernel void greedy(global int *y) {\n"
    "    local int all[1 << 24];\n"
    "    all[*y] = 1;\n"
    "    *y = all[y[1]];\n"
    "}\n";

enum { WIDTH = 3, SCALE = 100 };

static d0_kernel *raw(d0_runtime *runtime, const char *name)
{
    d0_kernel *kernel = NULL;
    ASSERT_OK(d0_kernel_raw(&kernel, runtime, source, name, "-DSCALE=100"));
    return kernel;
}

static d0_status try_shift(d0_kernel *kernel, d0_array *y, d0_array *x, int32_t amount)
{
    return d0_launch(kernel,
                     D0_ARGS(d0_out("y", y), d0_in("x", x), d0_piece_rows(D0_I32, WIDTH),
                             d0_piece_first_row(D0_I64, WIDTH), d0_i32("amount", amount),
                             d0_work_items(D0_SHAPE(WIDTH), 0), d0_work_group(D0_SHAPE(8))));
}

static d0_array *rows_of(d0_array *array, int64_t first, int64_t rows)
{
    d0_array *view = NULL;
    ASSERT_OK(d0_array_view_rows(&view, array, first, rows));
    return view;
}

static void check_placeholders(d0_runtime *runtime)
{
    d0_kernel *shift = raw(runtime, "shift");
    static const int64_t sizes[] = {0, 1, 7, 301};
    for (int size = 0; size < COUNT_OF(sizes); size++) {
        const d0_shape shape = D0_SHAPE(sizes[size], WIDTH);
        d0_array *x = counting_array(runtime, shape, 5);
        d0_array *y = split_array(runtime, D0_I32, shape, NULL);
        int32_t *expected = allocate(shape_elements(shape), sizeof *expected);
        for (int32_t i = 0; i < shape_elements(shape); i++)
            expected[i] = (5 + i) + 2 * SCALE + i;
        ASSERT_OK(try_shift(shift, y, x, 2));
        ASSERT_HOLDS(y, expected);
        free(expected);
    }
}

START_TEST(each_piece_gets_its_rows_and_placeholders)
{
    d0_runtime *runtime = _i == 3 ? open_limited(2, 4096) : open_repeated(_i);
    check_placeholders(runtime);
    close_runtime(runtime);
}
END_TEST

static void check_placeholders_on_a_rank(member *self)
{
    check_placeholders(self->runtime);
}

START_TEST(the_first_row_counts_over_all_ranks)
{
    run_ranks((const char *const[]){"0", "0,0", NULL}, check_placeholders_on_a_rank, NULL);
}
END_TEST

/* Row 128 is aligned for a sub-buffer on any device, and row 1 on none. */
START_TEST(a_view_starts_at_the_pointer)
{
    enum { ROWS = 400, VIEWED = 100 };
    static const int64_t cases[][2] = {{128, 0}, {1, 0}, {1, 1}, {128, 128}, {256, 128}, {0, 1}};
    d0_runtime *runtime = open_repeated(_i);
    d0_kernel *shift = raw(runtime, "shift");
    for (int c = 0; c < COUNT_OF(cases); c++) {
        const int64_t to = cases[c][0], from = cases[c][1];
        d0_array *all = counting_array(runtime, D0_SHAPE(ROWS, WIDTH), 0);
        int32_t *expected = count_from(0, (int64_t)ROWS * WIDTH);
        for (int32_t i = 0; i < VIEWED * WIDTH; i++)
            expected[to * WIDTH + i] = (int32_t)from * WIDTH + i + SCALE + i;
        ASSERT_OK(try_shift(shift, rows_of(all, to, VIEWED), rows_of(all, from, VIEWED), 1));
        ASSERT_HOLDS(all, expected);
        free(expected);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(a_kernel_without_bounds_gets_whole_groups)
{
    d0_runtime *runtime = open_repeated(2);
    d0_kernel *reverse = raw(runtime, "reverse");
    d0_array *x = counting_array(runtime, D0_SHAPE(12), 0);
    ASSERT_OK(d0_launch(reverse, D0_ARGS(d0_inout("x", x), d0_local(4 * sizeof(int32_t)))));
    ASSERT_VALUES(x, int32_t, 3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8);
    ASSERT_FAILS(d0_launch(reverse, D0_ARGS(d0_inout("x", rows_of(x, 0, 10)), d0_local(16))),
                 D0_ERR_SHAPE, "do not divide", "10 work-items");
    ASSERT_FAILS(
        d0_launch(reverse, D0_ARGS(d0_inout("x", x), d0_local(16), d0_work_group(D0_SHAPE(2)))),
        D0_ERR_ARGUMENT, "requires", "(4, 1, 1)");
    ASSERT_FAILS(d0_launch(reverse, D0_ARGS(d0_inout("x", x), d0_local((size_t)1 << 40))),
                 D0_ERR_UNSUPPORTED, "local memory");
    close_runtime(runtime);
}
END_TEST

START_TEST(rows_feed_a_reduction_in_a_loop)
{
    enum { ROWS = 9, STEPS = 5 };
    d0_runtime *runtime = open_repeated(_i);
    d0_kernel *weigh = raw(runtime, "weigh");
    d0_array *x = counting_array(runtime, D0_SHAPE(ROWS, WIDTH), 0);
    d0_array *w = shared_counting_array(runtime, D0_SHAPE(WIDTH), 1);
    d0_array *sums = shared_array(runtime, D0_I64, D0_SHAPE(WIDTH), NULL);
    d0_loop *loop = NULL;
    ASSERT_OK(d0_loop_begin(&loop, runtime));
    ASSERT_OK(d0_launch(weigh, D0_ARGS(d0_in("x", x), d0_shared("w", w),
                                       d0_reduced("y", D0_I32, D0_SUM, D0_AXIS_0, sums),
                                       d0_step_number(D0_U32), d0_seed(0, 0, 10),
                                       d0_work_items(D0_SHAPE(WIDTH, 1), 1))));
    ASSERT_OK(d0_loop_end(loop));
    d0_kernel_free(&weigh);
    ASSERT_OK(d0_loop_run(loop, STEPS, NULL, NULL));
    int64_t expected[WIDTH] = {0};
    for (int i = 0; i < ROWS * WIDTH; i++)
        expected[i % WIDTH] += i * (i % WIDTH + 1) + 10 + STEPS - 1;
    ASSERT_HOLDS(sums, expected);
    close_runtime(runtime);
}
END_TEST

START_TEST(vectors_and_typedefs_are_passed_and_checked)
{
    _Alignas(64) int32_t memory[9] = {0};
    const int32_t pair[] = {1, 2};
    d0_runtime *runtime = open_repeated(1);
    d0_kernel *odd = raw(runtime, "odd");
    d0_array *y = NULL;
    ASSERT_OK(d0_array_borrow(&y, runtime, D0_I32, D0_SHAPE(2, 4), D0_SPLIT, memory + 1,
                              D0_READ_WRITE, NULL, NULL));
    ASSERT_OK(
        d0_launch(odd, D0_ARGS(d0_bytes(pair, sizeof pair), d0_i64("times", 3), d0_inout("y", y))));
    ASSERT_VALUES(y, int32_t, 3, 6, 3, 6, 3, 6, 3, 6);
    ASSERT_FAILS(d0_launch(odd, D0_ARGS(d0_bytes(pair, 4), d0_i64("times", 3), d0_inout("y", y))),
                 D0_ERR_ARGUMENT, "int2", "8 bytes, not 4");
    ASSERT_FAILS(d0_launch(odd, D0_ARGS(d0_i64("pair", 0), d0_i64("times", 3), d0_inout("y", y))),
                 D0_ERR_ARGUMENT, "int2", "int64");
    ASSERT_FAILS(d0_launch(odd, D0_ARGS(d0_bytes(pair, 8), d0_i32("times", 3), d0_inout("y", y))),
                 D0_ERR_ARGUMENT, "'times'", "int32");
    ASSERT_FAILS(d0_launch(raw(runtime, "greedy"), D0_ARGS(d0_inout("y", y))), D0_ERR_UNSUPPORTED,
                 "local memory");
    close_runtime(runtime);
}
END_TEST

START_TEST(its_reductions_are_part_of_the_launch)
{
    d0_runtime *runtime = open_repeated(2);
    d0_kernel *two = raw(runtime, "two");
    d0_array *flag = shared_array(runtime, D0_I64, D0_SCALAR, &(int64_t){1});
    d0_array *count = shared_array(runtime, D0_I64, D0_SCALAR, NULL);
    d0_array *p = counting_array(runtime, D0_SHAPE(8), 0);
    d0_op broken = 0;
    for (int64_t rows = 8; rows <= 9; rows++) {
        ASSERT_OK(d0_launch(two, D0_ARGS(d0_reduced("p", D0_I32, D0_SUM, D0_AXIS_ALL, flag),
                                         d0_reduced("q", D0_I32, D0_SUM, D0_AXIS_ALL, count),
                                         d0_domain(D0_SHAPE(rows)), d0_when(flag))));
        ASSERT_VALUES(flag, int64_t, 0);
        ASSERT_VALUES(count, int64_t, 8);
    }
    ASSERT_OK(d0_op_define(&broken, runtime, "a +", "0", NULL));
    ASSERT_FAILS(d0_launch(two, D0_ARGS(d0_out("p", p), d0_reduced("q", D0_I32, broken, D0_AXIS_ALL,
                                                                   shared_array(runtime, D0_I32,
                                                                                D0_SCALAR, NULL)))),
                 D0_ERR_COMPILE, "'q'");
    assert_counts_from(p, 0);
    close_runtime(runtime);
}
END_TEST

START_TEST(wrong_arguments_are_named)
{
    d0_runtime *runtime = open_repeated(1);
    d0_kernel *shift = raw(runtime, "shift");
    d0_array *x = counting_array(runtime, D0_SHAPE(4, WIDTH), 0);
    d0_array *y = counting_array(runtime, D0_SHAPE(4, WIDTH), 0);
    d0_array *floats = split_array(runtime, D0_F32, D0_SHAPE(4, WIDTH), NULL);
    d0_array *result = NULL;
    const d0_arg good[] = {d0_out("y", y),     d0_in("x", x),  d0_piece_rows(D0_I32, WIDTH),
                           d0_i64("first", 0), d0_i32("a", 0), d0_seed(0, 0, 0)};
    const struct {
        int position;
        d0_status status;
        d0_arg arg;
        const char *text;
    } cases[] = {
        {0, D0_ERR_ARGUMENT, d0_i64("y", 8), "'y', takes an array"},
        {3, D0_ERR_ARGUMENT, d0_in("first", x), "'first', takes a scalar"},
        {1, D0_ERR_ARGUMENT, d0_in("x", floats), "is of int, but its argument is float32"},
        {1, D0_ERR_ARGUMENT, d0_inout("x", x), "is const"},
        {1, D0_ERR_ARGUMENT, d0_in("x", NULL), "'x' is NULL"},
        {3, D0_ERR_ARGUMENT, d0_i32("first", 0), "is of long"},
        {4, D0_ERR_ARGUMENT, d0_local(4), "not d0_local"},
        {2, D0_ERR_ARGUMENT, d0_piece_rows(D0_F32, 1), "integer type"},
        {2, D0_ERR_ARGUMENT, d0_piece_rows(D0_I32, 0), "factor"},
        {2, D0_ERR_SHAPE, d0_piece_first_row(D0_I32, 1 << 30), "cannot count"},
        {5, D0_ERR_ARGUMENT, d0_i32("more", 0), "has 5 parameters, but 6"},
        {5, D0_ERR_ARGUMENT, {{0}}, "argument 5"},
        {5, D0_ERR_SHAPE, d0_work_items(D0_SHAPE(0), 0), "above 0"},
        {5, D0_ERR_SHAPE, d0_work_items(D0_SHAPE(1), 1), "no axis 1"},
        {5, D0_ERR_SHAPE, d0_work_items(D0_SHAPE(INT64_MAX / 2), 0), "overflows"},
        {5, D0_ERR_SHAPE, d0_work_group(D0_SHAPE(2, 2)), "d0_work_items is (1"},
        {5, D0_ERR_UNSUPPORTED, d0_work_group(D0_SHAPE(1 << 20)), "too large"},
        {0, D0_ERR_ARGUMENT, d0_reduced("y", D0_I32, D0_SUM, D0_AXIS_ROWS, y), "D0_AXIS_ALL"},
        {0, D0_ERR_ARGUMENT,
         d0_reduced("y", D0_I32, D0_SUM, D0_AXIS_ALL,
                    shared_array(runtime, D0_I32, D0_SCALAR, NULL)),
         "int64"},
    };
    for (int c = 0; c < COUNT_OF(cases); c++) {
        d0_arg args[COUNT_OF(good)];
        for (int i = 0; i < COUNT_OF(good); i++)
            args[i] = i == cases[c].position ? cases[c].arg : good[i];
        ASSERT_FAILS(d0_launch(shift, d0_args_of(args, COUNT_OF(args))), cases[c].status,
                     cases[c].text);
    }
    assert_counts_from(y, 0);
    ASSERT_FAILS(d0_map(&result, shift, D0_ARGS(d0_in("x", x))), D0_ERR_ARGUMENT, "d0_launch");
    ASSERT_FAILS(d0_launch(raw(runtime, "absent"), D0_ARGS(d0_in("x", x))), D0_ERR_COMPILE,
                 "absent");
    ASSERT_FAILS(
        d0_launch(make_kernel(runtime, D0_ELEMENT, ""), D0_ARGS(d0_in("x", x), d0_local(4))),
        D0_ERR_ARGUMENT, "raw kernels");
    ASSERT_OK(d0_kernel_raw(&shift, runtime, source, "shift", NULL));
    ASSERT_FAILS(try_shift(shift, y, x, 0), D0_ERR_COMPILE, "source:3", "SCALE");
    ASSERT_FAILS(d0_kernel_create(&shift, runtime, D0_RAW, source, NULL), D0_ERR_ARGUMENT,
                 "d0_kernel_raw");
    close_runtime(runtime);
}
END_TEST

void add_raw_tests(Suite *suite)
{
    TCase *test_case = add_core_case(suite, "raw", NULL);
    tcase_add_loop_test(test_case, each_piece_gets_its_rows_and_placeholders, 1, 4);
    tcase_add_test(test_case, the_first_row_counts_over_all_ranks);
    tcase_add_loop_test(test_case, a_view_starts_at_the_pointer, 1, 3);
    tcase_add_test(test_case, a_kernel_without_bounds_gets_whole_groups);
    tcase_add_loop_test(test_case, rows_feed_a_reduction_in_a_loop, 1, 3);
    tcase_add_test(test_case, vectors_and_typedefs_are_passed_and_checked);
    tcase_add_test(test_case, its_reductions_are_part_of_the_launch);
    tcase_add_test(test_case, wrong_arguments_are_named);
}
