/* What the core offers to libraries: kernels of host functions, attachments, and arrays in grains.
 */
#include "blas.h"
#include "world.h"

#include <stdlib.h>

static const char NUMBERING[] = "D0_PIECE_KERNEL(number, global int *x, long offset, long first,\n"
                                "                long count)\n"
                                "{\n"
                                "    D0_FIND_GROUP(group);\n"
                                "    const long i = group * D0_GROUP + D0_MEMBER;\n"
                                "    if (i < count)\n"
                                "        x[offset + i] += FACTOR * (first + i);\n"
                                "}\n";

static d0_piece_kernel numbering(const char *definitions, int64_t group_size)
{
    return (d0_piece_kernel){sizeof(d0_piece_kernel), NUMBERING, definitions, "number", group_size};
}

typedef struct values {
    cl_mem buffer;
    int64_t offset;
    d0_piece_value list[5]; /* one too many */
} values;

static void find_values(values *self, const d0_piece *piece)
{
    size_t offset = 0;
    ASSERT_OK(d0_piece_buffer(&self->buffer, &offset, piece, "x"));
    self->offset = (int64_t)offset;
    self->list[0] = (d0_piece_value){(const void *)&self->buffer, sizeof(cl_mem)};
    self->list[1] = (d0_piece_value){&self->offset, sizeof(int64_t)};
    self->list[2] = (d0_piece_value){&piece->first_row, sizeof(int64_t)};
    self->list[3] = self->list[4] = (d0_piece_value){&piece->rows, sizeof(int64_t)};
}

static d0_status number_rows(void *context, const d0_piece *piece)
{
    const d0_piece_kernel *kernel = context;
    values given;
    find_values(&given, piece);
    return d0_piece_enqueue(piece, kernel, (piece->rows - 1) / kernel->group_size + 1, given.list,
                            4);
}

static void launch(d0_piece_fn function, d0_piece_kernel *kernel, d0_array *x)
{
    ASSERT_OK(
        d0_launch_function(d0_array_runtime(x), function, NULL, kernel, D0_ARGS(d0_inout("x", x))));
}

/* The devices' grids differ, and are wider than the 64 groups that PoCL is given at a time. */
START_TEST(each_work_item_runs_once_in_the_program_of_its_text)
{
    enum { ROWS = 1001 };
    d0_runtime *runtime = open_repeated(3);
    ASSERT_OK(d0_runtime_set_weights(runtime, (double[]){1, 5, 20}, 3));
    d0_array *x = split_array(runtime, D0_I32, D0_SHAPE(ROWS), NULL);
    char definitions[] = "#define FACTOR 1";
    d0_piece_kernel kernel = numbering(definitions, 4);
    launch(number_rows, &kernel, x);
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    definitions[sizeof definitions - 2] = '7';
    launch(number_rows, &kernel, x);
    int32_t expected[ROWS];
    for (int i = 0; i < ROWS; i++)
        expected[i] = 8 * i;
    ASSERT_HOLDS(x, expected);
    close_runtime(runtime);
}
END_TEST

