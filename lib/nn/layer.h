/* What a kind of layer does in a pass, and what it is handed. */
#ifndef D0N_LAYER_H
#define D0N_LAYER_H

#include "graph.h"

/* One layer in one pass. The split arrays have the shape (rows, elements of the node). Tensors are
 * flat shared arrays.
 *
 * A layer on ragged nodes has their entries for rows, and is not run if there are none. But a kind
 * that works on items has the batch's rows, and for a ragged node a ragged array of the shape
 * (rows, D0_RAGGED, elements). Its row state is of its output's kind. */
typedef struct layer_run {
    d0_model *model;
    d0_runtime *runtime;
    const d0_node *node;
    bool is_training;
    int64_t rows;
    d0_array *items; /* if the rows are entries, a ragged array with their items' lengths */
    int64_t grain;   /* the model's, or 0 */

    /* Random numbers are keyed on these, the node's index and a row's number from `first_row` on.
     * The backward pass has the forward pass's. */
    uint64_t seed;
    int64_t pass, first_row;

    d0_array *inputs[MOST_INPUTS]; /* backward, only if the kind keeps them */
    d0_array *output;              /* likewise */
    d0_array *tensors[MOST_TENSORS];

    /* It does the work of the ReLU that follows: y = y <= 0 ? 0 : y. */
    bool rectifies;
    /* It goes back through the ReLU before its first input too: dx = x <= 0 ? 0 : dx. */
    bool masks;

    /* Backward alone. */
    d0_array *output_gradient;
    d0_array *input_gradients[MOST_INPUTS]; /* to overwrite; NULL for those that are not wanted */
    struct sample_taker *samples;           /* NULL unless gradients are taken row by row */
} layer_run;

typedef struct layer_kind {
    const char *name;
    bool keeps_inputs, keeps_output; /* for the backward pass */
    /* It works element by element, so its output may be its first input's array, and that input's
     * gradient the array of the output's. */
    bool works_in_place;
    bool passes_gradient;       /* each input's gradient is the output's, so it has no `backward` */
    bool can_rectify, can_mask; /* see layer_run; one that keeps its output cannot rectify */
    bool works_on_items;
    bool can_stack;       /* it takes tensors that are stacked, and so NULL in its run */
    bool has_no_gradient; /* its output is constant, as a mask is */
    bool mixes_rows_in_training;
    bool draws_in_training; /* random numbers, so its rows must have their numbers in the batch */

    d0_status (*forward)(const layer_run *run);

    /* Gives each parameter's gradient to d0n_launch_gradient, and writes those of the inputs that
     * are wanted. It is not called if it has neither to do. */
    d0_status (*backward)(const layer_run *run);

    /* The rest may be NULL. After a training pass, updates statistics by launches that have
     * d0_when(is_sound). It has the tensors and its shared state. */
    d0_status (*settle)(const layer_run *run, d0_array *is_sound);

    /* During the backward pass: overwrites `squares`, of the shape (rows, 1), with the squared norm
     * of each row's gradient of one tensor, without forming that. It leaves *is_done false where
     * forming it is cheaper. */
    d0_status (*square_norms)(bool *is_done, const layer_run *run, int tensor, d0_array *squares);

    /* Likewise: true if each row's gradient of the tensor is the outer product of its rows in two
     * arrays, or with NULL for `factors`, its row of `values`. */
    bool (*factorise)(d0_array **factors, d0_array **values, const layer_run *run, int tensor);

    /* For a kind that calls d0n_note_fault: sets the message, for the row of the batch. */
    void (*describe_fault)(const d0_node *node, int64_t row, const char *value);

    void (*free_settings)(void *settings);
} layer_kind;

/* The argument by which a row kernel on the batch's rows reports a bad integer: it sets `fault` to
 * LONG_MAX, or else to d0_row << 32 | (uint)clamp(value, INT_MIN, INT_MAX). Call the second after
 * it.
 */
d0_arg d0n_fault_argument(const layer_run *run);
d0_status d0n_note_fault(const layer_run *run);

/* Short for that and d0_launch. */
d0_status d0n_launch(d0_model *model, d0_form form, const char *code, const char *helpers,
                     d0_args args);

typedef struct named_array {
    const char *name;
    d0_array *array;
} named_array;

/* Element code that has done with `from` when it sets `to`, so that the two may be one array. */
d0_status d0n_launch_map(d0_model *model, const char *code, const char *helpers, named_array from,
                         named_array to, d0_args others);

/* Launches a host function whose context is the node, in the model's grains. */
d0_status d0n_launch_function(const layer_run *run, d0_piece_fn function, d0_args args);

/* The same, with one more argument, "sums": the function writes a sum over each grain of its rows,
 * one after the other, and these are added up into `total`, a flat shared float32 array. */
d0_status d0n_launch_sums(const layer_run *run, d0_array *total, d0_piece_fn function,
                          d0_args args);

/* As d0n_launch_sums, for the gradient of the node's tensor number `tensor`, as that lies. For
 * per-sample gradients, each grain is one row and the sums are not added up. */
d0_status d0n_launch_gradient(const layer_run *run, int tensor, d0_piece_fn function, d0_args args);

/* The same where all but `count` elements from `first` on are 0, and the sums have those alone. Not
 * for per-sample gradients. */
d0_status d0n_launch_gradient_within(const layer_run *run, int tensor, int64_t first, int64_t count,
                                     d0_piece_fn function, d0_args args);

/* In such a function: the rows of a grain, or 0 if all the piece's rows go together. Where it is
 * not 0, a grain's bits must not depend on the piece that it is in, nor on the device's cores. */
int64_t d0n_piece_grain(const d0_piece *piece);

/* Per-sample gradients take sums for each row, unless all the rows are entries of one item. */
static inline bool sums_each_row(const layer_run *run)
{
    return run->samples && !(run->items && row_count(d0_array_shape(run->items)) == 1);
}

/* What d0n_piece_grain will give in the function of d0n_launch_sums or d0n_launch_gradient. */
static inline int64_t grain_of_sums(const layer_run *run)
{
    return sums_each_row(run) ? 1 : run->grain;
}

enum { STATE_SLOTS = MOST_INPUTS + MOST_TENSORS + 1 };

/* A flat shared float32 array that the model keeps for the node, made at the first call. */
d0_status d0n_shared_state(d0_array **state, const layer_run *run, int slot, int64_t elements);

/* A split array of the shape (rows, elements), whose values last until the end of the node's
 * backward pass. One that is first asked for there is a temporary. */
d0_status d0n_row_state(d0_array **state, const layer_run *run, int slot, d0_type type,
                        int64_t elements);

/* ---- Layers that others build on ---- */

/* A linear layer with this weight and bias. Its input and options are checked already. */
d0_status d0n_add_linear(d0_node **y, d0_node *x, const char *name, const tensor_spec tensors[2],
                         const d0_layer_options *options);

extern const layer_kind *const d0n_relu;

/* What `rectifies` and `masks` ask for, as launches of their own after the layer's. */
d0_status d0n_rectify(const layer_run *run);
d0_status d0n_mask(const layer_run *run);

/* Turns each row, a matrix of `lines` by `columns`, over. */
typedef struct transposition {
    int64_t lines, columns;
} transposition;

extern const layer_kind d0n_transposition;

/* The mean of each row's elements, in the shape (). */
d0_status d0n_row_mean(d0_node **y, d0_node *x);

/* Takes each row of `x` as lines of the tensor's size, and gives their sum as its gradient: a
 * bias's, if `x` is the output's gradient. */
d0_status d0n_launch_line_sums(const layer_run *run, int tensor, d0_array *x);

#endif
