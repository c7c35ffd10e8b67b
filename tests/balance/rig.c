#include "rig.h"

#include "reference.h"

#include <stdlib.h>

/* Of all the devices' kernels together, if all were slow. */
static const double STEP_SECONDS = 0.04;

void load_paced_layer(void)
{
    prepare_layer();
    setenv("POCL_DEVICES", "basic basic basic basic", 1);
    gpu = strict_gpu_find();
    ck_assert_msg(gpu, "the OpenCL loader did not load the layer");
}

d0_options rig_options(const char *devices)
{
    d0_options options = D0_INIT(d0_options);
    options.devices = devices;
    options.kernel_shape = D0_KERNEL_SHAPE_GPU;
    return options;
}

rig *open_bare_rig(d0_options options)
{
    rig *self = allocate(1, sizeof *self);
    uint64_t seed = 5;
    for (int i = 0; i < ELEMENTS; i++)
        self->host[i] = (uint32_t)next_random(&seed);
    ASSERT_OK(d0_runtime_open(&self->runtime, &options));
    self->stir = make_kernel(self->runtime, D0_ELEMENT, "x = x * 69069u + 1;");
    return self;
}

rig *open_rig(d0_options options)
{
    rig *self = open_bare_rig(options);
    self->x = split_array(self->runtime, D0_U32, D0_SHAPE(ROWS, COLUMNS), self->host);
    return self;
}

void close_rig(rig *self)
{
    close_runtime(self->runtime);
    free(self);
}

static void set_speeds(const rig *self)
{
    for (int i = 0; i < DEVICES; i++)
        gpu->set_speed(i, self->slow_devices >> i & 1 ? self->slow_speed : 0);
}

void slow_down(rig *self, unsigned devices)
{
    gpu->set_speed(STRICT_GPU_ALL, 1);
    stir(self);
    const int64_t before = TOTAL(kernel_nanoseconds);
    stir(self);
    self->slow_devices = devices;
    self->slow_speed = 1e-9 * (double)(TOTAL(kernel_nanoseconds) - before) / STEP_SECONDS;
    set_speeds(self);
}

void slow_down_further(rig *self)
{
    self->slow_speed *= 0.95;
    set_speeds(self);
}

void stir_on_host(rig *self)
{
    for (int i = 0; i < ELEMENTS; i++)
        self->host[i] = self->host[i] * 69069 + 1;
}

void stir(rig *self)
{
    ASSERT_OK(d0_launch(self->stir, D0_ARGS(d0_inout("x", self->x))));
    ASSERT_OK(d0_runtime_wait(self->runtime, D0_FOREVER));
    stir_on_host(self);
}

d0_status sum_x(d0_array **sum, rig *self)
{
    return d0_reduce(sum, make_kernel(self->runtime, D0_EXPRESSION, "x"), D0_SUM, D0_AXIS_ALL,
                     D0_ARGS(d0_in("x", self->x), d0_result_type(D0_F32)));
}

void assert_sum(const rig *self, d0_array *sum)
{
    static float values[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        values[i] = (float)self->host[i];
    void *expected =
        reference_reduce((host_matrix){D0_F32, ROWS, COLUMNS, values}, D0_SUM, D0_AXIS_ALL);
    ASSERT_HOLDS(sum, expected);
    free(expected);
}

double share_of(const rig *self, int device)
{
    double shares[DEVICES];
    ASSERT_OK(d0_runtime_split(shares, self->runtime, d0_runtime_device_count(self->runtime)));
    return shares[device];
}
