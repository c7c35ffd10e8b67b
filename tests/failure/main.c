/* Each test ends with no live OpenCL object and no violation. With --long, it runs the long tier.
 */
#include "driver.h"

#include <string.h>

static TCase *add_layer_case(Suite *suite, const char *name)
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
        add_start_tests(add_layer_case(suite, "start"));
        add_loss_tests(add_layer_case(suite, "losses"));
        add_refusal_tests(add_layer_case(suite, "refusals"));
        add_repeating_tests(add_layer_case(suite, "repeating"));
        add_borrow_tests(add_layer_case(suite, "borrows"));
    }
    add_sweep_tests(add_layer_case(suite, "sweep"), is_long);
    return run_tests(srunner_create(suite));
}
