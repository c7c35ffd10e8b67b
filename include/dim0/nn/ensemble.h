/* Ensembles: many separate sub-models in one gradient step, each with its own data and loss, and
 * each on one device. */
#ifndef DIM0_NN_ENSEMBLE_H
#define DIM0_NN_ENSEMBLE_H

#include <dim0/nn/optimizer.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct d0_ensemble d0_ensemble;

/* Start it with D0_INIT(d0_submodel). Many may have the same nodes. */
typedef struct d0_submodel {
    size_t size;
    const char *name; /* for messages and checkpoints; else its number */
    d0_node *output, *loss;
    d0_batch data; /* all its inputs, which are copied */
} d0_submodel;

/* Start it with D0_INIT(d0_ensemble_options). */
typedef struct d0_ensemble_options {
    size_t size;
    uint64_t seed;
    /* The shared part: names of layers or parameters, such as "trunk" for "trunk.0.weight" and all
     * else under it. Sub-models that have such a tensor have one and the same, and it gets the sum
     * of their gradients. */
    const char *const *shared;
    size_t shared_count;
} d0_ensemble_options;

/* An ensemble of `count` sub-models, with one optimiser for all. `options` may be NULL. */
D0_API d0_status d0_ensemble_create(d0_ensemble **ensemble, d0_runtime *runtime,
                                    const d0_submodel *submodels, int64_t count,
                                    const d0_optimizer_options *optimizer,
                                    const d0_ensemble_options *options);
D0_API void d0_ensemble_free(d0_ensemble **ensemble);

/* ---- Passes over all sub-models ---- */

/* Waits for the losses. A fault or a failure names its sub-model, and changes none. */
D0_API d0_status d0_ensemble_forward(d0_ensemble *ensemble, d0_mode mode);

/* The gradients of the sum of the losses. It waits, and one that is not finite is a fault. */
D0_API d0_status d0_ensemble_backward(d0_ensemble *ensemble);

/* The optimiser's step. It needs a backward pass, and none that failed since. */
D0_API d0_status d0_ensemble_update(d0_ensemble *ensemble);

/* All three, in training mode. */
D0_API d0_status d0_ensemble_step(d0_ensemble *ensemble);

/* The learning rate of later updates. */
D0_API d0_status d0_ensemble_set_learning_rate(d0_ensemble *ensemble, double learning_rate);
D0_API double d0_ensemble_learning_rate(const d0_ensemble *ensemble);

/* The updates so far. */
D0_API int64_t d0_ensemble_steps(const d0_ensemble *ensemble);

/* ---- One sub-model, between passes ---- */

enum { D0_ALL_SUBMODELS = -1 };

/* Of the latest forward pass. D0_ALL_SUBMODELS gives the sum of the losses. */
D0_API d0_status d0_ensemble_loss(double *loss, d0_ensemble *ensemble, int64_t submodel);
D0_API d0_status d0_ensemble_read_output(d0_ensemble *ensemble, int64_t submodel, void *data,
                                         size_t bytes);

/* Replaces the inputs that `data` has, from the next forward pass on. With all of them, the number
 * of rows may change. It waits for them, and copies them. */
D0_API d0_status d0_ensemble_set_data(d0_ensemble *ensemble, int64_t submodel, d0_batch data);

/* As d0_model_tensor_count and d0_model_describe. D0_ALL_SUBMODELS gives the shared part's. */
D0_API int64_t d0_ensemble_tensor_count(const d0_ensemble *ensemble, int64_t submodel);
D0_API d0_status d0_ensemble_describe_tensor(d0_tensor_info *info, d0_ensemble *ensemble,
                                             int64_t submodel, int64_t tensor);

/* As d0_model_read and its kin. A shared tensor answers to D0_ALL_SUBMODELS too. */
D0_API d0_status d0_ensemble_read(d0_ensemble *ensemble, int64_t submodel, const char *tensor,
                                  void *data, size_t bytes);
D0_API d0_status d0_ensemble_write(d0_ensemble *ensemble, int64_t submodel, const char *tensor,
                                   const void *data, size_t bytes);
D0_API d0_status d0_ensemble_read_gradient(d0_ensemble *ensemble, int64_t submodel,
                                           const char *tensor, void *data, size_t bytes);

/* Start it with D0_INIT(d0_submodel_info); the library fills in the rest. */
typedef struct d0_submodel_info {
    size_t size;
    const char *name; /* valid as long as the ensemble */
    int64_t rows;
    int64_t stack; /* those of one number run together; -1 if it runs as a task */
    int64_t device;
} d0_submodel_info;

D0_API d0_status d0_ensemble_describe(d0_submodel_info *info, d0_ensemble *ensemble,
                                      int64_t submodel);

/* ---- Checkpoints. They are as in checkpoint.h. A sub-model's tensors stand under its name and a
 * dot, as in a ModuleList or ModuleDict, and the shared ones under their own. ---- */

/* With the optimiser, so that training goes on as if it had not stopped, but without the data. */
D0_API d0_status d0_ensemble_save(const char *path, d0_ensemble *ensemble);
D0_API d0_status d0_ensemble_load(const char *path, d0_ensemble *ensemble);

/* The tensors alone: a PyTorch state_dict, or that part of a checkpoint. */
D0_API d0_status d0_ensemble_save_weights(const char *path, d0_ensemble *ensemble);
D0_API d0_status d0_ensemble_load_weights(const char *path, d0_ensemble *ensemble);

#ifdef __cplusplus
}
#endif

#endif
