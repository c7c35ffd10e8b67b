/* Usage: suite [--strict]. Check's CK_* variables pick the tests. */
#include "core.h"

#include "../layer/strict_gpu.h"
#include "together.h"

#include <stdio.h>
#include <string.h>

static bool strict;

static const strict_gpu *find_layer(void)
{
    const strict_gpu *layer = strict_gpu_find();
    ck_assert_msg(layer, "the strict GPU layer did not load");
    return layer;
}

static void assert_device_is_simulated(void)
{
    find_layer();
    d0_device_info info = D0_INIT(d0_device_info);
    ASSERT_OK(d0_device_describe(&info, 0));
    ck_assert_int_eq(info.kind, D0_DEVICE_GPU);
    ck_assert(!info.shares_host_memory);
}

static void assert_nothing_is_left(void)
{
    strict_gpu_counters counters = find_layer()->counters(STRICT_GPU_ALL);
    ck_assert_int_eq(counters.violations, 0);
    ck_assert_int_eq(strict_gpu_live_objects(counters), lasting_contexts());
}

TCase *add_core_case(Suite *suite, const char *name, const char *tags)
{
    TCase *test_case = add_case(suite, name, tags);
    if (strict)
        tcase_add_checked_fixture(test_case, assert_device_is_simulated, assert_nothing_is_left);
    return test_case;
}

TCase *add_environment_case(Suite *suite, const char *name, const char *tags)
{
    char all_tags[128];
    snprintf(all_tags, sizeof all_tags, "own-process %s", tags ? tags : "");
    TCase *test_case = add_case(suite, name, all_tags);
    if (strict)
        tcase_add_checked_fixture(test_case, NULL, assert_nothing_is_left);
    return test_case;
}

void note_skipped(const char *test, const char *reason)
{
    printf("skipped: %s: %s\n", test, reason);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    strict = argc == 2 && strcmp(argv[1], "--strict") == 0;
    if (argc > 1 && !strict) {
        fprintf(stderr, "Usage: %s [--strict]\n", argv[0]);
        return 2;
    }
    Suite *suite = suite_create("core");
    add_arrays_tests(suite);
    add_elements_tests(suite);
    add_rows_tests(suite);
    add_cases_tests(suite);
    add_order_tests(suite);
    add_random_tests(suite);
    add_model_tests(suite);
    add_borrow_tests(suite);
    add_events_tests(suite);
    add_embedding_tests(suite);
    add_fork_tests(suite);
    add_devices_tests(suite);
    add_threads_tests(suite);
    add_functions_tests(suite);
    add_sources_tests(suite);
    add_backings_tests(suite);
    add_streaming_tests(suite);
    add_ranks_tests(suite);
    add_loops_tests(suite);
    add_ragged_tests(suite);
    add_tasks_tests(suite);
    add_raw_tests(suite);
    add_queues_tests(suite);
    add_stats_tests(suite);
    add_bad_input_tests(suite);
    add_misuse_tests(suite);
    add_property_tests(suite);
    return run_tests_beside_context(srunner_create(suite));
}
