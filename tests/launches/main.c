/* How kernels are cut into work-groups, and those into launches. */
#include "launches.h"

int main(void)
{
    Suite *suite = suite_create("launches");
    add_size_tests(suite);
    add_slice_tests(suite);
    add_geometry_tests(suite);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK); /* the cases need different drivers */
    return run_tests(runner);
}
