/* Optimisers, which update all of a model's parameters as PyTorch's do. */
#ifndef DIM0_NN_OPTIMIZER_H
#define DIM0_NN_OPTIMIZER_H

#include <dim0/nn/model.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct d0_optimizer d0_optimizer;

typedef enum d0_method {
    D0_SGD = 1,
    D0_ADAM = 2,
    D0_ADAMW = 3,
} d0_method;

/* Start it with D0_INIT(d0_optimizer_options), and then d0_optimizer_defaults. */
typedef struct d0_optimizer_options {
    size_t size;
    d0_method method;
    uint32_t flags; /* D0_NESTEROV */
    double learning_rate, weight_decay;
    double momentum;              /* SGD */
    double beta1, beta2, epsilon; /* Adam and AdamW */
} d0_optimizer_options;

enum { D0_NESTEROV = 1 };

/* Fills in PyTorch's defaults. Start `options` with D0_INIT(d0_optimizer_options). Since 0 is a
 * value of its own for each field, none stands for a default. */
D0_API d0_status d0_optimizer_defaults(d0_optimizer_options *options, d0_method method);

/* An optimiser of all the model's parameters. A setting of another method must be 0. */
D0_API d0_status d0_optimizer_create(d0_optimizer **optimizer, d0_model *model,
                                     const d0_optimizer_options *options);

/* Its work goes on. */
D0_API void d0_optimizer_free(d0_optimizer **optimizer);

/* Updates the parameters from their gradients. Returns at once. */
D0_API d0_status d0_optimizer_step(d0_optimizer *optimizer);

/* A forward pass in training mode, a backward pass and a step. */
D0_API d0_status d0_optimizer_train_step(d0_optimizer *optimizer, d0_batch batch);

/* The learning rate of later steps. */
D0_API d0_status d0_optimizer_set_learning_rate(d0_optimizer *optimizer, double learning_rate);
D0_API double d0_optimizer_learning_rate(const d0_optimizer *optimizer);

/* Waits, and counts the steps that took effect. It returns a fault. */
D0_API d0_status d0_optimizer_steps(int64_t *steps, d0_optimizer *optimizer);

/* ---- The state, to pass it to or from another library ---- */

/* Sets the count of steps, on which Adam's correction of its bias depends. */
D0_API d0_status d0_optimizer_set_steps(d0_optimizer *optimizer, int64_t steps);

/* What it keeps for each parameter, by PyTorch's names: "exp_avg" and "exp_avg_sq", or
 * "momentum_buffer", or nothing. NULL past the last. */
D0_API const char *d0_optimizer_moment_name(const d0_optimizer *optimizer, int64_t index);

/* As d0_model_read and d0_model_write, for a parameter's moment. */
D0_API d0_status d0_optimizer_read(d0_optimizer *optimizer, const char *tensor, const char *moment,
                                   void *data, size_t bytes);
D0_API d0_status d0_optimizer_write(d0_optimizer *optimizer, const char *tensor, const char *moment,
                                    const void *data, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
