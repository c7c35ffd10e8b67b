/* The order of every reduction: a binary tree aligned on the leaves' indices. It is written as
 * macros, since the team form needs it for any type and operation.
 *
 * A node is a full subtree: 2^level leaves from a multiple of 2^level. A range of leaves is listed
 * as the fewest nodes of at most level `cap`, in order. lib/exec/tree.c counts them likewise. */

#define D0_NO_CAP 62
#define D0_STACK_DEPTH 62

typedef struct {
    long first;
    int level;
} d0_node;

D0_INLINE int d0_level_at(long at, long end, int cap)
{
    return 63 - (int)max(clz(end - at), clz((at | 1L << cap) & -(at | 1L << cap)));
}

/* How many nodes of that level follow one another there. */
D0_INLINE long d0_run_at(long at, long end, int cap, int level)
{
    return level == cap ? (end - at) >> cap : 1;
}

D0_INLINE d0_node d0_find_node(long first, long end, int cap, long ordinal)
{
    for (;;) {
        const int level = d0_level_at(first, end, cap);
        const long run = d0_run_at(first, end, cap, level);
        if (ordinal < run)
            return (d0_node){first + (ordinal << level), level};
        ordinal -= run;
        first += run << level;
    }
}

/* What a work-group has when rows go in `parts`: `length` elements from `start` of a node's rows.
 * Its partial belongs at `place`, in [part][row]. */
typedef struct {
    d0_node node;
    long start, length, place;
} d0_part;

D0_INLINE d0_part d0_find_part(long group, long first, long end, int cap, long parts,
                               long part_length, long row_length)
{
    const long ordinal = group / parts;
    const long part = group - ordinal * parts;
    const long start = part * part_length;
    return (d0_part){d0_find_node(first, end, cap, ordinal), start,
                     d0_least(part_length, row_length - start), part * (end - first) + ordinal};
}

D0_INLINE long d0_count_nodes(long first, long end, int cap)
{
    long count = 0;
    while (first < end) {
        const int level = d0_level_at(first, end, cap);
        const long run = d0_run_at(first, end, cap, level);
        count += run;
        first += run << level;
    }
    return count;
}

/* A binary counter of subtrees: entry k is in use if bit k of the number pushed so far is set.
 * `value` is a variable, and is overwritten. */
#define D0_PUSH(stack, pushed, value, combine)                                                     \
    do {                                                                                           \
        int d0_bit = 0;                                                                            \
        for (; (pushed) >> d0_bit & 1; d0_bit++)                                                   \
            (value) = combine((stack)[d0_bit], (value));                                           \
        (stack)[d0_bit] = (value);                                                                 \
    } while (0)

/* The same for the last value, which leaves the whole tree's result in `value`. */
#define D0_PUSH_LAST(stack, pushed, value, combine)                                                \
    do {                                                                                           \
        for (int d0_bit = 0; (pushed) >> d0_bit; d0_bit++)                                         \
            if ((pushed) >> d0_bit & 1)                                                            \
                (value) = combine((stack)[d0_bit], (value));                                       \
    } while (0)

#define D0_ADD(a, b) ((a) + (b))
#define D0_LESSER(a, b) ((b) < (a) || (b) != (b) ? (b) : (a))
#define D0_GREATER(a, b) ((b) > (a) || (b) != (b) ? (b) : (a))

/* Compilers may swap the operands of a sum, and with them the sign and payload of a NaN. */
#define D0_CANONICAL(type, value) ((value) != (value) ? (type)d0_nan() : (value))

D0_INLINE float d0_nan(void)
{
    return as_float(0x7fc00000);
}