static d0_status try_bad_launches(void *context, const d0_piece *piece)
{
    const d0_piece_kernel *good = context;
    values given;
    find_values(&given, piece);
    const d0_piece_value *list = given.list;
    ASSERT_OK(d0_piece_enqueue(piece, good, 0, list, 4));
    ASSERT_FAILS(d0_piece_enqueue(piece, good, -1, list, 4), D0_ERR_ARGUMENT, "-1 groups");
    ASSERT_FAILS(d0_piece_enqueue(piece, good, INT32_MAX, list, 4), D0_ERR_ARGUMENT, "groups of 4");
    ASSERT_FAILS(d0_piece_enqueue(piece, NULL, 1, list, 4), D0_ERR_ARGUMENT, "kernel", "NULL");
    ASSERT_FAILS(d0_piece_enqueue(piece, good, 1, list, 5), D0_ERR_ARGUMENT, "no parameter 4");
    ASSERT_OK(d0_piece_enqueue(piece, good, 1, list, 4));
    /* The values of the launch before must not stand in. */
    ASSERT_FAILS(d0_piece_enqueue(piece, good, 1, list, 3), D0_ERR_ARGUMENT, "4 values", "not 3");
    given.list[1].bytes = 4;
    ASSERT_FAILS(d0_piece_enqueue(piece, good, 1, list, 4), D0_ERR_ARGUMENT, "1 of 4 bytes");

    d0_piece_kernel bad = numbering(good->definitions, 0);
    ASSERT_FAILS(d0_piece_enqueue(piece, &bad, 1, list, 4), D0_ERR_ARGUMENT, "groups of 0");
    bad.group_size = 1 << 20;
    ASSERT_FAILS(d0_piece_enqueue(piece, &bad, 1, list, 4), D0_ERR_UNSUPPORTED, "1048576");
    bad = *good;
    bad.name = "absent";
    ASSERT_FAILS(d0_piece_enqueue(piece, &bad, 1, list, 4), D0_ERR_COMPILE, "absent");
    bad.source = NULL;
    ASSERT_FAILS(d0_piece_enqueue(piece, &bad, 1, list, 4), D0_ERR_ARGUMENT, "source");
    bad.size = 0;
    ASSERT_FAILS(d0_piece_enqueue(piece, &bad, 1, list, 4), D0_ERR_ARGUMENT, "D0_INIT");
    return D0_OK;
}

START_TEST(bad_launches_are_refused)
{
    d0_runtime *runtime = open_repeated(1);
    d0_array *x = split_array(runtime, D0_I32, D0_SHAPE(3), NULL);
    d0_piece_kernel kernel = numbering("#define FACTOR 1", 4);
    launch(try_bad_launches, &kernel, x);
    ASSERT_VALUES(x, int32_t, 0, 1, 2);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_compile_error_gives_the_line_and_spares_the_device)
{
    d0_runtime *runtime = open_repeated(1);
    d0_piece_kernel broken = numbering(NULL, 4), sound = numbering("#define FACTOR 1", 4);
    launch(number_rows, &broken, split_array(runtime, D0_I32, D0_SHAPE(3), NULL));
    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_COMPILE, "source:7", "FACTOR");
    d0_array *x = split_array(runtime, D0_I32, D0_SHAPE(3), NULL);
    launch(number_rows, &sound, x);
    ASSERT_VALUES(x, int32_t, 0, 1, 2);
    close_runtime(runtime);
}
END_TEST

typedef struct account {
    _Atomic int64_t rows;
    int64_t *report;
} account;

static const char KEY, OTHER_KEY;

static void report_rows(void *attachment)
{
    const account *self = attachment;
    *self->report += self->rows;
}

static account *account_of(d0_runtime *runtime, const void *key)
{
    void *kept = NULL;
    ASSERT_OK(d0_runtime_attachment(&kept, runtime, key, sizeof(account),
                                    key == &KEY ? report_rows : NULL));
    return kept;
}

static d0_status count_rows(void *context, const d0_piece *piece)
{
    (void)context;
    account_of(piece->runtime, &KEY)->rows += piece->rows;
    return D0_OK;
}

START_TEST(an_attachment_is_released_once_after_all_work)
{
    d0_runtime *runtime = open_repeated(3), *other = open_repeated(1);
    int64_t reported = 0, other_reported = 0;
    launch(count_rows, NULL, split_array(runtime, D0_I32, D0_SHAPE(10), NULL));
    account_of(runtime, &KEY)->report = &reported;
    account_of(other, &KEY)->report = &other_reported;
    account_of(other, &KEY)->rows += 5;
    ck_assert_ptr_null(account_of(runtime, &OTHER_KEY)->report);

    void *kept = &kept;
    ASSERT_FAILS(d0_runtime_attachment(&kept, runtime, NULL, 1, NULL), D0_ERR_ARGUMENT, "key");
    ck_assert_ptr_null(kept);
    ASSERT_FAILS(d0_runtime_attachment(&kept, runtime, &kept, SIZE_MAX, NULL), D0_ERR_MEMORY,
                 "memory");
    ASSERT_FAILS(d0_runtime_attachment(&kept, runtime, &KEY, sizeof(account) + 1, report_rows),
                 D0_ERR_ARGUMENT, "16 bytes", "not 17");
    launch(count_rows, NULL, split_array(runtime, D0_I32, D0_SHAPE(100), NULL));
    close_runtime(runtime);
    ck_assert_int_eq(reported, 110);
    ck_assert_int_eq(other_reported, 0);
    close_runtime(other);
    ck_assert_int_eq(other_reported, 5);
}
END_TEST

