/* Compile errors from a driver that ignores #line. */
#include "job.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct bad_code {
    d0_form form;
    const char *code, *helpers;
    const char *first, *second; /* in the message */
} bad_code;

static void assert_reported(bad_code bad)
{
    gpu->set_traits(0, (strict_gpu_traits){.ignores_line = true});
    struct job job = open_job("0");
    d0_kernel *kernel;
    d0_array *y;
    ASSERT_OK(d0_kernel_create(&kernel, job.runtime, bad.form, bad.code, bad.helpers));
    ASSERT_FAILS(d0_map(&y, kernel, D0_ARGS(d0_in("x", job.x), d0_result_type(D0_I32))),
                 D0_ERR_COMPILE, bad.first, bad.second);
    close_runtime(job.runtime);
}

static const bad_code errors[] = {
    {D0_EXPRESSION, "x + unbound", NULL, "kernel:1:5:", "unbound"},
    {D0_ELEMENT, "\nd0_result = f(x) + u;", "int f(int v)\n{\n\n    return w;\n}",
     "helpers:4:12:", "kernel:2:20:"},
    {D0_ELEMENT, "int a = x;\r\nint b = u;\rd0_result = w;", NULL, "kernel:2:9:", "kernel:3:13:"},
    {D0_ELEMENT, "#line 70\nint a = u;\n # line 9 \"mine\"\nd0_result = w;", NULL,
     "kernel:70:9:", "mine:9:13:"},
};

START_TEST(errors_have_the_users_line_numbers)
{
    assert_reported(errors[_i]);
}
END_TEST

START_TEST(an_error_in_an_included_file_keeps_its_place)
{
    char *folder = make_scratch_folder();
    char *path;
    char *helpers;
    ck_assert_int_gt(asprintf(&path, "%s/included.h", folder), 0);
    ck_assert_int_gt(asprintf(&helpers, "#include \"%s\"", path), 0);
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    fputs("#line 900\nint f(void) { return w; }\n", file);
    ck_assert_int_eq(fclose(file), 0);
    assert_reported(
        (bad_code){D0_EXPRESSION, "x + u", helpers, "included.h:900:22:", "kernel:1:5:"});
    free(helpers);
    free(path);
    free(folder);
}
END_TEST

void add_log_tests(TCase *test_case)
{
    tcase_add_loop_test(test_case, errors_have_the_users_line_numbers, 0, COUNT_OF(errors));
    tcase_add_test(test_case, an_error_in_an_included_file_keeps_its_place);
}
