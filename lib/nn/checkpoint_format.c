#include "checkpoint_format.h"

#include <math.h>

#define FIELD(key, member, part, type, is_signed)                                                  \
    {                                                                                              \
        key, offsetof(run_record, member), part, type, is_signed                                   \
    }

const record_field d0n_record_fields[] = {
    FIELD(VERSION_KEY, version, VERSION_PART, D0_I64, false),

    FIELD("optimizer.model.seed", model_seed, MODEL_PART, D0_I64, true),
    FIELD("optimizer.model.grain", grain, MODEL_PART, D0_I64, false),
    FIELD("optimizer.model.training_passes", training_passes, MODEL_PART, D0_I64, false),
    FIELD("optimizer.metrics.loss_sum", loss_sum, MODEL_PART, D0_F64, true),
    FIELD("optimizer.metrics.loss_remainder", loss_remainder, MODEL_PART, D0_F64, true),
    FIELD("optimizer.metrics.rows", tallied_rows, MODEL_PART, D0_I64, false),
    FIELD("optimizer.metrics.hits", hits, MODEL_PART, D0_I64, false),

    FIELD(METHOD_KEY, method, OPTIMIZER_PART, D0_I64, false),
    FIELD("optimizer.step", step, OPTIMIZER_PART, D0_I64, false),
    FIELD("optimizer.learning_rate", learning_rate, OPTIMIZER_PART, D0_F64, false),
    FIELD("optimizer.initial_learning_rate", initial_learning_rate, OPTIMIZER_PART, D0_F64, false),
    FIELD("optimizer.weight_decay", weight_decay, OPTIMIZER_PART, D0_F64, false),
    FIELD("optimizer.momentum", momentum, OPTIMIZER_PART, D0_F64, false),
    FIELD("optimizer.nesterov", nesterov, OPTIMIZER_PART, D0_I64, false),
    FIELD("optimizer.beta1", beta1, OPTIMIZER_PART, D0_F64, false),
    FIELD("optimizer.beta2", beta2, OPTIMIZER_PART, D0_F64, false),
    FIELD("optimizer.epsilon", epsilon, OPTIMIZER_PART, D0_F64, false),

    FIELD(DATA_ROWS_KEY, data_rows, DATA_PART, D0_I64, false),
    FIELD("optimizer.data.batch_rows", batch_rows, DATA_PART, D0_I64, false),
    FIELD("optimizer.data.shuffle", shuffle, DATA_PART, D0_I64, false),
    FIELD("optimizer.data.seed", data_seed, DATA_PART, D0_I64, true),
    FIELD("optimizer.data.epoch", epoch, DATA_PART, D0_I64, false),
    FIELD("optimizer.data.row", row, DATA_PART, D0_I64, false),
    {0},
};

unsigned d0n_record_parts(const checkpoint_contents *contents)
{
    const unsigned parts =
        (contents->optimizer ? OPTIMIZER_PART : 0) | (contents->dataset ? DATA_PART : 0);
    return parts ? parts | VERSION_PART | MODEL_PART : 0;
}

int d0n_listed_moments(moment *moments, const checkpoint_contents *contents)
{
    return contents->optimizer ? d0n_name_moments(moments, contents->optimizer) : 0;
}

char *d0n_tensor_key(const listed_tensor *listed, int name, const moment *kept)
{
    const char *owner = listed->owner ? listed->owner : "", *dot = listed->owner ? "." : "";
    const char *own = listed->of->names[name];
    return kept ? d0a_format(MOMENT_PREFIX "%s%s%s.%s", owner, dot, own, kept->name)
                : d0a_format("%s%s%s", owner, dot, own);
}

bool d0n_is_reserved(const char *name)
{
    const size_t length = strlen(RESERVED_PREFIX) - strlen(".");
    return strncmp(name, RESERVED_PREFIX, length) == 0 && (!name[length] || name[length] == '.');
}

d0_status d0n_check_finite(const float *values, int64_t count, const char *key)
{
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return FAIL(D0_ERR_VALUE, "\"%s\" is not finite in float32: element %" PRId64 " is %s",
                        key, i, isnan(values[i]) ? "NaN" : "infinite");
    return D0_OK;
}

d0_status d0n_checkpoint_error(d0_status status, const char *verb, const char *path)
{
    /* Messages about the file itself start with its path. */
    const char *cause = d0_error_message();
    if (starts_with(cause, path) && starts_with(cause + strlen(path), ": "))
        cause += strlen(path) + strlen(": ");
    return FAIL(status, "cannot %s %s: %s", verb, path, cause);
}
