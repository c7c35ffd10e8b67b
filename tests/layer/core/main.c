/* The core's tests that need control of the simulated GPUs. Each ends with no live OpenCL object
 * and no violation. */
#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Check limits a test's time only if it has a process of its own. */
static void guard_against_hangs(void)
{
    alarm(HANG_SECONDS);
}

static TCase *add_layer_case(Suite *suite, const char *name)
{
    TCase *test_case = add_case(suite, name, NULL);
    tcase_add_checked_fixture(test_case, guard_against_hangs, NULL);
    tcase_add_checked_fixture(test_case, load_layer, assert_nothing_left);
    return test_case;
}

static int run_suite(enum fork_status forking)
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
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, forking);
    return run_tests(runner);
}

/* Unless CK_FORK says otherwise, the tests share a process, in which PoCL starts its compiler once.
 */
int main(void)
{
    if (getenv("CK_FORK"))
        return run_suite(CK_FORK_GETENV);
    const pid_t child = fork();
    if (child == 0)
        return run_suite(CK_NOFORK);
    int status = -1;
    if (child > 0 && waitpid(child, &status, 0) == child && status == 0)
        return EXIT_SUCCESS;
    puts("One failure can cause others, so here is each test in a process of its own.");
    fflush(stdout);
    run_suite(CK_FORK);
    return EXIT_FAILURE;
}
