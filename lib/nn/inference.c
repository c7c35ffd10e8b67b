/* A model over all of a data set. */
#include "dataset.h"
#include "model.h"

static d0_status check_pair(const d0_model *model, const d0_dataset *dataset)
{
    if (model->runtime != dataset->runtime)
        return FAIL(D0_ERR_ARGUMENT, "the model and the data set are of different runtimes");
    return d0n_check_has_fields(dataset);
}

/* Of the passes since an earlier check, whose rows have the data set's numbers. */
static d0_status check_passes(d0_model *model)
{
    const d0_status status = d0n_model_check(model);
    return status == D0_ERR_VALUE ? d0a_error_prefix(status, "with the data set taken as one batch")
                                  : status;
}

d0_status d0_model_evaluate(d0_metrics *metrics, d0_model *model, d0_dataset *dataset)
{
    REQUIRE(metrics);
    REQUIRE(model);
    REQUIRE(dataset);
    size_t size = 0;
    TRY(size_of_struct(&size, metrics, "d0_metrics"));
    TRY(check_pair(model, dataset));
    TRY(d0n_model_check(model));
    TRY(d0_model_reset_metrics(model, D0_EVALUATION));
    for (int64_t first = 0, rows = 0; first < dataset->rows; first += rows) {
        d0_batch batch;
        TRY(d0n_take_batch(&batch, dataset, first, false));
        TRY(d0n_evaluate_batch(&rows, model, batch, first));
    }
    TRY(check_passes(model));
    return d0_model_metrics(metrics, model, D0_EVALUATION);
}

static d0_status create_ragged(d0_array **outputs, const d0_node *output, const d0_dataset *dataset,
                               d0_shape shape)
{
    const char *name = output->lengths->name;
    const field *like = dataset->fields, *end = like + dataset->field_count;
    while (like < end && strcmp(like->name, name) != 0)
        like++;
    if (like == end || !is_ragged(like))
        return FAIL(D0_ERR_ARGUMENT, "the data set lacks a ragged field for the input '%s'", name);
    int64_t *lengths = calloc((size_t)dataset->rows + 1, sizeof *lengths);
    if (!lengths)
        return FAIL_HOST_MEMORY();
    for (int64_t item = 0; item < dataset->rows; item++)
        lengths[item] = like->origin.offsets[item + 1] - like->origin.offsets[item];
    const d0_status status = d0_ragged_create(outputs, dataset->runtime, D0_F32, shape, lengths);
    free(lengths);
    return status;
}

static d0_status predict_all(d0_array *outputs, d0_model *model, d0_dataset *dataset)
{
    for (int64_t first = 0, rows = 0; first < dataset->rows; first += rows) {
        d0_batch batch;
        d0_array *part = NULL;
        rows = smaller(dataset->options.batch_rows, dataset->rows - first);
        TRY(d0n_take_batch(&batch, dataset, first, false));
        TRY(d0_array_view_rows(&part, outputs, first, rows));
        const d0_status status = d0n_predict_into(part, model, batch, first);
        d0_array_free(&part);
        TRY(status);
    }
    return check_passes(model);
}

d0_status d0_model_predict(d0_array **outputs, d0_model *model, d0_dataset *dataset)
{
    REQUIRE(outputs);
    *outputs = NULL;
    REQUIRE(model);
    REQUIRE(dataset);
    TRY(check_pair(model, dataset));
    TRY(d0n_model_check(model));
    const d0_shape shape = with_first_axis(dataset->rows, d0_node_shape(model->output));
    TRY(model->output->lengths ? create_ragged(outputs, model->output, dataset, shape)
                               : d0_array_create(outputs, model->runtime, D0_F32, shape, D0_SPLIT));
    const d0_status status = predict_all(*outputs, model, dataset);
    if (status)
        d0_array_free(outputs);
    return status;
}
