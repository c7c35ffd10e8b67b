/* Checkpoints: safetensors files with the model's tensors under PyTorch's names, and the rest under
 * "optimizer.". */
#ifndef DIM0_NN_CHECKPOINT_H
#define DIM0_NN_CHECKPOINT_H

#include <dim0/nn/dataset.h>
#include <dim0/nn/optimizer.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Waits, and replaces `path` only once the new file is whole and on disk. A fault of the model, or
 * a tensor that is not finite, fails it. `optimizer` and `dataset` may be NULL; without both, the
 * file is a PyTorch state_dict and no more. */
D0_API d0_status d0_checkpoint_save(const char *path, d0_model *model, d0_optimizer *optimizer,
                                    const d0_dataset *dataset);

/* Restores what is given, so that training goes on as if it had not stopped. With `optimizer` and
 * `dataset` NULL it loads the weights alone, from a checkpoint or from PyTorch's safetensors. A
 * file that does not fit is refused, by the name of the tensor or setting, and nothing changes.
 *
 * The caller's batch size and optimiser's settings stay. The learning rate becomes the saved one,
 * unless it has been set, or the two optimisers were created with different rates. A fault that has
 * not been told is dropped. */
D0_API d0_status d0_checkpoint_load(const char *path, d0_model *model, d0_optimizer *optimizer,
                                    d0_dataset *dataset);

#ifdef __cplusplus
}
#endif

#endif
