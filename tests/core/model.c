/* Random sequences of array operations, mirrored on the host. Reads are rare, so that much work is
 * queued at once and only dim0's own ordering keeps it right. */
#include "core.h"

#include <stdlib.h>
#include <string.h>

enum { ARRAYS = 4, ROWS = 83, WIDTH = 3, STEPS = 600, SEEDS = 24 };

typedef int32_t host_row[WIDTH];

typedef struct model {
    uint64_t state;
    int step;
    d0_runtime *runtime;
    d0_kernel *add, *identity;
    d0_array *arrays[ARRAYS];
    host_row values[ARRAYS][ROWS];
    host_row *lent[ARRAYS]; /* the memory that an array borrows or is backed by, if it is */
    shelf shelves[ARRAYS];
} model;

/* A view and the host rows that mirror it. */
typedef struct window {
    d0_array *view;
    host_row *values;
    int64_t rows;
    size_t bytes;
} window;

static int pick(model *m, int64_t limit)
{
    return (int)random_below(&m->state, limit);
}

static window open_window(model *m, int64_t rows)
{
    int array = pick(m, ARRAYS), first = pick(m, ROWS - rows + 1);
    window made = {NULL, &m->values[array][first], rows, (size_t)rows * sizeof(host_row)};
    ASSERT_OK(d0_array_view_rows(&made.view, m->arrays[array], first, rows));
    return made;
}

static void randomise(model *m, host_row *values, int64_t rows)
{
    for (int64_t row = 0; row < rows; row++)
        for (int column = 0; column < WIDTH; column++)
            values[row][column] = pick(m, 100000);
}

static void compare(model *m, window part)
{
    host_row actual[ROWS];
    ASSERT_OK(d0_array_read(part.view, actual, part.bytes));
    ck_assert_msg(memcmp(actual, part.values, part.bytes) == 0, "the values differ at step %d",
                  m->step);
}

static void write_rows(model *m, window target)
{
    int first = pick(m, target.rows + 1), rows = pick(m, target.rows - first + 1);
    randomise(m, target.values + first, rows);
    ASSERT_OK(d0_array_write_rows(target.view, first, rows, target.values + first,
                                  (size_t)rows * sizeof(host_row)));
}

static void fill(model *m, window target)
{
    int32_t value = pick(m, 100000);
    ASSERT_OK(d0_array_fill(target.view, &value));
    for (int64_t i = 0; i < target.rows * WIDTH; i++)
        target.values[i / WIDTH][i % WIDTH] = value;
}

static void copy(model *m, window target)
{
    window source = open_window(m, target.rows);
    ASSERT_OK(d0_array_copy(target.view, source.view));
    memmove(target.values, source.values, target.bytes);
    d0_array_free(&source.view);
}

static void add(model *m, window target)
{
    window source = open_window(m, target.rows);
    int32_t amount = pick(m, 100);
    d0_status status = d0_launch(m->add, D0_ARGS(d0_out("y", target.view), d0_in("x", source.view),
                                                 d0_i32("amount", amount)));
    if (d0_array_placement(target.view) == D0_SHARED &&
        d0_array_placement(source.view) == D0_SPLIT) {
        ASSERT_FAILS(status, D0_ERR_ARGUMENT, "shared");
    } else {
        ASSERT_OK(status);
        memmove(target.values, source.values, target.bytes);
        for (int64_t i = 0; i < target.rows * WIDTH; i++)
            target.values[i / WIDTH][i % WIDTH] += amount;
    }
    d0_array_free(&source.view);
}

static void take(model *m, window target)
{
    window source = open_window(m, 1 + pick(m, ROWS));
    int64_t indices[ROWS];
    host_row picked[ROWS];
    for (int64_t i = 0; i < target.rows; i++) {
        int row = pick(m, source.rows);
        indices[i] = pick(m, 2) ? row : row - source.rows;
        memcpy(picked[i], source.values[row], sizeof(host_row));
    }
    d0_array *taken;
    ASSERT_OK(d0_array_take(&taken, source.view, indices, target.rows));
    ASSERT_OK(d0_array_copy(target.view, taken));
    memcpy(target.values, picked, target.bytes);
    d0_array_free(&taken);
    d0_array_free(&source.view);
}

static void sum(model *m, window source)
{
    int64_t expected = 0;
    for (int64_t i = 0; i < source.rows * WIDTH; i++)
        expected += source.values[i / WIDTH][i % WIDTH];
    d0_array *total;
    ASSERT_OK(
        d0_reduce(&total, m->identity, D0_SUM, D0_AXIS_ALL, D0_ARGS(d0_in("x", source.view))));
    fill(m, source); /* must wait for the sum */
    ASSERT_VALUES(total, int64_t, expected);
    d0_array_free(&total);
}

