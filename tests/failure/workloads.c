#include "workloads.h"

#include <dim0/raw.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        d0_status outcome = (call);                                                                \
        if (outcome != D0_OK)                                                                      \
            return outcome;                                                                        \
    } while (0)

static d0_shape shape_of(const trial *self)
{
    return D0_SHAPE(self->kind->rows, self->kind->columns);
}

static int64_t elements_of(const trial *self)
{
    return self->kind->rows * self->kind->columns;
}

static size_t bytes_of(const trial *self)
{
    return (size_t)elements_of(self) * sizeof(int32_t);
}

static void expect(const trial *self, const char *what, int64_t found, int64_t expected)
{
    if (found != expected)
        ck_abort_msg("%s (%s): %s is %" PRId64 ", not %" PRId64, self->plan, gpu->failed_function(),
                     what, found, expected);
}

static void expect_ramp(const trial *self, int32_t start)
{
    const int32_t *found = self->found;
    for (int64_t i = 0, count = elements_of(self); i < count; i++)
        if (found[i] != start + i)
            expect(self, "an element", found[i], start + i);
}

static d0_status read_ramp(trial *self, d0_array *array, int32_t start)
{
    memset(self->found, 0, bytes_of(self));
    TRY(d0_array_read(array, self->found, bytes_of(self)));
    expect_ramp(self, start);
    return D0_OK;
}

static d0_status read_sum(const trial *self, int64_t expected)
{
    int64_t total = 0;
    TRY(d0_array_read(self->sum, &total, sizeof total));
    expect(self, "the sum", total, expected);
    return D0_OK;
}

void clear_trial(trial *self)
{
    d0_array **arrays[] = {&self->x, &self->y, &self->k, &self->sum, &self->last, &self->done};
    d0_loop_free(&self->loop);
    d0_tasks_free(&self->tasks);
    for (int i = 0; i < COUNT_OF(arrays); i++)
        d0_array_free(arrays[i]);
}

static d0_status borrow_ramp(trial *self)
{
    d0_array_free(&self->y);
    d0_array_free(&self->sum);
    return self->x ? D0_OK
                   : d0_array_borrow(&self->x, self->runtime, D0_I32, shape_of(self), D0_SPLIT,
                                     (void *)self->ramp, D0_READ, NULL, NULL);
}

/* ---- A map and a sum ---- */

static d0_status add_and_sum(trial *self)
{
    TRY(d0_map(&self->y, self->add, D0_ARGS(d0_in("x", self->x), d0_i32("k", 1))));
    TRY(d0_reduce(&self->sum, self->same, D0_SUM, D0_AXIS_ALL, D0_ARGS(d0_in("x", self->y))));
    TRY(read_sum(self, RAMP_SUM(elements_of(self) + 1)));
    return read_ramp(self, self->y, 1);
}

static d0_status map_reduce(trial *self)
{
    clear_trial(self);
    TRY(d0_array_from_host(&self->x, self->runtime, D0_I32, shape_of(self), D0_SPLIT, self->ramp));
    return add_and_sum(self);
}

static d0_status map_reduce_borrowed(trial *self)
{
    TRY(borrow_ramp(self));
    return add_and_sum(self);
}

/* ---- From a source to a sink ---- */

static d0_status give_rows(void *context, int64_t first_row, int64_t rows, void *data)
{
    const trial *self = context;
    const int64_t columns = self->kind->columns;
    memcpy(data, self->ramp + first_row * columns, (size_t)(rows * columns) * sizeof(int32_t));
    return D0_OK;
}

static d0_status take_rows(void *context, int64_t first_row, int64_t rows, const void *data)
{
    const trial *self = context;
    const int64_t columns = self->kind->columns;
    memcpy(self->found + first_row * columns, data, (size_t)(rows * columns) * sizeof(int32_t));
    return D0_OK;
}

static d0_status make_stream(d0_array **array, trial *self, d0_source_fn source, d0_sink_fn sink)
{
    d0_backing backing = D0_INIT(d0_backing);
    backing.source = source;
    backing.sink = sink;
    backing.context = self;
    backing.flags = D0_STREAM_ONLY;
    return *array ? D0_OK
                  : d0_array_from_backing(array, self->runtime, D0_I32, shape_of(self), D0_SPLIT,
                                          &backing);
}

