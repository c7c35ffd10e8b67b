#include "rig.h"

int main(void)
{
    Suite *suite = suite_create("balance");
    add_decision_tests(add_case(suite, "decisions", NULL));
    TCase *moves = add_case(suite, "moves", NULL);
    TCase *arrays = add_case(suite, "arrays", NULL);
    tcase_add_checked_fixture(moves, load_paced_layer, assert_nothing_left);
    tcase_add_checked_fixture(arrays, load_paced_layer, assert_nothing_left);
    add_move_tests(moves);
    add_array_tests(arrays);
    return run_tests(srunner_create(suite));
}
