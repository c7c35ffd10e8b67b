/* Counts and indices beyond 32 bits. The first test needs 4.3 GB of memory. */
#include "long.h"

#include "streams.h"

static const int64_t COUNT = (INT64_C(1) << 32) + 5;

START_TEST(more_ones_than_32_bits_count)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_array *x = split_array(runtime, D0_U8, D0_SHAPE(COUNT), NULL), *last;
    ck_assert_int_eq(devices_with_rows(x), _i);
    ASSERT_OK(d0_array_fill(x, &(uint8_t){1}));
    ASSERT_VALUES(reduce_array(x, D0_SUM, D0_AXIS_ALL), uint64_t, 4294967301);

    ASSERT_OK(d0_array_write_rows(x, COUNT - 2, 1, &(uint8_t){9}, 1));
    ASSERT_OK(d0_array_take(&last, x, (int64_t[]){COUNT - 2, 3, -1}, 3));
    ASSERT_VALUES(last, uint8_t, 9, 1, 1);
    if (_i == 2)
        ASSERT_VALUES(reduce_array(x, D0_ARGMAX, D0_AXIS_ALL), int64_t, COUNT - 2);
    close_runtime(runtime);
}
END_TEST

/* A domain takes no memory. Only the last element draws, with the high bits of its row or its
 * position in the counter. */
START_TEST(rows_and_positions_have_64_bits)
{
    int64_t rows = _i ? 1 : COUNT, length = _i ? COUNT : 1;
    d0_runtime *runtime = open_repeated(2);
    d0_kernel *kernel =
        make_kernel(runtime, D0_EXPRESSION, "d0_row + d0_position == last ? d0_bits() : 1");
    d0_array *sum;
    ASSERT_OK(d0_reduce(&sum, kernel, D0_SUM, D0_AXIS_ALL,
                        D0_ARGS(d0_domain(D0_SHAPE(rows, length)), d0_i64("last", COUNT - 1),
                                d0_result_type(D0_I64))));
    ASSERT_VALUES(sum, int64_t,
                  COUNT - 1 + stream_block(stream_key(0, 0, 0), rows - 1, length - 1, 0).x);
    close_runtime(runtime);
}
END_TEST

void add_large_tests(Suite *suite)
{
    TCase *large = add_case(suite, "large", NULL);
    tcase_add_loop_test(large, more_ones_than_32_bits_count, 1, MAX_DEVICES + 1);
    tcase_add_loop_test(large, rows_and_positions_have_64_bits, 0, 2);
}
