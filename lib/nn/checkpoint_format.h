/* What saving and loading agree on. docs/checkpoints.md describes the format. Every later release
 * must open what this one writes, so a name or a meaning changes only with the version. */
#ifndef D0N_CHECKPOINT_FORMAT_H
#define D0N_CHECKPOINT_FORMAT_H

#include "ensemble_store.h"
#include "optimizer.h"

enum { CHECKPOINT_VERSION = 1 };

#define RESERVED_PREFIX "optimizer."
#define MOMENT_PREFIX RESERVED_PREFIX "state."
#define VERSION_KEY RESERVED_PREFIX "version"
#define METHOD_KEY RESERVED_PREFIX "method"
#define DATA_ROWS_KEY RESERVED_PREFIX "data.rows"

/* A checkpoint's single numbers. Seeds are kept as the int64 of the same bits, which every reader
 * of safetensors knows. */
typedef struct run_record {
    int64_t version;

    int64_t model_seed, grain, training_passes;
    double loss_sum, loss_remainder;
    int64_t tallied_rows, hits;

    int64_t method, step, nesterov;
    double learning_rate, initial_learning_rate, weight_decay, momentum, beta1, beta2, epsilon;

    int64_t data_rows, batch_rows, shuffle, data_seed, epoch, row;
} run_record;

/* A checkpoint has the first two if it has either of the others. */
typedef enum record_part {
    VERSION_PART = 1,
    MODEL_PART = 2,
    OPTIMIZER_PART = 4,
    DATA_PART = 8,
} record_part;

typedef struct record_field {
    const char *key;
    size_t offset;
    record_part part;
    d0_type type;   /* D0_I64 or D0_F64 */
    bool is_signed; /* otherwise a count, or a usable setting */
} record_field;

/* It ends with a NULL key. */
extern const record_field d0n_record_fields[];

typedef struct listed_tensor {
    const tensor *of;
    const char *owner; /* its keys start with this and a dot, unless it is NULL */
} listed_tensor;

/* What a checkpoint holds of a model or an ensemble. */
typedef struct checkpoint_contents {
    const char *noun; /* for messages */
    listed_tensor *tensors;
    int64_t tensor_count;
    int64_t grain;
    const d0_optimizer_options *optimizer; /* either may be NULL */
    const d0_dataset *dataset;
} checkpoint_contents;

unsigned d0n_record_parts(const checkpoint_contents *contents);

/* As d0n_name_moments; none without an optimiser. */
int d0n_listed_moments(moment *moments, const checkpoint_contents *contents);

/* The key of a tensor by one of its names or, unless `kept` is NULL, of that moment of it. The
 * caller frees it; NULL if there is no memory. */
char *d0n_tensor_key(const listed_tensor *listed, int name, const moment *kept);

static inline size_t tensor_bytes(const tensor *of)
{
    return of->spec.role == COUNTER ? sizeof(int64_t) : (size_t)of->elements * sizeof(float);
}

static inline bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Whether keys under this name would start with RESERVED_PREFIX. */
bool d0n_is_reserved(const char *name);

/* Refuses values that are not finite, by the tensor's key. */
d0_status d0n_check_finite(const float *values, int64_t count, const char *key);

/* Puts "cannot VERB PATH: " before this thread's message, and returns `status`. */
d0_status d0n_checkpoint_error(d0_status status, const char *verb, const char *path);

/* ---- Whole files. Values are in PyTorch's layouts, and `moment` may be TENSOR_ITSELF. ---- */

typedef struct tensor_source {
    d0_runtime *runtime;
    d0_status (*fetch)(void *context, int64_t tensor, int moment, void *values);
    void *context;
} tensor_source;

/* `record` needs only the state; the version and the settings come from `contents`. */
d0_status d0n_checkpoint_write(const char *path, const checkpoint_contents *contents,
                               run_record record, tensor_source source);

typedef struct loaded_checkpoint {
    run_record record;
    void *(*values)[1 + MOST_MOMENTS]; /* by tensor */
    int64_t tensor_count;
} loaded_checkpoint;

/* Reads and checks all of `contents`. Free `loaded` even if this fails. */
d0_status d0n_checkpoint_read(loaded_checkpoint *loaded, d0_runtime *runtime, const char *path,
                              const checkpoint_contents *contents);
void d0n_loaded_free(loaded_checkpoint *loaded);

/* NULL for a moment that the tensor lacks. */
static inline const void *loaded_values(const loaded_checkpoint *loaded, int64_t tensor, int moment)
{
    return loaded->values[tensor][moment - TENSOR_ITSELF];
}

/* The learning rate after a load, unless the user has set one. */
static inline double resumed_rate(const run_record *record, const d0_optimizer_options *settings)
{
    return settings->learning_rate == record->initial_learning_rate ? record->learning_rate
                                                                    : settings->learning_rate;
}

#endif
