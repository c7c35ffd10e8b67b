/* How a product is cut up in the CPU shape. cl/blas/gemm_parts.cl has the same structs. */
#ifndef D0B_CPU_PLAN_H
#define D0B_CPU_PLAN_H

#include "backends.h"

enum {
    TILE_ROWS = 6,    /* cl/blas/gemm_tiles.cl spells them out */
    DEPTH = 256,      /* of a block of k, at most */
    DOT_DEPTH = 1024, /* the same for BY_DOTS; the narrowest panel holds it */
    LANES = 16,       /* the interleaved sums of a dot product */
    ROW_PART = 1024,  /* a task's columns, at most */
};

enum {
    BY_TILES,
    BY_ROWS,    /* a row of c is a sum of b's rows, which are contiguous */
    BY_DOTS,    /* an element of c is a dot product */
    BY_JOINING, /* c is the sum of k contiguous matrices in b, b.row apart */
};

/* A matrix's strides in elements, after any transposition. */
typedef struct layout {
    int64_t offset, batch, segment, row, column;
} layout;

/* A task is task_rows by task_columns of c, for one batch and one segment of k, which it takes in
 * blocks of `depth`. Bits depend on the method, the segments and the depth, and not on the rest. */
typedef struct gemm_plan {
    int64_t method, packs_a;
    int64_t m, n, k, batches, segments, segment_depth, depth, task_rows, task_columns;
    layout a, b, c, bias;
} gemm_plan;

/* What follows from the device and the type. */
typedef struct tiling {
    int64_t element_bytes;
    int64_t width, vectors; /* a tile's row is `vectors` registers of `width` elements */
    int64_t packed_rows;    /* of a, that local memory takes */
    int64_t cores;
} tiling;

/* Everything but the tasks. If `exchanged`, it is the plan of c's transpose, with b for a. */
gemm_plan d0b_cpu_plan(bool *exchanged, const d0_product *product);

/* How many batches' segments the workspace holds at a time. */
int64_t d0b_cpu_batches_at_once(const gemm_plan *plan);

/* Sets the tasks' extents, and returns the number of groups. */
int64_t d0b_cpu_cut_tasks(gemm_plan *plan, const tiling *tiles);

#endif
