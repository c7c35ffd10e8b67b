/* The largest shape that users bring: 96 GB, from a callback. */
#include "long.h"

#include <dim0/extend.h>
#include <sys/resource.h>

enum { ROWS = 15000, J = 8000, K = 100, LENGTH = J * K };

/* Whole numbers, so that the sum is exact and has a closed form. */
static d0_status make_rows(void *context, int64_t first_row, int64_t rows, void *data)
{
    double *next = data;
    for (int64_t row = first_row; row < first_row + rows; row++)
        for (int j = 0; j < J; j++)
            for (int k = 0; k < K; k++)
                *next++ = (double)row + k;
    *(int64_t *)context += rows;
    return D0_OK;
}

START_TEST(one_pass_over_96_gigabytes_takes_under_2)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *x;
    int64_t rows_made = 0;
    ASSERT_OK(d0_array_from_source(&x, runtime, D0_F64, D0_SHAPE(ROWS, J, K), D0_SPLIT, make_rows,
                                   NULL, &rows_made));
    const double mean = (ROWS - 1) / 2.0 + (K - 1) / 2.0;
    ASSERT_VALUES(reduce_array(x, D0_SUM, D0_AXIS_ALL), double, mean *ROWS *LENGTH);
    ck_assert_int_eq(rows_made, ROWS);
    ck_assert_int_eq(devices_with_rows(x), 2);
    close_runtime(runtime);
    struct rusage usage;
    ck_assert_int_eq(getrusage(RUSAGE_SELF, &usage), 0);
    ck_assert_int_lt(usage.ru_maxrss, 2000000000 / 1024);
}
END_TEST

void add_streaming_tests(Suite *suite)
{
    tcase_add_test(add_case(suite, "streaming", NULL), one_pass_over_96_gigabytes_takes_under_2);
}