static d0_array *in_grains(d0_runtime *runtime, int64_t rows, int64_t grain)
{
    d0_array *array = NULL;
    ASSERT_OK(d0_array_create_in_grains(&array, runtime, D0_I32, D0_SHAPE(rows), grain));
    int32_t *zeros = allocate(rows, sizeof *zeros);
    ASSERT_HOLDS(array, zeros);
    free(zeros);
    return array;
}

static d0_status note_rows(void *context, const d0_piece *piece)
{
    ((int64_t *)context)[piece->device] += piece->rows;
    return D0_OK;
}

/* The devices hold these rows, and a launch in grains leaves them there. */
static void assert_cut(d0_array *array, int64_t grain, const int64_t expected[MAX_DEVICES])
{
    d0_runtime *runtime = d0_array_runtime(array);
    int64_t computed[MAX_DEVICES] = {0};
    for (int device = 0; device < d0_runtime_device_count(runtime); device++)
        ck_assert_int_eq(rows_held(array, device), expected[device]);
    ASSERT_OK(d0_launch_function(runtime, note_rows, NULL, computed,
                                 D0_ARGS(d0_inout("x", array), d0_grain(grain))));
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    for (int device = 0; device < d0_runtime_device_count(runtime); device++)
        ck_assert_int_eq(computed[device], expected[device]);
}

START_TEST(grains_are_shared_out_by_the_weights)
{
    d0_runtime *runtime = open_repeated(3);
    assert_cut(in_grains(runtime, 53, 10), 10, (int64_t[MAX_DEVICES]){20, 20, 13});
    assert_cut(in_grains(runtime, 0, 10), 10, (int64_t[MAX_DEVICES]){0, 0, 0});
    ck_assert_int_eq(devices_with_rows(in_grains(runtime, 7, INT64_MAX)), 1);
    ASSERT_OK(d0_runtime_set_weights(runtime, (double[]){1, 0, 3}, 3));
    assert_cut(in_grains(runtime, 75, 10), 10, (int64_t[MAX_DEVICES]){20, 0, 55});

    d0_array *array = NULL;
    ASSERT_OK(d0_array_create_in_grains(&array, runtime, D0_I32, D0_SCALAR, 4));
    ASSERT_VALUES(array, int32_t, 0);
    ASSERT_FAILS(d0_array_create_in_grains(&array, runtime, D0_I32, D0_SHAPE(4), 0),
                 D0_ERR_ARGUMENT, "grain", "not 0");
    ck_assert_ptr_null(array);
    close_runtime(runtime);
}
END_TEST

static void cut_across_ranks(member *self)
{
    d0_array *array = in_grains(self->runtime, 53, 10);
    int64_t first = -1, rows = -1;
    ASSERT_OK(d0_array_local_rows(&first, &rows, array));
    ck_assert_int_eq(first, self->rank == 0 ? 0 : 20);
    ck_assert_int_eq(rows, self->rank == 0 ? 20 : 33);
    assert_cut(array, 10,
               self->rank == 0 ? (int64_t[MAX_DEVICES]){20} : (int64_t[MAX_DEVICES]){20, 13});
}

START_TEST(ranks_are_cut_at_grains)
{
    run_ranks((const char *const[]){"0", "0,0", NULL}, cut_across_ranks, NULL);
}
END_TEST

void add_extending_tests(Suite *suite)
{
    TCase *extending = add_case(suite, "extending", NULL);
    tcase_add_test(extending, each_work_item_runs_once_in_the_program_of_its_text);
    tcase_add_test(extending, bad_launches_are_refused);
    tcase_add_test(extending, a_compile_error_gives_the_line_and_spares_the_device);
    tcase_add_test(extending, an_attachment_is_released_once_after_all_work);
    tcase_add_test(extending, grains_are_shared_out_by_the_weights);
    tcase_add_test(extending, ranks_are_cut_at_grains);
}
