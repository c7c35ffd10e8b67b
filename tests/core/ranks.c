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

/* ---- Failures ---- */

static void fail_on_the_last_rank(member *self)
{
    gate held = {.open = TALLY_INIT};
    held.failure = self->rank == self->rank_count - 1 ? D0_ERR_IO : D0_OK;
    tally_raise(&held.open);
    d0_array *x = plus(gated_array(self->runtime, &held), 1, NULL);
    d0_array *sum = reduce_array(x, D0_SUM, D0_AXIS_ALL);
    int32_t values[GATED_ROWS];
    ASSERT_FAILS(d0_array_read(sum, values, sizeof(int64_t)), D0_ERR_IO, "the gate failed");
    ASSERT_FAILS(d0_array_read(x, values, sizeof values), D0_ERR_IO, "the gate failed");
    ASSERT_FAILS(d0_runtime_wait(self->runtime, D0_FOREVER), D0_ERR_IO, "the gate failed");
    assert_usable(self->runtime);
}

START_TEST(one_ranks_failure_reaches_all)
{
    run_ranks(worlds[_i], fail_on_the_last_rank, NULL);
}
END_TEST

static void lose_the_transport(member *self)
{
    d0_array *x = counting_array(self->runtime, D0_SHAPE(9), 0);
    cut_the_cable(self);
    d0_array *sum = reduce_array(x, D0_SUM, D0_AXIS_ALL);
    ASSERT_FAILS(d0_array_wait(sum, D0_FOREVER), D0_ERR_IO, "the cable is cut");
    ASSERT_FAILS(d0_runtime_wait(self->runtime, D0_FOREVER), D0_ERR_IO, "the cable is cut");
}

START_TEST(a_failed_exchange_fails_the_work)
{
    run_ranks(worlds[0], lose_the_transport, NULL);
}
END_TEST

START_TEST(a_bad_transport_is_refused)
{
    d0_transport transport = D0_INIT(d0_transport);
    d0_options options = D0_INIT(d0_options);
    options.transport = &transport;
    d0_runtime *runtime;
    transport.rank = transport.rank_count = 2;
    ASSERT_FAILS(d0_runtime_open(&runtime, &options), D0_ERR_ARGUMENT, "transport");
    transport.rank = 0;
    ASSERT_FAILS(d0_runtime_open(&runtime, &options), D0_ERR_ARGUMENT, "exchange");
    transport.size = 0;
    ASSERT_FAILS(d0_runtime_open(&runtime, &options), D0_ERR_ARGUMENT, "size");
}
END_TEST

void add_ranks_tests(Suite *suite)
{
    TCase *ranks = add_core_case(suite, "ranks", NULL);
    tcase_add_loop_test(ranks, ranks_give_a_single_runtimes_bits, 0, COUNT_OF(worlds));
    tcase_add_loop_test(ranks, a_rank_touches_its_own_rows_only, 0, COUNT_OF(worlds));
    tcase_add_loop_test(ranks, an_array_is_built_from_local_rows, 0, COUNT_OF(worlds));
    tcase_add_loop_test(ranks, one_ranks_failure_reaches_all, 0, COUNT_OF(worlds));
    tcase_add_test(ranks, a_failed_exchange_fails_the_work);
    tcase_add_test(ranks, a_bad_transport_is_refused);
}
