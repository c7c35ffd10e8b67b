#include "cpu_plan.h"

enum {
    THIN_ROWS = 2, /* up to so many rows leave too much of a tile idle */
    MOST_SEGMENTS = 64,
    LEAST_SEGMENT_DEPTH = 1024,
    MOST_PARTIALS = 512 * KIB, /* elements */
    TASK_BYTES = 256 * KIB,    /* of a, which should stay in the second cache */
    TASKS_A_CORE = 4,
    GROUPS_A_CORE = 32,
    NEAR_BYTES = 1280, /* the longest stride along k that the caches follow well */
    REUSES = 8,        /* tiles across c, which repay a copy of a */
};

/* In the units of work_of: what repays a second launch, and what repays waking a core. */
static const double SEGMENT_WORK = 1 << 22, GROUP_WORK = 1 << 19;

/* Multiplications, with an allowance for moving each matrix once. */
static double work_of(int64_t m, int64_t n, int64_t k)
{
    return ((double)m + TILE_ROWS) * ((double)n + TILE_ROWS) * ((double)k + TILE_ROWS);
}

static int64_t at_most(double wanted, int64_t most)
{
    return wanted < (double)most ? larger((int64_t)wanted, 1) : most;
}

/* Never falls as an extent grows. */
static int64_t wanted_segments(int64_t m, int64_t n, int64_t k)
{
    const int64_t most = smaller(k / LEAST_SEGMENT_DEPTH, MOST_SEGMENTS);
    return larger(at_most(work_of(m, n, k) / SEGMENT_WORK, most), 1);
}

int64_t d0b_cpu_workspace_elements(const d0_product *largest)
{
    const int64_t segments = wanted_segments(largest->m, largest->n, largest->k);
    const double all = (double)segments * (double)largest->m * (double)largest->n;
    return segments > 1 ? at_most(all * (double)larger(largest->batches, 1), MOST_PARTIALS) : 0;
}

int64_t d0b_cpu_batches_at_once(const gemm_plan *plan)
{
    return MOST_PARTIALS / (plan->segments * plan->m * plan->n);
}

static layout transposed(layout self)
{
    return (layout){self.offset, self.batch, self.segment, self.column, self.row};
}

static layout layout_of(d0_piece_matrix matrix, bool is_transposed)
{
    const layout stored = {matrix.offset, matrix.batch_stride, 0, matrix.row_stride, 1};
    return is_transposed ? transposed(stored) : stored;
}

/* The length of equal parts of `extent` that are multiples of `unit`, and within `most` if that is.
 */
static int64_t even_part(int64_t extent, int64_t most, int64_t unit)
{
    const int64_t units = divide_up(extent, unit);
    return divide_up(units, divide_up(units, larger(most / unit, 1))) * unit;
}

/* A small c has too few tasks for the cores, so a long k is cut too. */
static void cut_depth(gemm_plan *plan)
{
    const int64_t room = larger(MOST_PARTIALS / plan->m / plan->n, 1);
    const int64_t segments = smaller(wanted_segments(plan->m, plan->n, plan->k), room);
    plan->segment_depth = divide_up(plan->k, segments * LANES) * LANES;
    plan->segments = divide_up(plan->k, plan->segment_depth);
    plan->depth =
        even_part(plan->segment_depth, plan->method == BY_DOTS ? DOT_DEPTH : DEPTH, LANES);
}

gemm_plan d0b_cpu_plan(bool *exchanged, const d0_product *product)
{
    const bool a_is_transposed = product->flags & D0_TRANSPOSE_A;
    bool b_is_transposed = product->flags & D0_TRANSPOSE_B;
    gemm_plan plan = {.m = product->m,
                      .n = product->n,
                      .k = product->k,
                      .batches = product->batches,
                      .a = layout_of(product->a, a_is_transposed),
                      .b = layout_of(product->b, b_is_transposed),
                      .c = layout_of(product->c, false),
                      .bias = {product->bias.offset, product->bias.batch_stride, 0, 0, 1}};
    *exchanged = plan.n == 1 && plan.m > 1;
    if (*exchanged) {
        const layout a = plan.a;
        plan.m = product->n;
        plan.n = product->m;
        plan.a = transposed(plan.b);
        plan.b = transposed(a);
        plan.c = transposed(plan.c);
        plan.bias = transposed(plan.bias);
        b_is_transposed = !a_is_transposed;
    }
    /* Below LANES, the two thin methods give the same bits, so strides may choose. */
    if (plan.m > THIN_ROWS)
        plan.method = BY_TILES;
    else if (plan.k < LANES ? plan.b.column != 1 : b_is_transposed || plan.n == 1)
        plan.method = BY_DOTS;
    else
        plan.method = BY_ROWS;
    cut_depth(&plan);
    return plan;
}

static int64_t task_count(const gemm_plan *plan)
{
    return divide_up(plan->m, plan->task_rows) * divide_up(plan->n, plan->task_columns) *
           plan->segments * plan->batches;
}

/* Lines of a that lie far apart share few sets of the caches, so a block of them does not stay. */
static bool is_worth_packing(const gemm_plan *plan, const tiling *tiles)
{
    const bool is_reused = plan->n >= REUSES * tiles->width * tiles->vectors;
    if (plan->a.column == 1)
        return is_reused && plan->a.row * tiles->element_bytes > NEAR_BYTES;
    return plan->a.row == 1 &&
           plan->a.column * tiles->element_bytes > (is_reused ? NEAR_BYTES / 4 : NEAR_BYTES);
}

int64_t d0b_cpu_cut_tasks(gemm_plan *plan, const tiling *tiles)
{
    const bool tiled = plan->method == BY_TILES;
    const int64_t row_unit = tiled ? TILE_ROWS : plan->method == BY_JOINING ? 1 : plan->m;
    const int64_t column_unit = plan->method == BY_DOTS ? 1 : tiles->width * tiles->vectors;
    plan->packs_a = tiled && is_worth_packing(plan, tiles);
    const int64_t most_rows =
        plan->packs_a ? tiles->packed_rows : TASK_BYTES / tiles->element_bytes / plan->depth;
    plan->task_rows = even_part(plan->m, most_rows, row_unit);
    plan->task_columns = even_part(plan->n, ROW_PART, column_unit);

    const double work = work_of(plan->m, plan->n, plan->k) * (double)plan->batches;
    const int64_t groups = at_most(work / GROUP_WORK, tiles->cores * GROUPS_A_CORE);
    /* Each cut packs the other operand again, so square tasks cost least. */
    while (task_count(plan) < smaller(groups, tiles->cores * TASKS_A_CORE)) {
        const bool has_rows = plan->task_rows > row_unit;
        const bool has_columns = plan->task_columns > column_unit;
        if (has_rows && (!has_columns || plan->task_rows > plan->task_columns))
            plan->task_rows = even_part(plan->task_rows, plan->task_rows - 1, row_unit);
        else if (has_columns)
            plan->task_columns = even_part(plan->task_columns, plan->task_columns - 1, column_unit);
        else
            break;
    }
    return smaller(groups, task_count(plan));
}
