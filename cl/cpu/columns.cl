/* Reducing over dimension 0, for `width` columns from `first_column`. A work-group has one node of
 * rows and `block` columns, and writes them to out[node]. `batch_level` is such that a batch fits
 * `work`, and `cap` is at most D0_COLUMN_DEPTH above it. */

D0_KERNEL void d0_main(D0_GRID, D0_PARAMETERS, long first, long end, int cap, int batch_level,
                       long first_column, long width, int block, global d0_partial *out)
{
    d0_partial work[1 << D0_COLUMN_BATCH_LEVEL] __attribute__((aligned(128)));
    d0_partial stack[D0_COLUMN_DEPTH * D0_COLUMN_BLOCK] __attribute__((aligned(128)));
    const long group = D0_OWN_GROUP;
    if (group < 0)
        return;
    const long blocks = (width + block - 1) / block;
    const long ordinal = group / blocks;
    const long column = (group - ordinal * blocks) * block;
    const int columns = d0_least(block, width - column);
    const d0_node node = d0_find_node(first, end, cap, ordinal);
    const int rows = 1 << min(node.level, batch_level);
    const int batches = (1L << node.level) / rows;

    for (int batch = 0; batch < batches; batch++) {
        const long row = node.first + (long)batch * rows;
        d0_evaluate_block(D0_ARGUMENTS, row * d0_row_length + first_column + column, rows, columns,
                          columns, work);
        for (int apart = 1; apart < rows; apart *= 2) {
            D0_EACH_CELL (pair, rows / (2 * apart), c, columns) {
                const int left = 2 * apart * pair * columns + c;
                work[left] = d0_combine(work[left], work[left + apart * columns]);
            }
        }
        int bit = 0;
        for (; batch >> bit & 1; bit++)
            D0_EACH (c, columns)
                work[c] = d0_combine(stack[bit * D0_COLUMN_BLOCK + c], work[c]);
        if (batch < batches - 1)
            D0_EACH (c, columns)
                stack[bit * D0_COLUMN_BLOCK + c] = work[c];
        else
            D0_EACH (c, columns)
                out[ordinal * width + column + c] = work[c];
    }
}
