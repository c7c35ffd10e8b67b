/* What a model keeps of its nodes, from a forward pass to the backward pass and beyond. */
#ifndef D0N_PASS_H
#define D0N_PASS_H

#include "model.h"
#include "pool.h"

typedef struct node_state {
    const d0_node *node; /* NULL for a view, or a node that the model lacks */
    d0_node *stand_in;   /* `node`, if that is the pass's own, and does several layers' work */
    bool serves_output, serves_loss;
    int readers;           /* among the model's layers; the output and the loss have one more */
    bool rectifies, masks; /* as in its runs */
    bool is_rectified, is_masked; /* of a ReLU: its neighbours do its forward or backward work */
    d0_array *shared[STATE_SLOTS];
    buffer_pool entries; /* of a ragged input, for all nodes with its lengths */
    int64_t first_entry; /* likewise: the number of the pass's first in the whole batch */

    /* Of the latest pass. The value has a user for each use that is yet to come. */
    int uses;
    buffer *value, *gradient, *row_state[STATE_SLOTS];
    bool needs_gradient;
} node_state;

typedef struct pass_state {
    buffer_pool pool;
    layer_run common; /* what all layers of the pass are told */
    bool has_output, has_loss;
    const d0_node *missing_input; /* for want of which there is no loss */
    bool can_go_back;
    bool has_input_gradients;
    int count;
    node_state nodes[]; /* by index in the graph */
} pass_state;

#define FOR_NODES(state, pass)                                                                     \
    for (node_state *state = (pass)->nodes; state < (pass)->nodes + (pass)->count; state++)        \
        if (state->node)

static inline node_state *state_of(pass_state *pass, const d0_node *node)
{
    return &pass->nodes[node->holder->index];
}

static inline buffer_pool *pool_of(pass_state *pass, const d0_node *node)
{
    return node->lengths ? &pass->nodes[node->lengths->index].entries : &pass->pool;
}

/* A buffer's array, as the node's layer takes it. */
static inline d0_array *array_for(const d0_node *node, const buffer *values)
{
    return node->kind->works_on_items && values->items ? values->items : values->array;
}

static inline bool takes_part(const pass_state *pass, const node_state *state)
{
    return state->serves_output || (state->serves_loss && pass->has_loss);
}

/* Finds the nodes that the model's output and loss need. */
d0_status d0n_pass_create(d0_model *model);
void d0n_pass_destroy(pass_state *pass);

void d0n_pass_forget(d0_model *model);

const d0_node *d0n_pass_node(const d0_model *model, int index);
bool d0n_pass_has_kind(const d0_model *model, const layer_kind *kind);

d0_status d0n_check_mode(d0_mode mode);

/* Refuses ragged arrays whose lengths differ. The names are for messages. */
d0_status d0n_check_same_lengths(const d0_array *a, const char *a_name, const d0_array *b,
                                 const char *b_name);

/* Refuses an array that is not some rows of the node's type and shape. `what` names it. */
d0_status d0n_check_rows_of(const d0_array *array, const d0_model *model, const d0_node *node,
                            const char *what);

/* Refuses feeds without a name or an array, and two of one name. */
d0_status d0n_check_feeds(d0_batch batch);

/* NULL if the batch has none of that name. */
d0_array *d0n_find_feed(d0_batch batch, const char *name);

/* The first of the model's inputs that the batch lacks, or NULL. */
const d0_node *d0n_missing_input(const d0_model *model, d0_batch batch);

/* The common part, with the node and its tensors. */
layer_run d0n_run_of(const d0_model *model, const d0_node *node);

void d0n_drop_row_state(node_state *state);

/* Names the layer in the message, and forgets the pass. */
d0_status d0n_layer_failed(d0_model *model, const d0_node *node, d0_status status);

/* Takes over `seed`, the gradient of `start`. */
d0_status d0n_go_back(d0_model *model, const d0_node *start, buffer *seed, bool to_inputs);

/* Gives each row's loss this gradient, and goes back from there. */
d0_status d0n_go_back_from_loss(d0_model *model, float gradient, bool to_inputs);

/* A new split array of rows of the node's shape, with the buffer's values or else zeros. */
d0_status d0n_copy_out(d0_array **copy, const d0_model *model, const d0_node *node,
                       const buffer *values);

/* `sum` may be either of the others. */
d0_status d0n_add_arrays(d0_model *model, d0_array *sum, d0_array *a, d0_array *b);

void d0n_kernels_destroy(struct kernel_shelf *shelf);

#endif
