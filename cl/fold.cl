/* The upper part of the tree: kernels that combine nodes of `width` partials each, column by
 * column. They depend on the operation alone, and serve every kernel form. */

#define D0_CLIMB_LEVELS 4
#define D0_CLIMB_NODES (1 << D0_CLIMB_LEVELS)

/* Negative in an idle group. */
D0_INLINE long d0_item(long group)
{
    return group * (long)get_local_size(0) + (long)get_local_id(0);
}

/* One level. In a loop over the levels, compilers would keep `values` in memory. */
#define D0_JOIN_PAIRS(values, count, apart)                                                        \
    _Pragma("unroll") for (int i = 0; i < D0_CLIMB_NODES; i += 2 * (apart))                        \
    {                                                                                              \
        if ((apart) < (count))                                                                     \
            (values)[i] = d0_combine((values)[i], (values)[i + (apart)]);                          \
    }

/* `count` is a power of two, at most D0_CLIMB_NODES. */
D0_INLINE d0_partial d0_join_nodes(global const d0_partial *nodes, long stride, int count)
{
    d0_partial values[D0_CLIMB_NODES];
#pragma unroll
    for (int i = 0; i < D0_CLIMB_NODES; i++)
        values[i] = nodes[(i & (count - 1)) * stride];
    D0_JOIN_PAIRS(values, count, 1);
    D0_JOIN_PAIRS(values, count, 2);
    D0_JOIN_PAIRS(values, count, 4);
    D0_JOIN_PAIRS(values, count, 8);
    return values[0];
}

/* Lists the same leaves again, under a cap that is D0_CLIMB_LEVELS higher. */
D0_ENTRY void d0_climb(D0_GRID, global const d0_partial *nodes, long offset, long stride,
                       long first, long end, int cap, long width, global d0_partial *out,
                       long out_count)
{
    const long item = d0_item(D0_OWN_GROUP);
    if (item < 0 || item >= out_count * width)
        return;
    const long ordinal = item / width;
    const d0_node node = d0_find_node(first, end, cap + D0_CLIMB_LEVELS, ordinal);
    const int count = node.level > cap ? 1 << (node.level - cap) : 1;
    nodes += offset + d0_count_nodes(first, node.first, cap) * stride + (item - ordinal * width);
    out[item] = d0_join_nodes(nodes, stride, count);
}

/* As tree_ending in lib/exec/tree.h. */
enum { D0_GO_ON, D0_GIVE_NODES, D0_GIVE_PARTIAL, D0_GIVE_RESULT };

/* `stack` lists the leaves from `stack_first` to `first` without a cap. This adds those up to
 * `end`, joining each node with its sibling once both are there. A work-item has `span` columns,
 * which is 1 in the GPU shape. */
D0_ENTRY __attribute__((min_vector_width(512))) void
d0_merge(D0_GRID, global const d0_partial *nodes, long offset, long stride, long first, long end,
         int cap, long width, global d0_partial *stack, long stack_first, int span, int ending,
         global d0_partial *out, long out_offset, long divisor, long modulus)
{
    const long column = d0_item(D0_OWN_GROUP) * span;
    const int columns = d0_least(D0_GROUP > 1 ? 1 : span, width - column);
    if (column < 0 || columns <= 0)
        return;
    long depth = d0_count_nodes(stack_first, first, D0_NO_CAP);
    stack += column;
    offset += column;
    out_offset += column;

#if D0_GROUP > 1
    /* Each step waits for memory, so it takes many nodes. */
    for (long at = first; at < end; depth++) {
        const int level = d0_level_at(at, end, min(cap + D0_CLIMB_LEVELS, D0_NO_CAP));
        const int count = level > cap ? 1 << (level - cap) : 1;
        long start = at;
        long size = 1L << level;
        d0_partial right = d0_join_nodes(nodes + offset, stride, count);
        offset += count * stride;
        at += size;
        for (; (start & size) && start - size >= stack_first; start -= size, size *= 2)
            right = d0_combine(stack[--depth * width], right);
        stack[depth * width] = right;
    }
#else
    for (long at = first; at < end; offset += stride, depth++) {
        long start = at;
        long size = 1L << d0_level_at(at, end, cap);
        global const d0_partial *right = nodes + offset;
        at += size;
        for (; (start & size) && start - size >= stack_first; start -= size, size *= 2) {
            global d0_partial *left = stack + --depth * width;
            for (int c = 0; c < columns; c++)
                left[c] = d0_combine(left[c], right[c]);
            right = left;
        }
        if (right == nodes + offset)
            for (int c = 0; c < columns; c++)
                stack[depth * width + c] = right[c];
    }
#endif

    if (ending == D0_GO_ON)
        return;
    if (ending == D0_GIVE_NODES) {
        for (long node = 0; node < depth; node++)
            for (int c = 0; c < columns; c++)
                out[out_offset + node * width + c] = stack[node * width + c];
        return;
    }
    for (long node = depth - 2; node >= 0; node--)
        for (int c = 0; c < columns; c++)
            stack[node * width + c] =
                d0_combine(stack[node * width + c], stack[(node + 1) * width + c]);
    for (int c = 0; c < columns; c++) {
        d0_partial total = D0_EMPTY;
        if (depth > 0)
            total = stack[c];
        if (ending == D0_GIVE_PARTIAL)
            out[out_offset + c] = total;
        else
            ((global d0_final *)out)[out_offset + c] = d0_finish(total, divisor, modulus);
    }
}
