/* The property test for every type and operation, on every path. */
#include "long.h"

enum { SEED = 777000, TYPES = D0_F64, OPERATIONS = D0_ARGMAX, TRIALS = 40, MAX_ELEMENTS = 400000 };

START_TEST(every_reduction_matches_the_host_on_any_split)
{
    sweep plan = {D0_BOOL + _i % TYPES, D0_SUM + _i / TYPES, ALL_PATHS, TRIALS};
    run_sweep(plan, D0_KERNEL_SHAPE_CPU, SEED + (uint64_t)_i, MAX_ELEMENTS);
    run_sweep(plan, D0_KERNEL_SHAPE_GPU, SEED + (uint64_t)_i, MAX_ELEMENTS);
}
END_TEST

void add_property_tests(Suite *suite)
{
    tcase_add_loop_test(add_case(suite, "property", NULL),
                        every_reduction_matches_the_host_on_any_split, 0, TYPES * OPERATIONS);
}
