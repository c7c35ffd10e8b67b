/* What saving and loading agree on. docs/checkpoints.md describes the format. Every later release
 * must open what this one writes, so a name or a meaning changes only with the version. */
#ifndef D0N_CHECKPOINT_FORMAT_H
#define D0N_CHECKPOINT_FORMAT_H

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

/* The parts that go with these, either of which may be NULL. */
unsigned d0n_record_parts(const d0_optimizer *optimizer, const d0_dataset *dataset);

/* The key of a tensor by one of its names or, unless `kept` is NULL, of that moment of it. The
 * caller frees it; NULL if there is no memory. */
char *d0n_tensor_key(const char *name, const moment *kept);

static inline bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Refuses an optimiser of another model. */
d0_status d0n_check_optimizer_of(const d0_model *model, const d0_optimizer *optimizer);

/* Refuses values that are not finite, by the tensor's key. */
d0_status d0n_check_finite(const float *values, int64_t count, const char *key);

/* Puts "cannot VERB PATH: " before this thread's message, and returns `status`. */
d0_status d0n_checkpoint_error(d0_status status, const char *verb, const char *path);

#endif
