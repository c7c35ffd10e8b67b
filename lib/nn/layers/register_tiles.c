#include "register_tiles.h"

extern const char d0n_cl_nn_register_tiles[];

processor d0n_processor_of(const d0_device_info *device)
{
    /* A CPU's local memory is its second cache, where the driver knows that. */
    const int64_t cache = larger(256 * KIB, smaller((int64_t)device->local_memory, 2 * MIB));
    return (processor){register_floats(device), tile_registers(device),
                       cache / (int64_t)sizeof(float), larger(device->compute_units, 1)};
}

/* A last panel of one register would be slow, so where panels have two, it joins the one before. */
int64_t d0n_panel_count(const processor *cpu, int64_t channels)
{
    const int64_t vectors = divide_up(channels, cpu->width);
    return cpu->panel == 2 ? larger(vectors / 2, 1) : divide_up(vectors, cpu->panel);
}

int64_t d0n_worthwhile_tasks(const processor *cpu, double multiplications)
{
    const double tasks = multiplications / (1 << 19); /* fewer do not repay waking a core */
    const int64_t most = cpu->cores > 1 ? cpu->cores * TASKS_A_CORE : 1;
    return tasks < (double)most ? larger((int64_t)tasks, 1) : most;
}

static int panel_widths(const processor *cpu, int64_t channels)
{
    if (channels == 0)
        return cpu->panel == 4 ? 0x1e : 0xe;
    const int64_t others = d0n_panel_count(cpu, channels) - 1;
    const int64_t last = divide_up(channels, cpu->width) - others * cpu->panel;
    return 1 << last | (others > 0) << cpu->panel;
}

d0_status d0n_enqueue_tiles(const d0_piece *piece, const processor *cpu, int64_t channels,
                            const char *more, const char *source, const char *name, int64_t groups,
                            const d0_piece_value *values, size_t count)
{
    char *definitions = d0a_format(
        "#define WIDTH %d\n#define PANEL %d\n#define PANEL_WIDTHS %d\n%s%s", (int)cpu->width,
        (int)cpu->panel, panel_widths(cpu, channels), d0n_cl_nn_register_tiles, more);
    if (!definitions)
        return FAIL_HOST_MEMORY();
    const d0_piece_kernel kernel = {sizeof kernel, source, definitions, name, 1};
    const d0_status status = d0_piece_enqueue(piece, &kernel, groups, values, count);
    free(definitions);
    return status;
}
