/* Kernels of the CPU shape that multiply by tiles which stay in registers. */
#ifndef D0N_LAYERS_REGISTER_TILES_H
#define D0N_LAYERS_REGISTER_TILES_H

#include "addon.h"

/* A launch has so many, where it can, since cores are seldom equally free. */
enum { TASKS_A_CORE = 4 };

/* What the sizes of tiles and tasks follow from. */
typedef struct processor {
    int64_t width;        /* the floats in a register */
    int64_t panel;        /* the registers across all but the last panel of channels */
    int64_t cache_floats; /* in a core's own cache */
    int64_t cores;
} processor;

processor d0n_processor_of(const d0_device_info *device);

int64_t d0n_panel_count(const processor *cpu, int64_t channels);

/* The most tasks that so many multiplications repay. */
int64_t d0n_worthwhile_tasks(const processor *cpu, double multiplications);

/* Enqueues a kernel that is written with cl/nn/register_tiles.cl. `more` goes between the two. It
 * has tiles for the panels of so many channels, or for 0, of any number. */
d0_status d0n_enqueue_tiles(const d0_piece *piece, const processor *cpu, int64_t channels,
                            const char *more, const char *source, const char *name, int64_t groups,
                            const d0_piece_value *values, size_t count);

#endif
