/* Data sets: rows that are taken in batches. A field that fits goes to each device once, in its
 * stored type; of any other, batches are fetched ahead of the steps that need them. */
#ifndef DIM0_NN_DATASET_H
#define DIM0_NN_DATASET_H

#include <dim0/nn/model.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct d0_dataset d0_dataset;

/* Start it with D0_INIT(d0_dataset_options). */
typedef struct d0_dataset_options {
    size_t size;
    int64_t batch_rows;
    int64_t grain; /* the model's, so that no row of a batch has to move */
    uint64_t seed;
    bool shuffle;     /* the order of an epoch then depends on the seed and its number alone */
    bool stream;      /* keep no field on the devices, even if it fits */
    char reserved[6]; /* 0 */
} d0_dataset_options;

/* A data set without fields. It needs `options`, with `batch_rows` of 1 or more. */
D0_API d0_status d0_dataset_create(d0_dataset **dataset, d0_runtime *runtime,
                                   const d0_dataset_options *options);

/* Waits until its fields are no longer read. */
D0_API void d0_dataset_free(d0_dataset **dataset);

/* ---- Fields. Each is named for a model's input, and all have the same number of rows. Add them
 * before the first batch. ---- */

/* A value v reaches the model as the float32 v * scale[c] + shift[c], where c is its index on axis
 * 1. Start it with D0_INIT(d0_scaling). Without one, floats become float32 and integers stay. */
typedef struct d0_scaling {
    size_t size;
    int64_t channels; /* the extent of axis 1, or 1 to treat all alike */
    const float *scale, *shift;
} d0_scaling;

/* `values` must stay as they are until the data set is freed. */
D0_API d0_status d0_dataset_add_host(d0_dataset *dataset, const char *name, d0_type type,
                                     d0_shape shape, const void *values, const d0_scaling *scaling);

/* A member as d0_file_load takes it, from a file that the data set opens for itself. */
D0_API d0_status d0_dataset_add_file(d0_dataset *dataset, const char *name, const char *path,
                                     const char *key, const d0_scaling *scaling);

/* `source` is called as a backing's is. `context` is in use until the data set is freed. */
D0_API d0_status d0_dataset_add_source(d0_dataset *dataset, const char *name, d0_type type,
                                       d0_shape shape, d0_source_fn source, void *context,
                                       const d0_scaling *scaling);

/* For a ragged input. `shape` is (rows, D0_RAGGED, ...), and the rest is as for
 * d0_ragged_from_offsets. The offsets are copied, but `values` must stay as they are until the data
 * set is freed. A scaling's channels are along the first axis of an entry. */
D0_API d0_status d0_dataset_add_ragged(d0_dataset *dataset, const char *name, d0_type type,
                                       d0_shape shape, const int64_t *offsets, const void *values,
                                       size_t bytes, const d0_scaling *scaling);

/* ---- Batches ---- */

D0_API int64_t d0_dataset_rows(const d0_dataset *dataset);

/* The batches in an epoch. The last may be short. */
D0_API int64_t d0_dataset_batches(const d0_dataset *dataset);

/* Takes the next batch, going on to the next epoch after the last. It waits only for rows that have
 * yet to be read; if that fails, the position stays. The batch and its arrays are the data set's,
 * until its next call. A loop cannot record it. */
D0_API d0_status d0_dataset_next(d0_batch *batch, d0_dataset *dataset);

/* Where the next batch starts: in which epoch, and after how many of its rows. */
D0_API d0_status d0_dataset_tell(int64_t *epoch, int64_t *row, const d0_dataset *dataset);
D0_API d0_status d0_dataset_seek(d0_dataset *dataset, int64_t epoch, int64_t row);

/* ---- Inference over all rows in their stored order. The data set's position stays. ---- */

/* Waits for the loss and accuracy over all rows. It first resets the metrics of evaluation. */
D0_API d0_status d0_model_evaluate(d0_metrics *metrics, d0_model *model, d0_dataset *dataset);

/* A new split array of the outputs, which is ragged if they are. Waits. */
D0_API d0_status d0_model_predict(d0_array **outputs, d0_model *model, d0_dataset *dataset);

#ifdef __cplusplus
}
#endif

#endif
