/* Several runtimes joined by a transport must act as one. */
#include "core.h"
#include "world.h"

#include <stdlib.h>
#include <string.h>

static const char *const worlds[][MAX_RANKS + 1] = {{"0", "0,0"}, {"0=2,0=1", "0", "0=3"}};

/* ---- Every operation gives the bits of a single runtime ---- */

enum { WIDTH = 3, LONG_WIDTH = 4200, MAX_RESULTS = 256 };

/* With 1 or 2 rows, some rank has none. */
static const int64_t row_counts[] = {0, 1, 2, 29};

/* The single runtime's results, which it writes and each rank checks. */
typedef struct journal {
    bool writing;
    int next;
    void **results;
} journal;

static void note(journal *book, d0_array *array)
{
    ck_assert_int_lt(book->next, MAX_RESULTS);
    void *actual = read_array(array);
    if (book->writing) {
        book->results[book->next++] = actual;
        return;
    }
    ck_assert_msg(memcmp(actual, book->results[book->next], d0_array_bytes(array)) == 0,
                  "result %d differs from a single runtime's", book->next);
    book->next++;
    free(actual);
}

static d0_array *telling_array(d0_runtime *runtime, d0_type type, d0_shape shape)
{
    uint64_t state = 9;
    void *values = telling_values(&state, type, D0_SUM, shape_elements(shape));
    d0_array *array = split_array(runtime, type, shape, values);
    free(values);
    return array;
}

static void note_reductions(journal *book, d0_runtime *runtime, int64_t rows)
{
    d0_array *narrow = telling_array(runtime, D0_F32, D0_SHAPE(rows, WIDTH));
    d0_array *wide = telling_array(runtime, D0_F32, D0_SHAPE(rows, LONG_WIDTH));
    d0_array *precise = telling_array(runtime, D0_F64, D0_SHAPE(rows, WIDTH));
    for (d0_axis axis = D0_AXIS_ALL; axis <= D0_AXIS_ROWS; axis++) {
        note(book, reduce_array(narrow, D0_SUM, axis));
        note(book, reduce_array(wide, D0_SUM, axis));
        note(book, reduce_array(precise, D0_MEAN, axis));
        if (rows > 0)
            note(book, reduce_array(precise, D0_ARGMIN, axis));
    }
    note(book, reduce_array(reduce_array(narrow, D0_SUM, D0_AXIS_0), D0_SUM, D0_AXIS_ALL));

    static int64_t grain = 4;
    d0_array *total = shared_array(runtime, D0_F32, D0_SHAPE(WIDTH), NULL);
    ASSERT_OK(d0_launch_function(runtime, first_row_of_each_grain, NULL, &grain,
                                 D0_ARGS(d0_in("x", narrow), d0_grain(grain),
                                         d0_reduced("total", D0_F32, D0_SUM, D0_AXIS_0, total))));
    note(book, total);
}

static void note_array_operations(journal *book, d0_runtime *runtime, int64_t rows)
{
    d0_array *x = plus(counting_array(runtime, D0_SHAPE(rows, WIDTH), 0), 5, NULL), *y;
    note(book, x);
    ASSERT_OK(d0_array_cast(&y, x, D0_F32));
    note(book, y);
    ASSERT_OK(d0_array_random(y, D0_UNIFORM, 1, 2));
    note(book, y);
    ASSERT_OK(d0_array_place(&y, x, D0_SHARED));
    ASSERT_OK(try_add(y, y, 3, NULL));
    note(book, y);
    note(book, plus(y, 1, NULL));
    if (rows == 0)
        return;

    d0_array *head, *tail;
    ASSERT_OK(d0_array_view_rows(&head, x, 0, rows - rows / 2));
    ASSERT_OK(d0_array_view_rows(&tail, x, rows / 2, rows - rows / 2));
    ASSERT_OK(try_add(head, tail, 1000, NULL));
    note(book, x);
    note(book, reduce_array(tail, D0_SUM, D0_AXIS_ALL));
    ASSERT_OK(d0_array_write_rows(x, rows - 1, 1, (int32_t[]){-1, -2, -3}, WIDTH * 4));
    ASSERT_OK(d0_array_take(&y, x, (int64_t[]){-1, 0, rows / 2, -1, 0}, 5));
    note(book, y);
    ASSERT_OK(d0_array_copy(tail, head));
    note(book, x);
    ASSERT_OK(d0_array_fill(tail, &(int32_t){8}));
    note(book, x);
}