static d0_placement pick_layout(model *m)
{
    int count = d0_runtime_device_count(m->runtime);
    double weights[MAX_DEVICES];
    for (int device = 0; device < count; device++)
        weights[device] = pick(m, 4);
    weights[pick(m, count)] += 1;
    ASSERT_OK(d0_runtime_set_weights(m->runtime, weights, count));
    return pick(m, 4) ? D0_SPLIT : D0_SHARED;
}

static void free_array(model *m, int array)
{
    if (m->shelves[array].values)
        ASSERT_OK(d0_array_flush(m->arrays[array]));
    d0_array_free(&m->arrays[array]);
    /* Queued work may still read the shelf. */
    if (m->shelves[array].values)
        ASSERT_OK(d0_runtime_wait(m->runtime, D0_FOREVER));
    m->shelves[array].values = NULL;
    if (m->lent[array])
        ck_assert_msg(memcmp(m->lent[array], m->values[array], sizeof m->values[array]) == 0,
                      "borrowed memory lacks its final values at step %d", m->step);
    free(m->lent[array]);
    m->lent[array] = NULL;
}

static void place(model *m, int array)
{
    d0_array *placed;
    ASSERT_OK(d0_array_place(&placed, m->arrays[array], pick_layout(m)));
    free_array(m, array);
    m->arrays[array] = placed;
}

static void borrow(model *m, int array)
{
    free_array(m, array);
    randomise(m, m->values[array], ROWS);
    m->lent[array] = aligned_alloc(4096, 4096);
    ck_assert_ptr_nonnull(m->lent[array]);
    memcpy(m->lent[array], m->values[array], sizeof m->values[array]);
    const d0_shape shape = D0_SHAPE(ROWS, WIDTH);
    if (pick(m, 2)) {
        ASSERT_OK(d0_array_borrow(&m->arrays[array], m->runtime, D0_I32, shape, pick_layout(m),
                                  m->lent[array], D0_READ_WRITE, NULL, NULL));
        return;
    }
    m->shelves[array] = shelf_of(m->lent[array], D0_I32, shape);
    m->shelves[array].grain = pick(m, 6);
    const d0_backing backing = backing_of(&m->shelves[array], pick(m, 2) ? D0_STREAM_ONLY : 0);
    ASSERT_OK(d0_array_from_backing(&m->arrays[array], m->runtime, D0_I32, shape, pick_layout(m),
                                    &backing));
}

static void take_step(model *m)
{
    static void (*const operations[])(model *, window) = {
        write_rows, write_rows, fill, copy, copy, copy, add, add, add, add, take, sum, compare};
    if (pick(m, 15) == 0) {
        (pick(m, 2) ? place : borrow)(m, pick(m, ARRAYS));
        return;
    }
    window part = open_window(m, pick(m, 4) ? pick(m, ROWS + 1) : ROWS);
    operations[pick(m, COUNT_OF(operations))](m, part);
    d0_array_free(&part.view);
}

START_TEST(array_operations_match_a_host_model)
{
    int devices = _i % MAX_DEVICES + 1;
    /* The limit has room for the three whole arrays that one call can need, and little else. */
    const uint64_t limit = _i % 3 ? 3 * ROWS * sizeof(host_row) + 200 : 0;
    model m = {.state = (uint64_t)_i, .runtime = open_limited(devices, limit)};
    m.add = make_kernel(m.runtime, D0_ELEMENT, "y = x + amount;");
    m.identity = make_kernel(m.runtime, D0_EXPRESSION, "x");
    for (int array = 0; array < ARRAYS; array++) {
        randomise(&m, m.values[array], ROWS);
        m.arrays[array] = split_array(m.runtime, D0_I32, D0_SHAPE(ROWS, WIDTH), m.values[array]);
        ck_assert_int_eq(devices_with_rows(m.arrays[array]), devices);
    }
    for (m.step = 0; m.step < STEPS; m.step++)
        take_step(&m);
    for (int array = 0; array < ARRAYS; array++) {
        ASSERT_HOLDS(m.arrays[array], m.values[array]);
        free_array(&m, array);
    }
    close_runtime(m.runtime);
}
END_TEST

void add_model_tests(Suite *suite)
{
    tcase_add_loop_test(add_core_case(suite, "model", COSTLY), array_operations_match_a_host_model,
                        0, SEEDS);
}
