/* The upper part of a reduction's tree within one task: launches of cl/fold.cl. cl/tree.cl explains
 * nodes and caps. */
#ifndef D0I_EXEC_TREE_H
#define D0I_EXEC_TREE_H

#include "exec/piece.h"

enum {
    NO_CAP = 62,
    MOST_LEAVES_A_PUSH = 1 << 18, /* for leaves that are written out one by one */
};

int64_t d0i_count_nodes(range leaves, int cap);

/* The most nodes that any range of so many leaves has without a cap. */
static inline int64_t most_nodes(int64_t leaves)
{
    return smaller(leaves, 2 * (int64_t)log2_down(leaves) + 1);
}

/* The most that a stack holds on the way through these leaves. */
static inline int64_t stack_depth(range leaves)
{
    const int64_t count = range_length(leaves);
    return leaves.first == 0 ? smaller(count, log2_down(count) + 1) : most_nodes(count);
}

typedef enum tree_ending {
    GO_ON,
    GIVE_NODES,   /* the fewest that list the leaves */
    GIVE_PARTIAL, /* of all the leaves as if they were numbered from 0 */
    GIVE_RESULT,
} tree_ending;

/* An operation's code, and the numbers that its d0_finish takes. */
typedef struct folding {
    const reducer *reducer;
    program *const *programs;
    int64_t divisor, modulus;
} folding;

/* Partials on the device: a row of them a node, `stride` apart. */
typedef struct nodes {
    location at;
    int64_t stride;
    range leaves;
    int cap;
} nodes;

typedef struct tree {
    task *work;
    const folding *how;
    range leaves;
    int64_t width;
    tree_ending ending;
    location out; /* which the task must already use */
    size_t slot;  /* for the stack, unless it is given */
    memory *stack;
} tree;

/* Adds the next leaves. The push that completes them brings the ending; without leaves, an empty
 * one does. */
d0_status d0i_tree_push(tree *self, nodes given);

#endif
