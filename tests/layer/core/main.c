/* The core's tests that need control of the simulated GPUs. Each ends with no live OpenCL object
 * and no violation. */
#include "job.h"
#include "together.h"

static TCase *add_layer_case(Suite *suite, const char *name)
{
    TCase *test_case = add_case(suite, name, NULL);
    tcase_add_checked_fixture(test_case, load_layer, assert_nothing_left);
    return test_case;
}

int main(void)
{
    Suite *suite = suite_create("core on simulated GPUs");
    add_asynchrony_tests(add_layer_case(suite, "asynchrony"));
    add_capacity_tests(add_layer_case(suite, "capacity"));
    add_traffic_tests(add_layer_case(suite, "traffic"));
    add_streaming_tests(add_layer_case(suite, "streaming"));
    add_build_tests(add_layer_case(suite, "builds"));
    add_log_tests(add_layer_case(suite, "logs"));
    add_spare_tests(add_layer_case(suite, "spares"));
    add_waiting_tests(add_layer_case(suite, "waiting"));
    add_pinned_tests(add_layer_case(suite, "pinned"));
    add_float64_tests(add_layer_case(suite, "float64"));
    add_loop_tests(add_layer_case(suite, "loops"));
    add_crowding_tests(add_layer_case(suite, "crowding"));
    add_overlap_tests(add_layer_case(suite, "overlap"));
    add_callback_tests(add_layer_case(suite, "callbacks"));
    add_identity_tests(add_layer_case(suite, "identity"));
    return run_together(suite, run_tests);
}
