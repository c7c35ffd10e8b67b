#include "rig.h"

#include <stdlib.h>

/* Of all rows on one device of speed 1. */
static const double STEP_SECONDS = 0.1;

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
    self->stir =
        make_kernel(self->runtime, D0_ELEMENT, "for (int i = 0; i < 32; i++) x = x * 69069u + 1;");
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

void pace_devices(rig *self, void (*step)(rig *), const double *speeds)
{
    if (self->unit_speed == 0) {
        gpu->set_speed(STRICT_GPU_ALL, 1);
        step(self);
        const int64_t before = TOTAL(kernel_nanoseconds);
        step(self);
        self->unit_speed = 1e-9 * (double)(TOTAL(kernel_nanoseconds) - before) / STEP_SECONDS;
    }
    for (int i = 0; i < DEVICES; i++)
        gpu->set_speed(i, speeds[i] * self->unit_speed);
}

void stir_on_host(rig *self)
{
    uint32_t factor = 1;
    uint32_t offset = 0;
    for (int i = 0; i < 32; i++) {
        factor *= 69069;
        offset = offset * 69069 + 1;
    }
    for (int i = 0; i < ELEMENTS; i++)
        self->host[i] = self->host[i] * factor + offset;
}

void stir(rig *self)
{
    ASSERT_OK(d0_launch(self->stir, D0_ARGS(d0_inout("x", self->x))));
    ASSERT_OK(d0_runtime_wait(self->runtime, D0_FOREVER));
    stir_on_host(self);
}

double share_of(const rig *self, int device)
{
    double shares[DEVICES];
    ASSERT_OK(d0_runtime_split(shares, self->runtime, d0_runtime_device_count(self->runtime)));
    return shares[device];
}