static void note_kernels(journal *book, d0_runtime *runtime, int64_t rows)
{
    d0_array *x = counting_array(runtime, D0_SHAPE(rows), 1), *y;
    ASSERT_OK(d0_launch(make_kernel(runtime, D0_ELEMENT, "y = old[d0_rows - 1 - d0_row];"),
                        D0_ARGS(d0_out("y", x), d0_table("old", x))));
    note(book, x);
    ASSERT_OK(d0_map(&y, make_kernel(runtime, D0_TEAM_ROW, "d0_result = d0_sum(j, length, x[j]);"),
                     D0_ARGS(d0_in("x", counting_array(runtime, D0_SHAPE(rows, 29), 0)),
                             d0_in("length", x), d0_result_type(D0_I64))));
    note(book, y);
    y = shared_array(runtime, D0_I64, D0_SHAPE(3), NULL);
    ASSERT_OK(d0_launch(
        make_kernel(runtime, D0_SINGLE, "y[0] = d0_bits(); y[1] = d0_below(10); y[2] = d0_step;"),
        D0_ARGS(d0_out("y", y), d0_seed(1, 2, rows))));
    note(book, y);
    ASSERT_OK(
        d0_map(&y, make_kernel(runtime, D0_SERIAL_ROW, "d0_result = x[2] * d0_row + d0_below(9);"),
               D0_ARGS(d0_in("x", counting_array(runtime, D0_SHAPE(rows, WIDTH), 0)),
                       d0_seed(1, 2, 3), d0_result_type(D0_I64))));
    note(book, y);
}

static void note_everything(journal *book, d0_runtime *runtime)
{
    for (int i = 0; i < COUNT_OF(row_counts); i++) {
        note_reductions(book, runtime, row_counts[i]);
        note_array_operations(book, runtime, row_counts[i]);
        note_kernels(book, runtime, row_counts[i]);
    }
}

static void check_everything(member *self)
{
    note_everything(&(journal){.results = self->context}, self->runtime);
}

START_TEST(ranks_give_a_single_runtimes_bits)
{
    void *results[MAX_RESULTS];
    journal book = {.writing = true, .results = results};
    d0_runtime *runtime = open_repeated(1);
    note_everything(&book, runtime);
    close_runtime(runtime);
    run_ranks(worlds[_i], check_everything, results);
    for (int i = 0; i < book.next; i++)
        free(results[i]);
}
END_TEST

/* ---- Each rank's own rows ---- */

typedef struct own_rows {
    int64_t first;
    int64_t count;
    int64_t passed;
} own_rows;

static own_rows find_own_rows(d0_array *array)
{
    own_rows own = {0};
    ASSERT_OK(d0_array_local_rows(&own.first, &own.count, array));
    return own;
}

static d0_status produce_own(void *context, int64_t first_row, int64_t rows, void *data)
{
    own_rows *own = context;
    ck_assert(first_row >= own->first && first_row + rows <= own->first + own->count);
    for (int64_t row = 0; row < rows; row++)
        ((int32_t *)data)[row] = (int32_t)(first_row + row);
    return D0_OK;
}

static d0_status consume_own(void *context, int64_t first_row, int64_t rows, const void *data)
{
    own_rows *own = context;
    ck_assert_int_eq(first_row, own->first + own->passed);
    for (int64_t row = 0; row < rows; row++)
        ck_assert_int_eq(((const int32_t *)data)[row], first_row + row);
    own->passed += rows;
    return D0_OK;
}