static d0_status streamed_map(trial *self)
{
    memset(self->found, 0, bytes_of(self));
    TRY(make_stream(&self->x, self, give_rows, NULL));
    TRY(make_stream(&self->y, self, NULL, take_rows));
    TRY(d0_launch(self->add,
                  D0_ARGS(d0_in("x", self->x), d0_i32("k", 1), d0_out("d0_result", self->y))));
    TRY(d0_array_flush(self->y));
    expect_ramp(self, 1);
    return D0_OK;
}

static void assert_windows(void)
{
    ck_assert_int_ge(COUNTER(0, kernels), 4);
}

static void assert_pinned(void)
{
    ck_assert_int_ge(COUNTER(0, kernels), 2);
    ck_assert_int_eq(TOTAL(pinned_bytes_moved), TOTAL(bytes_to_device) + TOTAL(bytes_from_device));
}

/* ---- A loop, whose step sums x, derives k from the sum, and adds k to x ---- */

enum { STEPS = 6 };

static d0_status make_scalar(d0_array **array, const trial *self, d0_type type)
{
    d0_array_free(array);
    return d0_array_create(array, self->runtime, type, D0_SCALAR, D0_SHARED);
}

static d0_status record_step(trial *self)
{
    TRY(d0_reduce(&self->sum, self->same, D0_SUM, D0_AXIS_ALL, D0_ARGS(d0_in("x", self->x))));
    TRY(d0_launch(self->other, D0_ARGS(d0_in("sum", self->sum), d0_in("last", self->last),
                                       d0_out("k", self->k), d0_out("done", self->done))));
    TRY(d0_launch(self->add, D0_ARGS(d0_in("x", self->x), d0_shared("k", self->k),
                                     d0_out("d0_result", self->x))));
    return d0_loop_end(self->loop);
}

static d0_status record(trial *self)
{
    clear_trial(self);
    if (!self->other)
        self->other =
            make_kernel(self->runtime, D0_SINGLE, "k = sum % 5 + 1; done = d0_step == last;");
    TRY(d0_array_create(&self->x, self->runtime, D0_I32, shape_of(self), D0_SPLIT));
    TRY(make_scalar(&self->k, self, D0_I32));
    TRY(make_scalar(&self->last, self, D0_I64));
    TRY(make_scalar(&self->done, self, D0_BOOL));
    TRY(d0_loop_begin(&self->loop, self->runtime));
    const d0_status status = record_step(self);
    if (status != D0_OK)
        d0_loop_free(&self->loop);
    return status;
}

static int32_t height_after(const trial *self, int64_t steps)
{
    int64_t height = 0;
    for (int64_t step = 0; step < steps; step++)
        height += (RAMP_SUM(elements_of(self)) + height * elements_of(self)) % 5 + 1;
    return (int32_t)height;
}

/* If x can be read after a failed run, it has had as many steps as the loop counts. */
static void expect_whole_step(trial *self)
{
    char message[1024];
    int64_t steps = 0;
    snprintf(message, sizeof message, "%s", d0_error_message());
    ASSERT_OK(d0_loop_tell(&steps, self->loop));
    (void)read_ramp(self, self->x, height_after(self, steps < STEPS ? steps : STEPS));
    d0_error_set(D0_ERR_DRIVER, "%s", message);
}

/* After a failure, the same loop goes on from restored arrays. */
static d0_status loop(trial *self)
{
    d0_loop_options options = D0_INIT(d0_loop_options);
    int64_t steps = 0;
    if (!self->loop)
        TRY(record(self));
    options.until = self->kind->has_flag ? self->done : NULL;
    options.fusion = D0_FUSE_NEVER;
    TRY(d0_array_write(self->x, self->ramp, bytes_of(self)));
    TRY(d0_array_write(self->last, &(int64_t){STEPS - 1}, sizeof(int64_t)));
    TRY(d0_loop_seek(self->loop, 0));
    TRY(d0_loop_run(self->loop, options.until ? STEPS + 2 : STEPS, &options, NULL));

    const d0_status ran = d0_runtime_wait(self->runtime, D0_FOREVER);
    if (ran != D0_OK) {
        expect_whole_step(self);
        return ran;
    }
    TRY(read_ramp(self, self->x, height_after(self, STEPS)));
    TRY(d0_loop_tell(&steps, self->loop));
    expect(self, "the number of steps", steps, STEPS);
    return D0_OK;
}

/* A replay has a queue of its own, beside the device's two. */
static void assert_replayed(void)
{
    ck_assert_int_eq(COUNTER(0, live_queues), 3);
}

/* ---- The other kinds of work ---- */

enum { JOBS = 3 };

