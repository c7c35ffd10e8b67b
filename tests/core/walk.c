#include "loops.h"

#include <stdlib.h>
#include <string.h>

d0_loop_options unfused(void)
{
    d0_loop_options options = D0_INIT(d0_loop_options);
    options.fusion = D0_FUSE_NEVER;
    return options;
}

d0_loop_options calling(d0_loop_fn callback, void *context, int64_t every)
{
    d0_loop_options options = unfused();
    options.callback = callback;
    options.context = context;
    options.every = every;
    return options;
}

d0_status run_loop(d0_loop *loop, int64_t steps, d0_loop_options options)
{
    d0_event *event;
    d0_status status = d0_loop_run(loop, steps, &options, &event);
    if (status == D0_OK)
        status = d0_event_wait(event, D0_FOREVER);
    d0_event_free(&event);
    return status;
}

d0_event *start_loop(d0_loop *loop, int64_t steps, d0_loop_options options)
{
    d0_event *event;
    ASSERT_OK(d0_loop_run(loop, steps, &options, &event));
    return event;
}

d0_loop *begin_loop(d0_runtime *runtime)
{
    d0_loop *loop;
    ASSERT_OK(d0_loop_begin(&loop, runtime));
    return loop;
}

int64_t next_step_of(d0_loop *loop)
{
    int64_t step = -1;
    ASSERT_OK(d0_loop_tell(&step, loop));
    return step;
}

d0_loop *counting_loop(d0_array *array)
{
    d0_loop *loop = begin_loop(d0_array_runtime(array));
    ASSERT_OK(try_add(array, array, 1, NULL));
    ASSERT_OK(d0_loop_end(loop));
    return loop;
}

enum { SEED = 77, STIR_STREAM = 1, SETTLE_STREAM = 2, STIR_OFFSET = 1000 };

/* Scalars of every width, since a fused program passes them in its own way. */
static const uint16_t factor = 40503;
static const int8_t nudge = -3;
static const float gain = 0x1p-7F;
static const double scale = 0.75;

static const char stir_code[] = "x = x * 0.5f + bias + d0_uniform(); part = x;";
static const char settle_code[] =
    "digest = digest * factor + nudge + as_uint(total) + (uint)d0_step + d0_bits();\n"
    "bias = (digest >> 24) * gain * scale;\n"
    "done = d0_step == last ? 256 : 0;\n"
    "#ifdef D0_FUSED_PART\n"
    "fused++;\n"
    "#endif\n";

walk create_walk(d0_runtime *runtime, int64_t rows)
{
    walk self = {.runtime = runtime,
                 .stir = make_kernel(runtime, D0_ELEMENT, stir_code),
                 .settle = make_kernel(runtime, D0_SINGLE, settle_code),
                 .bias = shared_array(runtime, D0_F32, D0_SCALAR, &(float){0}),
                 .total = shared_array(runtime, D0_F32, D0_SCALAR, NULL),
                 .digest = shared_array(runtime, D0_U32, D0_SCALAR, &(uint32_t){0}),
                 .last = shared_array(runtime, D0_I64, D0_SCALAR, &(int64_t){-1}),
                 .done = shared_array(runtime, D0_I16, D0_SCALAR, NULL),
                 .fused = shared_array(runtime, D0_I64, D0_SCALAR, &(int64_t){0}),
                 .model = {.rows = rows, .x = allocate(rows * WALK_WIDTH, sizeof(float))}};
    for (int64_t i = 0; i < rows * WALK_WIDTH; i++)
        self.model.x[i] = (float)(i % 11);
    self.x = split_array(runtime, D0_F32, D0_SHAPE(rows, WALK_WIDTH), self.model.x);
    return self;
}

void launch_walk_step(const walk *self, int64_t step)
{
    ASSERT_OK(
        d0_launch(self->stir, D0_ARGS(d0_inout("x", self->x), d0_shared("bias", self->bias),
                                      d0_reduced("part", D0_F32, D0_SUM, D0_AXIS_ALL, self->total),
                                      d0_seed(SEED, STIR_STREAM, STIR_OFFSET + step))));
    ASSERT_OK(d0_launch(self->settle,
                        D0_ARGS(d0_in("total", self->total), d0_in("last", self->last),
                                d0_inout("digest", self->digest), d0_out("bias", self->bias),
                                d0_out("done", self->done), d0_inout("fused", self->fused),
                                d0_scalar("factor", D0_U16, &factor),
                                d0_scalar("nudge", D0_I8, &nudge), d0_f32("gain", gain),
                                d0_f64("scale", scale), d0_seed(SEED, SETTLE_STREAM, step))));
}

walk record_walk(d0_runtime *runtime, int64_t rows)
{
    walk self = create_walk(runtime, rows);
    self.loop = begin_loop(runtime);
    launch_walk_step(&self, 0);
    ASSERT_OK(d0_loop_end(self.loop));
    return self;
}

void set_last_step(const walk *self, int64_t step)
{
    ASSERT_OK(d0_array_write(self->last, &step, sizeof step));
}

static void step_model(walk *self, int64_t step)
{
    const int64_t rows = self->model.rows;
    const philox_key key = stream_key(SEED, STIR_STREAM, (int64_t)((uint64_t)step + STIR_OFFSET));
    float *x = self->model.x;
    for (int64_t i = 0; i < rows * WALK_WIDTH; i++)
        x[i] = x[i] * 0.5F + self->model.bias +
               block_uniform(stream_block(key, i / WALK_WIDTH, i % WALK_WIDTH, 0));
    float *total =
        reference_reduce((host_matrix){D0_F32, rows, WALK_WIDTH, x}, D0_SUM, D0_AXIS_ALL);
    uint32_t bits;
    memcpy(&bits, total, sizeof bits);
    self->model.total = *total;
    free(total);
    self->model.digest = self->model.digest * factor + (uint32_t)nudge + bits + (uint32_t)step +
                         stream_block(stream_key(SEED, SETTLE_STREAM, step), 0, 0, 0).x;
    self->model.bias = (float)((double)((float)(self->model.digest >> 24) * gain) * scale);
}

void assert_walked(walk *self, int64_t first, int64_t end)
{
    for (int64_t step = first; step < end; step++)
        step_model(self, step);
    ASSERT_HOLDS(self->digest, &self->model.digest);
    ASSERT_HOLDS(self->total, &self->model.total);
    ASSERT_HOLDS(self->x, self->model.x);
}

void end_walk(walk *self)
{
    free(self->model.x);
}

static d0_status count_rows(void *context, const d0_piece *piece)
{
    census *counts = context;
    if (piece->step < 0 || piece->step >= MANY_STEPS)
        return d0_error_set(D0_ERR_CALLBACK, "there is no step %lld", (long long)piece->step);
    if (piece->step > 0 && piece->step == counts->failing_step &&
        piece->device == counts->last_device)
        return d0_error_set(D0_ERR_IO, "the census failed");
    counts->rows_by_step[piece->step] += (int)piece->rows;
    return D0_OK;
}

void launch_census(census *counts, d0_array *x)
{
    d0_runtime *runtime = d0_array_runtime(x);
    counts->last_device = d0_runtime_device_count(runtime) - 1;
    ASSERT_OK(d0_launch_function(runtime, count_rows, NULL, counts, D0_ARGS(d0_inout("x", x))));
}
