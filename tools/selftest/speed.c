/* dim0's speed on one device, each figure beside the device's own. */
#include "plain.h"
#include "staples.h"
#include "stopwatch.h"

#include <string.h>

enum { WIDTH = 4096, ROW_BYTES = WIDTH * sizeof(float) };

/* The first is beyond most caches. */
enum { COMPUTED_BYTES = 256 << 20, MOVED_BYTES = 64 << 20, GROWTH = 8 };
static const double longest_pass_seconds = 0.5;

typedef struct workload {
    d0_runtime *runtime;
    d0_kernel *kernel;
    d0_array *x, *y;
    size_t bytes; /* of x */
    void *host;
} workload;

static d0_array *array_of_ones(d0_shape shape)
{
    d0_array *array = split_array(D0_F32, shape, NULL);
    MUST(d0_array_fill(array, &(float){1}));
    return array;
}

static workload workload_of(const trial *self, uint64_t bytes)
{
    const uint64_t rows = (bytes < self->largest_array ? bytes : self->largest_array) / ROW_BYTES;
    if (rows == 0)
        skip("the device may use too little memory");
    return (workload){.runtime = self->runtime,
                      .x = array_of_ones(D0_SHAPE((int64_t)rows, WIDTH)),
                      .bytes = rows * ROW_BYTES};
}

static bool finish(const workload *self)
{
    MUST(d0_runtime_wait(self->runtime, D0_FOREVER));
    return true;
}

static double gigabytes_a_second(size_t bytes, double seconds)
{
    return seconds > 0 ? 1e-9 * (double)bytes / seconds : 0;
}

/* ---- Bandwidth. A map and a copy count what they read and what they write. ---- */

static bool repeat_map(void *context, int times)
{
    const workload *self = context;
    while (times-- > 0)
        MUST(launch_scaling(self->kernel, self->y, self->x, NULL));
    return finish(self);
}

static bool repeat_sum(void *context, int times)
{
    const workload *self = context;
    while (times-- > 0) {
        d0_array *view = NULL;
        MUST(d0_reduce(&view, self->kernel, D0_SUM, D0_AXIS_ALL,
                       D0_ARGS(d0_in("x", self->x), d0_result_type(D0_F32), d0_into(self->y))));
        d0_array_free(&view);
    }
    return finish(self);
}

static workload prepare_map(const trial *self, uint64_t bytes)
{
    workload work = workload_of(self, bytes);
    work.kernel = scaling_kernel();
    work.y = array_of_ones(d0_array_shape(work.x));
    return work;
}

static workload prepare_sum(const trial *self, uint64_t bytes)
{
    workload work = workload_of(self, bytes);
    work.kernel = value_kernel();
    work.y = shared_array(D0_F32, D0_SCALAR, NULL);
    return work;
}

typedef struct pass {
    workload (*prepare)(const trial *self, uint64_t bytes);
    timed_fn repeat;
    int arrays; /* that it reads or writes */
} pass;

/* A slow device keeps to a smaller size, and so to the time. */
static workload largest_in_time(const trial *self, const pass *what)
{
    for (uint64_t bytes = COMPUTED_BYTES / (GROWTH * GROWTH);; bytes *= GROWTH) {
        workload work = what->prepare(self, bytes);
        if (bytes >= COMPUTED_BYTES || bytes >= self->largest_array ||
            GROWTH * seconds_when_warm(what->repeat, &work) > longest_pass_seconds)
            return work;
    }
}

static void measure_pass(const trial *self)
{
    const pass *what = self->detail;
    workload work = largest_in_time(self, what);
    const double seconds = best_seconds(what->repeat, &work);
    const double copy = plain_seconds(self->runtime, PLAIN_COPY, work.bytes);
    measured(gigabytes_a_second((size_t)what->arrays * work.bytes, seconds), "GB/s",
             gigabytes_a_second(2 * work.bytes, copy), "clEnqueueCopyBuffer of %.3g MiB",
             work.bytes / 0x1p20);
}

static bool repeat_upload(void *context, int times)
{
    const workload *self = context;
    while (times-- > 0)
        MUST(d0_array_write(self->x, self->host, self->bytes));
    return finish(self);
}

static bool repeat_download(void *context, int times)
{
    const workload *self = context;
    while (times-- > 0)
        MUST(d0_array_read(self->x, self->host, self->bytes));
    return true;
}

static void measure_transfer(const trial *self)
{
    const plain_work way = *(const plain_work *)self->detail;
    const bool is_up = way == PLAIN_UPLOAD;
    workload work = workload_of(self, MOVED_BYTES);
    work.host = memset(zeros((int64_t)work.bytes, 1), 1, work.bytes);
    const double seconds = best_seconds(is_up ? repeat_upload : repeat_download, &work);
    measured(gigabytes_a_second(work.bytes, seconds), "GB/s",
             gigabytes_a_second(work.bytes, plain_seconds(self->runtime, way, work.bytes)),
             "clEnqueue%sBuffer of %.3g MiB, pinned", is_up ? "Write" : "Read",
             work.bytes / 0x1p20);
}

/* ---- The cost of a launch ---- */

enum { FEW = 4 };

static bool repeat_round_trip(void *context, int times)
{
    const workload *self = context;
    float values[FEW * FEW];
    while (times-- > 0) {
        MUST(launch_scaling(self->kernel, self->y, self->x, NULL));
        MUST(d0_array_read(self->y, values, sizeof values));
    }
    return true;
}

static void measure_launch(const trial *self)
{
    const plain_work way = *(const plain_work *)self->detail;
    const bool is_queued = way == PLAIN_LAUNCH;
    workload work = {.runtime = self->runtime,
                     .kernel = scaling_kernel(),
                     .x = array_of_ones(D0_SHAPE(FEW, FEW)),
                     .y = array_of_ones(D0_SHAPE(FEW, FEW))};
    const double seconds = best_seconds(is_queued ? repeat_map : repeat_round_trip, &work);
    measured(1e6 * seconds, "us", 1e6 * plain_seconds(self->runtime, way, sizeof(float)),
             "an empty kernel%s", is_queued ? "" : " and a read");
}

const check speed_checks[] = {
    {"map", "Bytes read and written by a map", .run = measure_pass, .flags = MEASURES,
     .detail = &(const pass){prepare_map, repeat_map, 2}},
    {"sum", "Bytes read by a sum", .run = measure_pass, .flags = MEASURES,
     .detail = &(const pass){prepare_sum, repeat_sum, 1}},
    {"upload", "Bytes from ordinary host memory", .run = measure_transfer, .flags = MEASURES,
     .detail = &(const plain_work){PLAIN_UPLOAD}},
    {"download", "Bytes to ordinary host memory", .run = measure_transfer, .flags = MEASURES,
     .detail = &(const plain_work){PLAIN_DOWNLOAD}},
    {"launch", "The time of a queued launch", .run = measure_launch, .flags = MEASURES,
     .detail = &(const plain_work){PLAIN_LAUNCH}},
    {"launch-and-read", "The time of a launch whose result is read", .run = measure_launch,
     .flags = MEASURES, .detail = &(const plain_work){PLAIN_LAUNCH_AND_READ}},
    {.name = NULL},
};