static void touch_own_rows_only(member *self)
{
    enum { ROWS = 21 };
    static const int64_t cuts[][MAX_RANKS + 1] = {{0, 7, 21}, {0, 9, 12, 21}};
    own_rows own = find_own_rows(split_array(self->runtime, D0_I32, D0_SHAPE(ROWS), NULL));
    ck_assert_int_eq(own.first, cuts[self->rank_count - 2][self->rank]);
    ck_assert_int_eq(own.first + own.count, cuts[self->rank_count - 2][self->rank + 1]);

    int32_t values[ROWS];
    for (int row = 0; row < ROWS; row++)
        values[row] = row >= own.first && row < own.first + own.count ? row : -1;
    assert_counts_from(split_array(self->runtime, D0_I32, D0_SHAPE(ROWS), values), 0);

    d0_array *x;
    ASSERT_OK(d0_array_borrow(&x, self->runtime, D0_I32, D0_SHAPE(ROWS), D0_SPLIT, values,
                              D0_READ_WRITE, NULL, NULL));
    ASSERT_OK(try_add(x, x, 10, NULL));
    assert_counts_from(x, 10);
    d0_array_free(&x);
    for (int row = 0; row < ROWS; row++)
        ck_assert_int_eq(values[row],
                         row >= own.first && row < own.first + own.count ? row + 10 : -1);

    d0_event *event;
    ASSERT_OK(d0_array_from_source(&x, self->runtime, D0_I32, D0_SHAPE(ROWS), D0_SPLIT, produce_own,
                                   NULL, &own));
    assert_counts_from(x, 0);
    ASSERT_OK(d0_array_to_sink(&event, plus(x, 0, NULL), consume_own, &own));
    ASSERT_OK(d0_event_wait(event, D0_FOREVER));
    ck_assert_int_eq(own.passed, own.count);
    ck_assert_int_eq(find_own_rows(shared_array(self->runtime, D0_I32, D0_SHAPE(4), NULL)).count,
                     4);
}

START_TEST(a_rank_touches_its_own_rows_only)
{
    run_ranks(worlds[_i], touch_own_rows_only, NULL);
}
END_TEST

static void build_from_local_rows(member *self)
{
    const int64_t *cuts = self->context;
    int64_t first = cuts[self->rank], rows = cuts[self->rank + 1] - first;
    int32_t *values = count_from((int32_t)first * 2, rows * 2);
    d0_array *x;
    ASSERT_OK(d0_array_from_local_rows(&x, self->runtime, D0_I32, D0_SHAPE(rows, 2), values));
    free(values);
    ck_assert_int_eq(d0_array_shape(x).dims[0], 10);
    ck_assert_int_eq(find_own_rows(x).count, rows);
    if (rows > 0)
        ck_assert_int_eq(find_own_rows(x).first, first);
    assert_counts_from(plus(x, 1, NULL), 1);
    ASSERT_VALUES(reduce_array(x, D0_SUM, D0_AXIS_ALL), int64_t, 190);

    ASSERT_FAILS(d0_array_from_local_rows(&x, self->runtime, D0_I32, D0_SHAPE(1, 1 + self->rank),
                                          (int32_t[MAX_RANKS]){0}),
                 D0_ERR_SHAPE, "rank");
    assert_usable(self->runtime);
}

START_TEST(an_array_is_built_from_local_rows)
{
    int64_t cuts[][MAX_RANKS + 1] = {{0, 0, 10}, {0, 7, 7, 10}};
    run_ranks(worlds[_i], build_from_local_rows, cuts[_i]);
}
END_TEST

/* ---- Long vectors ---- */

enum { VECTOR_ROWS = 12, VECTOR_WIDTH = 30001 };

/* Small whole numbers, so that the host's sums are exact in any order. */
static int32_t vector_value(int64_t row, int64_t column)
{
    return (int32_t)((row * 7 + column * 5) % 13);
}

static d0_array *vector_rows(d0_runtime *runtime, int64_t rows)
{
    float *values = allocate(rows * VECTOR_WIDTH, sizeof *values);
    for (int64_t i = 0; i < rows * VECTOR_WIDTH; i++)
        values[i] = (float)vector_value(i / VECTOR_WIDTH, i % VECTOR_WIDTH);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(rows, VECTOR_WIDTH), values);
    free(values);
    return x;
}

static void assert_column_sums(d0_array *sums, int64_t rows)
{
    float *expected = allocate(VECTOR_WIDTH, sizeof *expected);
    for (int64_t i = 0; i < rows * VECTOR_WIDTH; i++)
        expected[i % VECTOR_WIDTH] += (float)vector_value(i / VECTOR_WIDTH, i % VECTOR_WIDTH);
    ASSERT_HOLDS(sums, expected);
    free(expected);
}

