/* Cards that several drivers list, and cards that seem to be one. Platform 0 is PoCL's, and the
 * others are vendors'. The devices of each case are in the order of their platforms. */
#include "job.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AT(route, domain, bus) .pci = {STRICT_GPU_PCI_##route, domain, bus, 3, 1}

enum { OWN = -1 };

static const struct {
    strict_gpu_traits devices[DEVICES];
    int duplicate_of[DEVICES];
} machines[] = {
    /* One card under two platforms, by each route. */
    {{{AT(KHRONOS, 0, 0xC1)},
      {AT(KHRONOS, 0, 2)},
      {.platform = 1, AT(KHRONOS, 0, 0xC1)},
      {.platform = 1, AT(KHRONOS, 1, 2)}},
     {2, OWN, OWN, OWN}},
    {{{AT(KHRONOS, 1, 0xC1)},
      {AT(KHRONOS, 0, 2)},
      {.platform = 1, AT(NVIDIA, 1, 0xC1)},
      {.platform = 1, AT(NVIDIA, 1, 2)}},
     {2, OWN, OWN, OWN}},
    {{{AT(KHRONOS, 0, 0xC1)},
      {AT(KHRONOS, 0, 2)},
      {.platform = 1, AT(AMD, 0, 4)},
      {.platform = 1, AT(AMD, 0, 0xC1)}},
     {3, OWN, OWN, OWN}},
    {{{.uuid = 7}, {.uuid = 8}, {.platform = 1, .uuid = 9}, {.platform = 1, .uuid = 8}},
     {OWN, 3, OWN, OWN}},
    /* AMD's query leaves out the domain. */
    {{{AT(KHRONOS, 5, 0xC1)}, {.uuid = 0}, {.platform = 1, AT(AMD, 5, 0xC1)}, {.platform = 1}},
     {2, OWN, OWN, OWN}},
    /* Two drivers need not agree on a card's UUID. Of two vendors' drivers, the first is taken. */
    {{{.uuid = 0},
      {.platform = 1, AT(KHRONOS, 0, 1), .uuid = 7},
      {.platform = 2, AT(NVIDIA, 0, 1), .uuid = 8},
      {.platform = 2}},
     {OWN, OWN, 1, OWN}},
    /* Only the second driver shows that the first and the third have one card. */
    {{{AT(KHRONOS, 0, 1), .uuid = 7},
      {.platform = 1, .uuid = 7},
      {.platform = 2, AT(AMD, 0, 1)},
      {.platform = 3}},
     {1, OWN, 1, OWN}},
    /* Cards with one address: under one driver, under two, and with one hidden from the vendor's.
     */
    {{{.platform = 1, AT(AMD, 0, 1)},
      {.platform = 1, AT(AMD, 1, 1)},
      {.platform = 1, AT(AMD, 2, 1)},
      {.platform = 1, AT(AMD, 3, 1)}},
     {OWN, OWN, OWN, OWN}},
    {{{AT(KHRONOS, 0, 1)},
      {AT(KHRONOS, 1, 1)},
      {.platform = 1, AT(AMD, 0, 1)},
      {.platform = 1, AT(AMD, 1, 1)}},
     {2, 3, OWN, OWN}},
    {{{AT(KHRONOS, 0, 1), .uuid = 7},
      {AT(KHRONOS, 1, 1), .uuid = 8},
      {.platform = 1, AT(AMD, 1, 1), .uuid = 8},
      {.platform = 2}},
     {OWN, 2, OWN, OWN}},
};

START_TEST(auto_takes_each_card_once)
{
    int cards = 0;
    for (int i = 0; i < DEVICES; i++) {
        gpu->set_traits(i, machines[_i].devices[i]);
        cards += machines[_i].duplicate_of[i] == OWN;
    }
    struct job job = open_job("auto");
    ck_assert_int_eq(d0_runtime_device_count(job.runtime), cards);
    for (int i = 0; i < DEVICES; i++) {
        d0_device_info info = D0_INIT(d0_device_info);
        ASSERT_OK(d0_device_describe(&info, i));
        ck_assert_int_eq(info.duplicate_of, machines[_i].duplicate_of[i]);
        ck_assert((COUNTER(i, bytes_to_device) > 0) == (info.duplicate_of == OWN));
    }
    assert_ramp(job.x, 0);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(a_duplicate_can_be_chosen_by_its_index)
{
    for (int i = 0; i < DEVICES; i++)
        gpu->set_traits(i, machines[0].devices[i]);
    struct job job = open_job("0,2");
    ck_assert_int_eq(sum_of(job, job.x), RAMP_SUM(ELEMENTS));
    ck_assert(COUNTER(0, kernels_run) > 0 && COUNTER(2, kernels_run) > 0);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(the_command_shows_duplicates)
{
    static const char *const expected[] = {
        "\"index\": 0, \"selected\": false", "\"duplicate_of\": 1}",
        "\"index\": 1, \"selected\": true",  "Simulated vendor 1",
        "\"duplicate_of\": null}",           "\"index\": 2, \"selected\": true",
        "\"duplicate_of\": null}",           "the same hardware as device 1",
    };
    static const char script[] =
        "export POCL_DEVICES='pthread pthread pthread' STRICT_GPU_PLATFORM=0,1,1 "
        "STRICT_GPU_PCI=khronos=0:c1:0.0,amd=0:c1:0.0,amd=1:c1:0.0; "
        "dim0=$abs_top_builddir/tools/dim0; \"$dim0\" devices --json && \"$dim0\" devices";
    FILE *output = popen(script, "r"); // NOLINT(cert-env33-c)
    ck_assert_ptr_nonnull(output);
    char text[8192];
    text[fread(text, 1, sizeof text - 1, output)] = '\0';
    ck_assert_int_eq(pclose(output), 0);
    const char *rest = text;
    for (int i = 0; i < COUNT_OF(expected); i++) {
        rest = strstr(rest, expected[i]);
        ck_assert_msg(rest, "%s is not in its place in: %s", expected[i], text);
    }
}
END_TEST

static bool has_command(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tools/dim0", getenv("abs_top_builddir"));
    return access(path, X_OK) == 0;
}

void add_identity_tests(TCase *test_case)
{
    tcase_add_loop_test(test_case, auto_takes_each_card_once, 0, COUNT_OF(machines));
    tcase_add_test(test_case, a_duplicate_can_be_chosen_by_its_index);
    if (has_command())
        tcase_add_test(test_case, the_command_shows_duplicates);
    else
        puts("skipped: the_command_shows_duplicates: configure left out the command");
}
