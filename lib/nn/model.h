/* A model's state. */
#ifndef D0N_MODEL_H
#define D0N_MODEL_H

#include "layer.h"

#include <stdatomic.h>

typedef struct model_tensor {
    const tensor *of;
    int64_t offset;   /* in the flat arrays, or -1 unless it is a parameter */
    int64_t column;   /* likewise, among the per-sample gradients */
    int uses;         /* by the model's layers */
    d0_array *values; /* flat; of a parameter, a view */
    d0_array *gradient;
    d0_array *addend;  /* for a further share of the gradient; made when there is one */
    bool has_gradient; /* from this backward pass */
    bool is_stacked;   /* it has no arrays of its own, and `offset` is its column in a stack's */
} model_tensor;

/* What the passes have found. It lies on the devices, so that no step waits for the host. */
typedef struct ledger {
    d0_array *is_sound; /* one int32, for d0_when: 0 from a fault until it is told */
    d0_array *sums, *counts;
    d0_array *batch_loss, *batch_hits, *batch_fault;
} ledger;

struct d0_model {
    atomic_int references;
    d0_runtime *runtime;
    d0_graph *graph;
    const d0_node *output, *loss;
    uint64_t seed;
    int64_t grain;
    int64_t training_passes;

    model_tensor *tensors;
    int tensor_count;
    int *tensor_numbers; /* by index in the graph; -1 for those that the model lacks */
    int64_t parameter_count, flat_elements;
    /* Flat shared arrays of all parameters, with zeros between them. Without any, one element. */
    d0_array *parameters, *gradients;

    /* In the model of a stack of sub-models, those two are split, with a row for each sub-model.
     * `slots` is then ragged, with one entry for each, on its device. */
    d0_array *slots;
    d0_array *one; /* likewise: a shared 1, by which products add up lines */

    ledger book;
    struct kernel_shelf *kernels;
    struct pass_state *pass;
};

/* A model without nodes or tensors; NULL if the host is out of memory. */
d0_model *d0n_model_shell(d0_runtime *runtime);

/* A model that knows its nodes and tensors, but has no arrays yet. */
d0_status d0n_model_outline(d0_model **model, d0_runtime *runtime, d0_node *output, d0_node *loss);

d0_model *d0n_model_retain(d0_model *model);
void d0n_model_release(d0_model *model);

static inline model_tensor *tensor_in(const d0_model *model, const tensor *of)
{
    return &model->tensors[model->tensor_numbers[of->index]];
}

static inline d0_type type_of(const tensor *self)
{
    return self->spec.role == COUNTER ? D0_I64 : D0_F32;
}

static inline size_t bytes_of(const tensor *self)
{
    return (size_t)self->elements * d0_type_size(type_of(self));
}

/* Finds the tensors of the model's nodes. */
d0_status d0n_model_list_tensors(d0_model *model);

/* For a list that has room. */
void d0n_append_tensor(d0_model *model, const tensor *of);

/* The offset of one more parameter. */
int64_t d0n_take_flat_room(d0_model *model, int64_t elements);

/* Gives the listed tensors their arrays and first values. */
d0_status d0n_model_make_tensors(d0_model *model);
void d0n_model_free_tensors(d0_model *model);

/* The first values of a model's next tensor, in PyTorch's layout. `streams` starts as the model's
 * seed. With NULL for `values`, it passes over them. */
void d0n_draw_values(float *values, const tensor *of, uint64_t *streams);

/* Float32 zeros that lie as the parameters do. */
d0_status d0n_make_beside_parameters(d0_array **made, const d0_model *model, d0_shape shape);

/* Between a tensor's flat array and host data in PyTorch's layout. */
d0_status d0n_check_tensor_bytes(const tensor *of, const char *name, size_t bytes);
d0_status d0n_read_values(d0_array *array, const tensor *of, void *data);
d0_status d0n_write_values(d0_array *array, const tensor *of, const void *data);

/* By any of its names; NULL, and no error, if there is none. */
model_tensor *d0n_find_tensor(const d0_model *model, const char *name);

/* Waits for the passes so far. Returns their failure, or their fault, which that clears. */
d0_status d0n_model_check(d0_model *model);

/* The metrics of training so far, bit for bit, for a checkpoint. */
typedef struct tally {
    float loss[2]; /* a sum, and what its rounding has lost */
    int64_t rows, hits;
} tally;

d0_status d0n_read_tally(tally *training, d0_model *model);
d0_status d0n_write_tally(d0_model *model, const tally *training);

/* ---- Passes ---- */

/* Checks the batch for a pass, as d0_model_forward does, and finds its rows. */
d0_status d0n_check_batch(int64_t *rows, const d0_model *model, d0_batch batch, bool needs_loss);

/* The first layer whose output for a row depends on other rows, or NULL. */
const d0_node *d0n_row_mixer(const d0_model *model, d0_mode mode);

/* A measure of a pass's memory: the elements of one row in all nodes. */
int64_t d0n_pass_row_elements(const d0_model *model);

/* The forward and backward pass of a checked batch, whose rows are numbered from `first_row` on,
 * from a gradient of 1 for each row's loss. Parameters' gradients go to `samples`. Faults count,
 * but no metrics or statistics. */
d0_status d0n_sample_pass(d0_model *model, d0_batch batch, d0_mode mode, int64_t first_row,
                          int64_t rows, struct sample_taker *samples);

/* What d0n_launch_gradient does during such a pass. */
d0_status d0n_take_samples(const layer_run *run, int tensor, d0_piece_fn function, d0_args args);

/* Launches `function` with grains of one row, and `sums`, of the shape (rows, elements), as "sums".
 */
d0_status d0n_launch_row_sums(const layer_run *run, d0_array *sums, d0_piece_fn function,
                              d0_args args);

/* d0_model_forward, but it leaves no metrics or statistics, and the next pass draws alike. */
d0_status d0n_trial_pass(d0_model *model, d0_batch batch, d0_mode mode);

/* After such a pass in training mode, makes up for the statistics. */
d0_status d0n_settle(d0_model *model);

/* The forward pass of a stack, on feeds that are ragged as its pool is. It enters no loss. */
d0_status d0n_stacked_pass(d0_model *model, d0_batch batch, d0_mode mode);

/* d0_model_forward in inference mode, on rows that are numbered from `first_row` on: with the loss,
 * or without it and with the output copied into `target`. */
d0_status d0n_evaluate_batch(int64_t *rows, d0_model *model, d0_batch batch, int64_t first_row);
d0_status d0n_predict_into(d0_array *target, d0_model *model, d0_batch batch, int64_t first_row);

#endif
