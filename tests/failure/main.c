/* With --long, it runs the long tier. */
#include "driver.h"

#include <string.h>

TCase *add_failure_case(Suite *suite, const char *name)
{
    TCase *test_case = add_case(suite, name, NULL);
    tcase_add_checked_fixture(test_case, load_layer, assert_nothing_left);
    tcase_add_checked_fixture(test_case, mend_driver, NULL);
    return test_case;
}

int main(int argc, char **argv)
{
    const bool is_long = argc > 1 && strcmp(argv[1], "--long") == 0;
    Suite *suite = suite_create("failure");
    if (!is_long) {
        add_start_tests(add_failure_case(suite, "start"));
        add_loss_tests(add_failure_case(suite, "losses"));
        add_refusal_tests(add_failure_case(suite, "refusals"));
        add_repeating_tests(add_failure_case(suite, "repeating"));
        add_borrow_tests(add_failure_case(suite, "borrows"));
    }
    add_sweep_cases(suite, is_long);
    return run_tests(srunner_create(suite));
}
