/* Each test ends with no live OpenCL object and no violation. */
#include "failure.h"

static TCase *add_layer_case(Suite *suite, const char *name)
{
    TCase *test_case = add_case(suite, name, NULL);
    tcase_add_checked_fixture(test_case, load_layer, assert_nothing_left);
    return test_case;
}

int main(void)
{
    Suite *suite = suite_create("failure");
    add_loss_tests(add_layer_case(suite, "losses"));
    add_sweep_tests(add_layer_case(suite, "sweep"));
    return run_tests(srunner_create(suite));
}
