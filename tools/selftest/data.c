/* Moving rows: to and from the host, between devices, and through too little memory. */
#include "staples.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Rows of this width share the program of reduce.sum-long. */
enum { WIDTH = 1031, ROW_BYTES = WIDTH * sizeof(float), SMALL_LIMIT = 2 << 20 };

static void expect_sum(const char *name, d0_array *x, const float *values)
{
    const table input = {D0_F32, d0_array_shape(x).dims[0], WIDTH, values};
    expect_array(name, reduce_values(value_kernel(), D0_SUM, D0_AXIS_ALL, x), D0_F32,
                 reduce_on_host(D0_SUM, D0_AXIS_ALL, input));
}

static d0_array *view_of(d0_array *array, int64_t first_row, int64_t rows)
{
    d0_array **view = array_handle();
    MUST(d0_array_view_rows(view, array, first_row, rows));
    return *view;
}

/* The same answers prove nothing of a split unless there is one. */
static void check_shares(const trial *self)
{
    enum { ROWS = 100000 };
    d0_array *x = split_array(D0_F32, D0_SHAPE(ROWS), NULL);
    double *weights = zeros(self->devices, sizeof *weights), total = 0;
    for (int i = 0; i < self->devices; i++) {
        d0_device_info info = D0_INIT(d0_device_info);
        MUST(d0_runtime_describe(&info, self->runtime, i));
        total += weights[i] = info.float64_only ? 0 : info.weight;
    }
    for (int i = 0; i < self->devices; i++) {
        int64_t rows = 0;
        MUST(d0_array_rows_held(&rows, x, i));
        if (fabs((double)rows - ROWS * weights[i] / total) > ROWS / 100.0)
            fail("the device at position %d holds %" PRId64 " of %d rows, with %g of the weight", i,
                 rows, ROWS, weights[i] / total);
    }
}

/* A kernel stands between, so that a fault on the way up cannot cancel one on the way down. */
static void check_transfers(const trial *self)
{
    const uint64_t enough = 40 << 20; /* to go round the pinned blocks more than twice */
    const int64_t rows =
        (int64_t)((self->largest_array < enough ? self->largest_array : enough) / ROW_BYTES) | 1;
    const int64_t first = rows / 7, some = rows - rows / 3;
    const d0_shape shape = D0_SHAPE(rows, WIDTH);
    float *x = random_values(D0_F32, rows * WIDTH);
    d0_array *xs = split_array(D0_F32, shape, x), *ys = split_array(D0_F32, shape, NULL);
    about("%" PRId64 " x %d", rows, WIDTH);
    MUST(launch_scaling(scaling_kernel(), ys, xs, NULL));
    const float *y = scale_on_host(x, rows * WIDTH);
    expect_array("y", ys, D0_F32, y);

    about("rows %" PRId64 " to %" PRId64 " of %" PRId64 " x %d", first, first + some, rows, WIDTH);
    MUST(d0_array_write_rows(xs, first, some, y, (size_t)some * ROW_BYTES));
    MUST(launch_scaling(scaling_kernel(), ys, xs, NULL));
    MUST(d0_array_read_rows(ys, first, some, x, (size_t)some * ROW_BYTES));
    expect_values("y", x, D0_F32, D0_SHAPE(some, WIDTH), scale_on_host(y, some * WIDTH));
}

static void check_borrowing(const trial *self)
{
    enum { ROWS = 301, COUNT = ROWS * WIDTH };
    const d0_shape shape = D0_SHAPE(ROWS, WIDTH);
    float *x = random_values(D0_F32, COUNT), *y = zeros(COUNT, sizeof *y);
    d0_array **xs = array_handle(), **ys = array_handle();
    MUST(d0_array_borrow(xs, self->runtime, D0_F32, shape, D0_SPLIT, x, D0_READ, NULL, NULL));
    MUST(d0_array_borrow(ys, self->runtime, D0_F32, shape, D0_SPLIT, y, D0_READ_WRITE, NULL, NULL));
    MUST(launch_scaling(scaling_kernel(), *ys, *xs, NULL));
    MUST(d0_array_acquire(*ys, D0_READ_WRITE));
    expect_values("y", y, D0_F32, shape, scale_on_host(x, COUNT));
    const float *changed = random_values(D0_F32, COUNT);
    memcpy(y, changed, COUNT * sizeof *y);
    MUST(d0_array_release(*ys));
    about("after the host has written");
    expect_sum("sum", *ys, changed);
}

/* Views at other rows are cut at other places, so rows must pass from device to device. */
static void check_moves(const trial *self)
{
    (void)self;
    enum { ROWS = 1201, SHIFT = 433, SOME = ROWS - SHIFT };
    const d0_shape shape = D0_SHAPE(ROWS, WIDTH);
    const float *x = random_values(D0_F32, ROWS * WIDTH);
    d0_array *xs = split_array(D0_F32, shape, x), *ys = split_array(D0_F32, shape, NULL);
    MUST(launch_scaling(scaling_kernel(), ys, xs, NULL));
    MUST(launch_scaling(scaling_kernel(), view_of(xs, 0, SOME), view_of(ys, SHIFT, SOME), NULL));
    const float *y = scale_on_host(x, ROWS * WIDTH);
    float *expected = scale_on_host(y, ROWS * WIDTH);
    memmove(expected, expected + SHIFT * WIDTH, (size_t)SOME * ROW_BYTES);
    memcpy(expected + SOME * WIDTH, x + SOME * WIDTH, (size_t)SHIFT * ROW_BYTES);
    expect_array("x", xs, D0_F32, expected);

    about("a copy onto overlapping rows");
    MUST(d0_array_copy(view_of(ys, SHIFT, SOME), view_of(ys, 0, SOME)));
    memcpy(expected, y, (size_t)SHIFT * ROW_BYTES);
    memcpy(expected + SHIFT * WIDTH, y, (size_t)SOME * ROW_BYTES);
    expect_array("y", ys, D0_F32, expected);
}

