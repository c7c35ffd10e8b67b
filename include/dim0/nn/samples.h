/* Per-sample gradients. The batch may have any number of rows, since it is taken in parts. The
 * model's tensors, gradients and metrics stay as they are, and its latest pass is forgotten.
 *
 * `mode` is D0_TRAINING or D0_EVALUATION. Batch norm in training mode ties the rows together, and
 * is refused. Dropout has the masks that the next training pass will have.
 *
 * Unlike passes, both calls wait for their work, and return its failure or its fault. A fault from
 * an earlier pass is returned before anything is written. As always, telling a fault clears the
 * model's gradients. */
#ifndef DIM0_NN_SAMPLES_H
#define DIM0_NN_SAMPLES_H

#include <dim0/nn/model.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Overwrites `gradients`, a split float32 array of the shape (rows, d0_model_parameter_count). Row
 * i is the gradient of row i's loss: each parameter flat, from its `column` on. To stream them to a
 * file, pass an array from d0_writer_create. After a failure its values mean nothing, so discard
 * that writer. */
D0_API d0_status d0_model_sample_gradients(d0_array *gradients, d0_model *model, d0_batch batch,
                                           d0_mode mode);

/* A new split array of the Euclidean norm of each such row. The rows are never formed. */
D0_API d0_status d0_model_sample_norms(d0_array **norms, d0_model *model, d0_batch batch,
                                       d0_mode mode);

#ifdef __cplusplus
}
#endif

#endif
