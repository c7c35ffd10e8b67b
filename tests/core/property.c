/* The quick tier of the property test. Every type and every operation appears; the long tier runs
 * every pair of them on every path. The plain run holds the CPU shape to the host's bits, and the
 * strict run holds the GPU shape to the same bits in the same trials. */
#include "core.h"

enum { SEED = 20240, MAX_ELEMENTS = 25000 };

static const sweep plans[] = {
    {D0_F32, D0_SUM, ALL_PATHS, 60},     {D0_F64, D0_ARGMIN, ALL_PATHS, 40},
    {D0_I32, D0_SUM, SHORT_ROWS, 20},    {D0_F64, D0_MEAN, SHORT_ROWS | COLUMNS, 30},
    {D0_F32, D0_MAX, SHORT_ROWS, 20},    {D0_F32, D0_MIN, SHORT_ROWS, 20},
    {D0_BOOL, D0_MEAN, SHORT_ROWS, 20},  {D0_F32, D0_PROD, LONG_ROWS, 20},
    {D0_I8, D0_MIN, COLUMNS, 20},        {D0_U8, D0_SUM, LONG_ROWS, 20},
    {D0_I16, D0_PROD, COLUMNS, 20},      {D0_U16, D0_ARGMAX, LONG_ROWS, 20},
    {D0_U32, D0_MAX, LONG_ROWS, 20},     {D0_I64, D0_MEAN, LONG_ROWS, 20},
    {D0_U64, D0_ARGMAX, SHORT_ROWS, 20},
};

START_TEST(reductions_match_the_host_on_any_split)
{
    run_sweep(plans[_i], D0_KERNEL_SHAPE_DEFAULT, SEED + (uint64_t)_i, MAX_ELEMENTS);
}
END_TEST

START_TEST(the_other_shape_can_be_forced)
{
    d0_device_info info = D0_INIT(d0_device_info);
    ASSERT_OK(d0_device_describe(&info, 0));
    run_sweep(plans[0], info.kind == D0_DEVICE_CPU ? D0_KERNEL_SHAPE_GPU : D0_KERNEL_SHAPE_CPU,
              SEED, MAX_ELEMENTS);
}
END_TEST

void add_property_tests(Suite *suite)
{
    TCase *property = add_core_case(suite, "property", COSTLY);
    tcase_add_loop_test(property, reductions_match_the_host_on_any_split, 0, COUNT_OF(plans));
    tcase_add_test(property, the_other_shape_can_be_forced);
}
