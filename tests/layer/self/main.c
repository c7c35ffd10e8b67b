/* The layer's own tests, in plain OpenCL. */
#include "rig.h"

#include <stdlib.h>

static TCase *add_case(Suite *suite, const char *name, bool loaded)
{
    TCase *test_case = tcase_create(name);
    tcase_set_timeout(test_case, 300);
    if (loaded)
        tcase_add_checked_fixture(test_case, load_layer, assert_nothing_left);
    else
        tcase_add_checked_fixture(test_case, prepare_layer, NULL);
    suite_add_tcase(suite, test_case);
    return test_case;
}

int main(void)
{
    Suite *suite = suite_create("strict GPU");
    add_device_tests(add_case(suite, "devices", true));
    add_memory_tests(add_case(suite, "memory", true));
    add_order_tests(add_case(suite, "order", true));
    add_pacing_tests(add_case(suite, "pacing", false));
    add_lateness_tests(add_case(suite, "lateness", false));
    add_identity_tests(add_case(suite, "identity", false));
    add_failure_tests(add_case(suite, "failures", true));
    add_violation_tests(add_case(suite, "violations", true));
    add_variable_tests(add_case(suite, "variables", false));
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