static d0_status run_job(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    const trial *self = context;
    d0_array *x;
    (void)job;
    TRY(d0_array_from_host(&x, child, D0_I32, shape_of(self), D0_SPLIT, self->ramp));
    return d0_reduce(result, self->same, D0_SUM, D0_AXIS_ALL, D0_ARGS(d0_in("x", x)));
}

static d0_status tasks(trial *self)
{
    clear_trial(self);
    TRY(d0_tasks_create(&self->tasks, self->runtime, JOBS, NULL));
    TRY(d0_tasks_run(&self->sum, self->tasks, run_job, self));
    return read_sum(self, JOBS * RAMP_SUM(elements_of(self)));
}

static d0_status raw_kernel(trial *self)
{
    static const char source[] = "kernel void next(global int *y, global const int *x) {\n"
                                 "    y[get_global_id(0)] = x[get_global_id(0)] + 1;\n"
                                 "}\n";
    if (!self->other)
        ASSERT_OK(d0_kernel_raw(&self->other, self->runtime, source, "next", NULL));
    TRY(borrow_ramp(self));
    TRY(d0_array_create(&self->y, self->runtime, D0_I32, shape_of(self), D0_SPLIT));
    TRY(d0_launch(self->other, D0_ARGS(d0_out("y", self->y), d0_in("x", self->x),
                                       d0_work_items(D0_SHAPE(self->kind->columns), 0))));
    return read_ramp(self, self->y, 1);
}

static d0_status ragged(trial *self)
{
    const int64_t offsets[] = {0, 3, 3, 40, 700, 701, elements_of(self)};
    int32_t sums[COUNT_OF(offsets) - 1];
    if (!self->other)
        self->other =
            make_kernel(self->runtime, D0_TEAM_ROW, "d0_result = d0_sum(j, d0_length(x), x[j]);");
    TRY(borrow_ramp(self));
    if (!self->k)
        TRY(d0_array_reshape(&self->k, self->x, D0_SHAPE(elements_of(self))));
    TRY(d0_ragged_view(&self->y, self->k, COUNT_OF(sums), offsets));
    TRY(d0_map(&self->sum, self->other, D0_ARGS(d0_in("x", self->y), d0_result_type(D0_I32))));
    TRY(d0_array_read(self->sum, sums, sizeof sums));
    for (int row = 0; row < COUNT_OF(sums); row++)
        expect(self, "a row's sum", sums[row], RAMP_SUM(offsets[row + 1]) - RAMP_SUM(offsets[row]));
    return D0_OK;
}

static d0_status take(trial *self)
{
    int64_t backwards[ROWS];
    for (int row = 0; row < ROWS; row++)
        backwards[row] = ROWS - 1 - row;
    TRY(borrow_ramp(self));
    TRY(d0_array_take(&self->y, self->x, backwards, ROWS));
    TRY(d0_array_read(self->y, self->found, bytes_of(self)));
    for (int i = 0; i < ELEMENTS; i++)
        expect(self, "an element", self->found[i], backwards[i / COLUMNS] * COLUMNS + i % COLUMNS);
    return D0_OK;
}

/* A window takes a 32nd of the memory limit, and is pinned from 512 KiB on. */
#define SMALL .rows = ROWS, .columns = COLUMNS
#define LOOP SMALL, .quick_stride = 13, .assert_path = assert_replayed
const workload workloads[WORKLOADS] = {
    {"map and sum", map_reduce, "0,1", SMALL, .quick_stride = 1},
    {"stream", streamed_map, "0,1", 16 << 10, SMALL, .quick_stride = 1,
     .assert_path = assert_windows},
    {"pinned stream", streamed_map, "0", 16 << 20, 256, 1024, .quick_stride = 5,
     .assert_path = assert_pinned},
    {"loop on one", loop, "0", LOOP},
    {"flag on one", loop, "0", LOOP, .has_flag = true},
    {"loop on two", loop, "0,1", LOOP},
    {"flag on two", loop, "0,1", LOOP, .has_flag = true},
    {"pinned chunks", streamed_map, "0,1", 64 << 20, 2048, 1024, .assert_path = assert_pinned},
    {"borrow on three", map_reduce_borrowed, "0,1,2", SMALL},
    {"borrow on CPUs", map_reduce_borrowed, "0,1", SMALL, .on_cpus = true},
    {"tasks", tasks, "0,1", SMALL},
    {"raw kernel", raw_kernel, "0,1", SMALL},
    {"ragged", ragged, "0,1", .rows = ELEMENTS, .columns = 1},
    {"take", take, "0,1", SMALL},
};