/* Each of three ranks has one subtree. To send it to both others would take two vectors. */
static void sum_in_slices(member *self)
{
    d0_array *x = vector_rows(self->runtime, VECTOR_ROWS);
    const size_t before = self->sent_bytes;
    assert_column_sums(reduce_array(x, D0_SUM, D0_AXIS_0), VECTOR_ROWS);
    const double vectors = (double)(self->sent_bytes - before) / (VECTOR_WIDTH * sizeof(float));
    ck_assert_double_eq_tol(vectors, 4.0 / 3, 0.02);
}

START_TEST(no_rank_is_the_hub_of_a_long_vector)
{
    run_ranks((const char *const[]){"0", "0=0.5,0=0.5", "0", NULL}, sum_in_slices, NULL);
}
END_TEST

static void sum_in_bands(member *self)
{
    ASSERT_OK(self->opened);
    for (int64_t rows = 2; rows <= VECTOR_ROWS; rows += 9)
        assert_column_sums(reduce_array(vector_rows(self->runtime, rows), D0_SUM, D0_AXIS_0), rows);
}

START_TEST(the_smallest_device_sets_the_bands_of_all_ranks)
{
    const d0_options options[] = {{sizeof(d0_options), .devices = "0,0"},
                                  {sizeof(d0_options), .devices = "0", .memory_limit = 3 << 20},
                                  {sizeof(d0_options), .devices = "0"}};
    try_ranks(options, COUNT_OF(options), sum_in_bands, NULL);
}
END_TEST

static void sum_on_a_condition(member *self)
{
    d0_array *x = vector_rows(self->runtime, VECTOR_ROWS);
    d0_array *sums = shared_array(self->runtime, D0_F32, D0_SHAPE(VECTOR_WIDTH), NULL);
    d0_kernel *copy = make_kernel(self->runtime, D0_ELEMENT, "total = x;");
    for (int32_t is_set = 0; is_set <= 1; is_set++) {
        d0_array *flag = shared_array(self->runtime, D0_I32, D0_SCALAR, &is_set);
        ASSERT_OK(d0_launch(copy, D0_ARGS(d0_in("x", x), d0_when(flag),
                                          d0_reduced("total", D0_F32, D0_SUM, D0_AXIS_0, sums))));
        assert_column_sums(sums, is_set ? VECTOR_ROWS : 0);
    }
}

START_TEST(a_long_vector_heeds_its_flag)
{
    run_ranks(worlds[1], sum_on_a_condition, NULL);
}
END_TEST

/* ---- Unlike devices ---- */

/* The argument stands for a function that the two devices round differently. */
static void update_shared_state(member *self)
{
    const int32_t amount = 10 + self->rank;
    d0_array *y = shared_counting_array(self->runtime, D0_SHAPE(5), 0);
    ASSERT_OK(try_add(y, y, amount, NULL));
    assert_counts_from(y, 10);
    assert_counts_from(plus(y, 1, NULL), 11);
}

START_TEST(unlike_ranks_take_shared_arrays_from_rank_0)
{
    setenv("POCL_DEVICES", "pthread basic", 1);
    run_ranks((const char *const[]){"0", "1", "0,1", NULL}, update_shared_state, NULL);
}
END_TEST

void add_ranks_tests(Suite *suite)
{
    TCase *ranks = add_core_case(suite, "ranks", NULL);
    tcase_add_loop_test(ranks, ranks_give_a_single_runtimes_bits, 0, COUNT_OF(worlds));
    tcase_add_loop_test(ranks, a_rank_touches_its_own_rows_only, 0, COUNT_OF(worlds));
    tcase_add_loop_test(ranks, an_array_is_built_from_local_rows, 0, COUNT_OF(worlds));
    tcase_add_test(ranks, no_rank_is_the_hub_of_a_long_vector);
    tcase_add_test(ranks, the_smallest_device_sets_the_bands_of_all_ranks);
    tcase_add_test(ranks, a_long_vector_heeds_its_flag);
    tcase_add_test(add_environment_case(suite, "unlike ranks", POCL_ONLY " " CPU_ONLY),
                   unlike_ranks_take_shared_arrays_from_rank_0);
    add_rank_failure_tests(suite);
}
