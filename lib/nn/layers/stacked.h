/* The linear layers of a stack, in which each sub-model has its own rows, weights and biases. */
#ifndef D0N_STACKED_H
#define D0N_STACKED_H

#include "views.h"

/* ---- stacked_linear.c ---- */

d0_status d0n_stacked_linear_forward(const layer_run *run);
d0_status d0n_stacked_linear_backward(const layer_run *run);

typedef struct stacked_arguments {
    d0_arg items[16];
    size_t count;
    views *held;
} stacked_arguments;

typedef d0_arg (*array_role)(const char *name, d0_array *array);

/* Adds `array`, as a ragged array with a row for each sub-model. */
d0_status d0n_bind_stacked_rows(stacked_arguments *list, const layer_run *run, array_role role,
                                const char *name, d0_array *array);

/* Enqueues a kernel that is written with cl/nn/stacked_cpu.cl. */
d0_status d0n_enqueue_stacked_tiles(const d0_piece *piece, const char *source, const char *name,
                                    int64_t groups, const d0_piece_value *values, size_t count);

/* ---- perceptron.c ---- */

/* Where it pays, makes one layer of each run of them in the model's pass. No bit changes. */
d0_status d0n_join_perceptrons(d0_model *model);

#endif
