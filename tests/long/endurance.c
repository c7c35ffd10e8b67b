/* Events must not pile up: a million iterations take the memory of a thousand. */
#include "long.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WARM_UP = 1000, ITERATIONS = 1000000, ROWS = 8, PATIENCE_SECONDS = 7200 };

/* A leak of the smallest block that malloc gives, once an iteration, would be four times this. */
enum { SLACK_KIB = 8 * 1024 };

static long resident_kib(void)
{
    FILE *file = fopen("/proc/self/status", "r");
    ck_assert_ptr_nonnull(file);
    long kib = 0;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (strncmp(line, "VmRSS:", 6) == 0)
            kib = strtol(line + 6, NULL, 10);
    fclose(file);
    ck_assert_int_gt(kib, 0);
    return kib;
}

START_TEST(a_million_iterations_take_no_more_memory)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_array *x = split_array(runtime, D0_I64, D0_SHAPE(ROWS), NULL);
    ck_assert_int_eq(devices_with_rows(x), _i);
    d0_array *state = shared_array(runtime, D0_I64, D0_SCALAR, NULL);
    d0_kernel *measure = make_kernel(runtime, D0_EXPRESSION, "x + state + 1");
    d0_kernel *update = make_kernel(runtime, D0_SINGLE, "state = sum / rows;");
    long after_warm_up = 0;
    for (int iteration = 1; iteration <= ITERATIONS; iteration++) {
        d0_array *sum;
        d0_event *event;
        ASSERT_OK(d0_reduce(&sum, measure, D0_SUM, D0_AXIS_ALL,
                            D0_ARGS(d0_in("x", x), d0_shared("state", state),
                                    d0_result_type(D0_I64), d0_signal(&event))));
        ASSERT_OK(d0_launch(
            update, D0_ARGS(d0_out("state", state), d0_in("sum", sum), d0_i32("rows", ROWS))));
        d0_event_free(&event);
        d0_array_free(&sum);
        if (iteration == WARM_UP) {
            ASSERT_VALUES(state, int64_t, WARM_UP);
            after_warm_up = resident_kib();
        }
    }
    ASSERT_VALUES(state, int64_t, ITERATIONS);
    ck_assert_int_le(resident_kib(), after_warm_up + SLACK_KIB);
    close_runtime(runtime);
}
END_TEST

void add_endurance_tests(Suite *suite)
{
    TCase *endurance = add_case(suite, "endurance", NULL);
    tcase_set_timeout(endurance, PATIENCE_SECONDS);
    tcase_add_loop_test(endurance, a_million_iterations_take_no_more_memory, 1, MAX_DEVICES + 1);
}
