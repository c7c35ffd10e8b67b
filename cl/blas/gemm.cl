/* Matrix products in the CPU shape.
 *
 * k is taken in blocks. An element's sum over a block starts from 0 and is then added to c, so
 * neither the tile nor the task changes a bit. */

/* Takes the last digit off a number in mixed bases. */
D0_INLINE long take_digit(long *number, long base)
{
    if (base == 1)
        return 0;
    const long digit = *number % base;
    *number /= base;
    return digit;
}

D0_PIECE_KERNEL(gemm, gemm_plan plan, real alpha, real beta, global const real *all_a,
                global const real *all_b, global real *all_c, global const real *all_bias)
{
    local real packed[PACKED_ROWS * DEPTH] __attribute__((aligned(64)));
    D0_FIND_GROUP(group);
    real panel[PANEL] __attribute__((aligned(64))) = {0};
    real sums[ROW_PART] __attribute__((aligned(64))) = {0};

    const long across = (plan.n - 1) / plan.task_columns + 1;
    const long down = (plan.m - 1) / plan.task_rows + 1;
    const long tasks = across * down * plan.segments * plan.batches;
    const long share = tasks / d0_groups, spare = tasks % d0_groups;
    const long first_task = group * share + d0_least(group, spare);
    for (long task = first_task; task < first_task + share + (group < spare); task++) {
        long batch = task;
        const long column = take_digit(&batch, across) * plan.task_columns;
        const long row = take_digit(&batch, down) * plan.task_rows;
        const long segment = take_digit(&batch, plan.segments);
        const int rows = d0_least(plan.task_rows, plan.m - row);
        const int columns = d0_least(plan.task_columns, plan.n - column);
        const long end = d0_least((segment + 1) * plan.segment_depth, plan.k);
        target c = {all_c + place(plan.c, batch, segment, row, column),
                    plan.c.row,
                    plan.c.column,
                    all_bias ? all_bias + place(plan.bias, batch, 0, row, column) : 0,
                    plan.bias.column,
                    alpha,
                    beta};
        for (long p = segment * plan.segment_depth; p < end; p += plan.depth) {
            const int depth = d0_least(plan.depth, end - p);
            operand a = {all_a + place(plan.a, batch, 0, row, p), plan.a.row, plan.a.column};
            const operand b = {all_b + place(plan.b, batch, 0, p, column), plan.b.row,
                               plan.b.column};
            if (plan.method == BY_TILES) {
                by_tiles(c, a, b, rows, columns, depth, plan.packs_a, packed, panel, sums);
            } else {
                for (int i = 0; i < rows; i++, a.at += a.row) {
                    if (plan.method == BY_ROWS)
                        by_rows(sums, a, b, columns, depth);
                    else if (plan.method == BY_DOTS)
                        by_dots(sums, a, b, columns, depth, panel);
                    else
                        join_segments(sums, b.at + (row + i) * plan.n, b.row, columns, depth);
                    finish_row(c, i, 0, sums, columns);
                }
            }
            c.beta = 1;
            c.bias = 0;
        }
    }
}
