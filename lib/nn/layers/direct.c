#include "direct.h"

extern const char d0n_cl_nn_direct_parts[];

processor d0n_processor_of(const d0_device_info *device)
{
    /* A CPU's local memory is its second cache, where the driver knows that. */
    const int64_t cache = larger(256 * KIB, smaller((int64_t)device->local_memory, 2 * MIB));
    const int64_t width = device->vector_width >= 16 ? 16 : device->vector_width >= 8 ? 8 : 4;
    /* Processors with 16 floats a register have 32 of them, and the others may have only 16. */
    return (processor){width, width == 16 ? 4 : 2, cache / (int64_t)sizeof(float),
                       larger(device->compute_units, 1)};
}

/* A last panel of one register would be slow, so where panels have two, it joins the one before. */
int64_t d0n_panel_count(const processor *cpu, int64_t channels)
{
    const int64_t vectors = divide_up(channels, cpu->width);
    return cpu->panel == 2 ? larger(vectors / 2, 1) : divide_up(vectors, cpu->panel);
}

int64_t d0n_worthwhile_tasks(const convolution_job *job, const processor *cpu)
{
    const double least_work = 1 << 19; /* multiplications that repay waking a core */
    const double work = (double)job->rows * (double)output_pixels(&job->of->by) *
                        (double)patch_depth(job->of) * (double)job->of->features;
    const int64_t most = cpu->cores > 1 ? cpu->cores * TASKS_A_CORE : 1;
    return work / least_work < (double)most ? larger((int64_t)(work / least_work), 1) : most;
}

d0_status d0n_enqueue_direct(const convolution_job *job, const char *source, const char *more,
                             const char *name, int64_t groups, const d0_piece_value *values,
                             size_t count)
{
    const processor cpu = d0n_processor_of(&job->device);
    char *definitions = d0a_format("#define WIDTH %d\n#define PANEL %d\n%s%s", (int)cpu.width,
                                   (int)cpu.panel, more, d0n_cl_nn_direct_parts);
    if (!definitions)
        return FAIL_HOST_MEMORY();
    const d0_piece_kernel kernel = {sizeof kernel, source, definitions, name, 1};
    const d0_status status = d0_piece_enqueue(job->piece, &kernel, groups, values, count);
    free(definitions);
    return status;
}