static void check_take(const trial *self)
{
    (void)self;
    enum { ROWS = 997, LENGTH = 13, TAKEN = 1500 };
    const float *x = random_values(D0_F32, ROWS * LENGTH);
    int64_t *indices = random_values(D0_I64, TAKEN);
    float *expected = zeros(TAKEN * LENGTH, sizeof *expected);
    for (int i = 0; i < TAKEN; i++) {
        indices[i] %= ROWS;
        memcpy(expected + i * LENGTH, x + (indices[i] + ROWS) % ROWS * LENGTH, LENGTH * sizeof *x);
    }
    d0_array **taken = array_handle();
    MUST(d0_array_take(taken, split_array(D0_F32, D0_SHAPE(ROWS, LENGTH), x), indices, TAKEN));
    expect_array("taken", *taken, D0_F32, expected);
}

static void check_ragged(const trial *self)
{
    enum { ROWS = 403, LONGEST = 5003 };
    static const char code[] = "least = d0_min(j, d0_length(x), x[j]);\n"
                               "d0_for (j, d0_length(x)) y[j] = x[j] - least;";
    int64_t *lengths = zeros(ROWS, sizeof *lengths), entries = 0;
    for (int row = 0; row < ROWS; row++)
        entries += lengths[row] = row == ROWS / 2 ? LONGEST : row % 9 == 0 ? 0 : row * row % 157;
    const float *x = random_values(D0_F32, entries);
    float *y = zeros(entries, sizeof *y), *least = zeros(ROWS, sizeof *least);
    for (int64_t row = 0, start = 0; row < ROWS; start += lengths[row++]) {
        least[row] = INFINITY;
        for (int64_t j = start; j < start + lengths[row]; j++)
            least[row] = fminf(least[row], x[j]);
        for (int64_t j = start; j < start + lengths[row]; j++)
            y[j] = x[j] - least[row];
    }
    const d0_shape shape = D0_SHAPE(ROWS, D0_RAGGED);
    d0_array **xs = array_handle(), **ys = array_handle();
    d0_array *leasts = split_array(D0_F32, D0_SHAPE(ROWS), NULL);
    MUST(d0_ragged_from_lengths(xs, self->runtime, D0_F32, shape, lengths, x,
                                (size_t)entries * sizeof *x));
    MUST(d0_ragged_create_like(ys, *xs, D0_F32, shape));
    MUST(d0_launch(kernel_of(D0_TEAM_ROW, code, NULL),
                   D0_ARGS(d0_in("x", *xs), d0_out("y", *ys), d0_out("least", leasts))));
    expect_array("least", leasts, D0_F32, least);
    expect_array("y", *ys, D0_F32, y);
}

static d0_status give_rows(void *context, int64_t first_row, int64_t rows, void *data)
{
    memcpy(data, (const float *)context + first_row * WIDTH, (size_t)rows * ROW_BYTES);
    return D0_OK;
}

static d0_status keep_rows(void *context, int64_t first_row, int64_t rows, const void *data)
{
    memcpy((float *)context + first_row * WIDTH, data, (size_t)rows * ROW_BYTES);
    return D0_OK;
}

static d0_array *backed_array(const trial *self, d0_shape shape, float *values, d0_sink_fn sink)
{
    d0_array **array = array_handle();
    d0_backing backing = D0_INIT(d0_backing);
    backing.source = give_rows;
    backing.sink = sink;
    backing.context = values;
    MUST(d0_array_from_backing(array, self->runtime, D0_F32, shape, D0_SPLIT, &backing));
    return *array;
}

static void check_streaming(const trial *self)
{
    const int64_t rows = (int64_t)self->devices * 2 * (SMALL_LIMIT / ROW_BYTES) + 1;
    const d0_shape shape = D0_SHAPE(rows, WIDTH);
    float *x = random_values(D0_F32, rows * WIDTH), *y = zeros(rows * WIDTH, sizeof *y);
    d0_array *xs = backed_array(self, shape, x, NULL),
             *ys = backed_array(self, shape, y, keep_rows);
    about("%" PRId64 " x %d under a limit of %d bytes", rows, WIDTH, SMALL_LIMIT);
    MUST(launch_scaling(scaling_kernel(), ys, xs, NULL));
    MUST(d0_array_flush(ys));
    expect_values("y", y, D0_F32, shape, scale_on_host(x, rows * WIDTH));
    expect_sum("sum", xs, x);
    for (int i = 0; i < self->devices; i++) {
        d0_device_info info = D0_INIT(d0_device_info);
        MUST(d0_runtime_describe(&info, self->runtime, i));
        if (info.memory_used > SMALL_LIMIT)
            fail("device %d uses %" PRIu64 " bytes", info.index, info.memory_used);
    }
}

const check data_checks[] = {
    {"shares", "Each device holds rows by its weight", .run = check_shares, .flags = ONLY_SPLITS},
    {"transfers", "40 MiB to the devices and back, whole and in part", .run = check_transfers},
    {"borrowing", "Work on the caller's memory", .run = check_borrowing},
    {"moves", "Views that are cut differently, and an overlapping copy", .run = check_moves},
    {"take", "Rows picked by index", .run = check_take},
    {"ragged", "A team on rows of unequal length, some empty", .run = check_ragged},
    {"streaming", "A map and a sum of arrays that exceed the memory limit", .run = check_streaming,
     .memory_limit = SMALL_LIMIT},
    {.name = NULL},
};
