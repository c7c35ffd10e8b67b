/* Models: a graph with its tensors on a runtime. Passes are launches, and return at once.
 *
 * A label, index or length out of range, or a loss that is not finite, is a *fault*. From that pass
 * on, no step changes the model or its optimiser, until a call that waits for results has returned
 * the fault as D0_ERR_VALUE. Training can then go on. */
#ifndef DIM0_NN_MODEL_H
#define DIM0_NN_MODEL_H

#include <dim0/nn/graph.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct d0_model d0_model;

/* Start it with D0_INIT(d0_model_options). */
typedef struct d0_model_options {
    size_t size;
    uint64_t seed; /* of the initial values and of dropout */
    /* Above 0, the reproducible mode: a batch goes in grains of so many rows, and on like devices
     * no bit depends on the split. */
    int64_t grain;
} d0_model_options;

/* A model of the layers that `output` and `loss` need. `loss` has one value a row, whose mean over
 * the batch is the model's loss; it may be NULL, and so may `options`. */
D0_API d0_status d0_model_create(d0_model **model, d0_runtime *runtime, d0_node *output,
                                 d0_node *loss, const d0_model_options *options);

/* Its work goes on, and an optimiser of it stays usable. */
D0_API void d0_model_free(d0_model **model);

/* As they were given to d0_model_create. */
D0_API d0_runtime *d0_model_runtime(const d0_model *model);
D0_API int64_t d0_model_grain(const d0_model *model);

/* ---- Passes ---- */

/* An array for the input of that name: its rows are the batch's. */
typedef struct d0_feed {
    const char *name;
    d0_array *array;
} d0_feed;

/* The inputs of a pass, from D0_BATCH, d0_batch_of or a data set. */
typedef struct d0_batch {
    const d0_feed *feeds;
    size_t count;
} d0_batch;

/* A batch that refers to `feeds` without copying them. */
D0_API d0_batch d0_batch_of(const d0_feed *feeds, size_t count);

/* Dropout and batch norm depend on it. */
typedef enum d0_mode {
    D0_TRAINING = 1,
    D0_EVALUATION = 2,
    D0_INFERENCE = 3, /* evaluation that keeps nothing for a backward pass */
} d0_mode;

/* Computes the output and, if the batch has the inputs for it, the loss. Feeds that the model does
 * not take are passed over. Do not write to the arrays before the backward pass. */
D0_API d0_status d0_model_forward(d0_model *model, d0_batch batch, d0_mode mode);

/* A new split array of the latest forward pass's output. If that depends on indices or lengths
 * which the device checks, it waits, and returns their fault. */
D0_API d0_status d0_model_output(d0_array **output, d0_model *model);

/* Waits for the latest forward pass's loss. */
D0_API d0_status d0_model_loss(double *loss, d0_model *model);

/* Start it with D0_INIT(d0_backward_options). */
typedef struct d0_backward_options {
    size_t size;
    d0_array *output_gradient; /* to start from, in place of the loss */
    bool input_gradients;      /* keep those too, for d0_model_input_gradient */
    bool accumulate;           /* add to the parameters' gradients, rather than replace them */
    char reserved[6];          /* 0 */
} d0_backward_options;

/* Computes the gradients, once for each forward pass, and before a step, a write or a load changes
 * the tensors. `options` may be NULL. */
D0_API d0_status d0_model_backward(d0_model *model, const d0_backward_options *options);

/* A new split array of the gradient with respect to a float input. */
D0_API d0_status d0_model_input_gradient(d0_array **gradient, d0_model *model, const char *input);

/* Start it with D0_INIT(d0_metrics); the library fills in the rest. */
typedef struct d0_metrics {
    size_t size;
    int64_t rows;
    double loss;     /* the mean over those rows; NaN without any */
    double accuracy; /* the share of them whose greatest logit is the label's; NaN without labels */
} d0_metrics;

/* Waits, and sums up the passes with a loss since the last reset. Training counts apart from the
 * other two modes. */
D0_API d0_status d0_model_metrics(d0_metrics *metrics, d0_model *model, d0_mode mode);
D0_API d0_status d0_model_reset_metrics(d0_model *model, d0_mode mode);

/* Start it with D0_INIT(d0_check_options). */
typedef struct d0_check_options {
    size_t size;
    double step;      /* relative to a value, or to 1 if that is less; 1/512 */
    double tolerance; /* relative to a slope; 0.01 */
    int64_t probes;   /* elements to try in each parameter and input; 16 */
} d0_check_options;

/* Compares the backward pass with finite differences of the forward pass, for the output and for
 * the loss. D0_ERR_VALUE names the first element whose gradient is wrong. The model and the batch
 * stay as they are, but its latest pass is forgotten. `options` may be NULL. */
D0_API d0_status d0_model_check_gradients(d0_model *model, d0_batch batch, d0_mode mode,
                                          const d0_check_options *options);

/* ---- Tensors, in the order of their layers, and in PyTorch's layouts ---- */

/* Start it with D0_INIT(d0_tensor_info); the library fills in the rest. */
typedef struct d0_tensor_info {
    size_t size;
    const char *name; /* valid as long as the model */
    d0_type type;     /* float32, but for num_batches_tracked */
    d0_shape shape;
    int64_t column; /* a parameter's first among the per-sample gradients; -1 for a statistic */
} d0_tensor_info;

/* Tied weights count once, and answer to all their names. */
D0_API int64_t d0_model_tensor_count(const d0_model *model);
D0_API d0_status d0_model_describe(d0_tensor_info *info, const d0_model *model, int64_t tensor);

/* The number of the tensor that answers to `name`, or -1. */
D0_API int64_t d0_model_find_tensor(const d0_model *model, const char *name);

/* The elements of all parameters. */
D0_API int64_t d0_model_parameter_count(const d0_model *model);

/* As d0_array_read and d0_array_write. A read returns a fault. */
D0_API d0_status d0_model_read(d0_model *model, const char *tensor, void *data, size_t bytes);
D0_API d0_status d0_model_write(d0_model *model, const char *tensor, const void *data,
                                size_t bytes);
D0_API d0_status d0_model_read_gradient(d0_model *model, const char *tensor, void *data,
                                        size_t bytes);
D0_API d0_status d0_model_write_gradient(d0_model *model, const char *tensor, const void *data,
                                         size_t bytes);

#ifdef __cplusplus
} /* extern "C" */
#endif

/* D0_BATCH({"x", x}, {"labels", labels}) is a batch for use in the call that it stands in. */
#ifdef __cplusplus
extern "C++" inline d0_batch d0_batch_from(std::initializer_list<d0_feed> feeds)
{
    return d0_batch_of(feeds.begin(), feeds.size());
}
#define D0_BATCH(...) d0_batch_from({__VA_ARGS__})
#else
#define D0_BATCH(...)                                                                              \
    d0_batch_of((const d0_feed[]){__VA_ARGS__},                                                    \
                sizeof((const d0_feed[]){__VA_ARGS__}) / sizeof(d0_feed))
#endif

#endif
