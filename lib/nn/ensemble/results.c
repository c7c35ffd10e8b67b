/* A sub-model's loss, output and place. */
#include "ensemble.h"

static d0_status check_pass(const d0_ensemble *self, const char *what)
{
    if (!self->has_pass)
        return FAIL(D0_ERR_STATE, "there is no %s to read: make a forward pass first", what);
    return D0_OK;
}

d0_status d0_ensemble_loss(double *loss, d0_ensemble *ensemble, int64_t number)
{
    REQUIRE(loss);
    REQUIRE(ensemble);
    submodel *wanted = NULL;
    if (number != D0_ALL_SUBMODELS)
        TRY(d0n_find_submodel(&wanted, ensemble, number));
    TRY(check_pass(ensemble, "loss"));
    *loss = wanted ? wanted->loss : 0;
    for (int64_t i = 0; i < ensemble->count && !wanted; i++)
        *loss += ensemble->submodels[i].loss;
    return D0_OK;
}

/* All members' outputs come together, since who reads one mostly reads all. */
static d0_status fetch_outputs(stack *self, d0_array *output)
{
    if (self->outputs)
        return D0_OK;
    const size_t bytes = d0_array_bytes(output);
    float *outputs = malloc(bytes);
    const d0_status status = outputs ? d0_array_read(output, outputs, bytes) : FAIL_HOST_MEMORY();
    if (status == D0_OK)
        self->outputs = outputs;
    else
        free(outputs);
    return status;
}

static d0_status read_output(submodel *self, void *data, size_t bytes)
{
    const d0_model *model = learner_of(self)->model;
    stack *home = self->kin->stack;
    d0_array *output = state_of(model->pass, model->output)->value->array;
    const int64_t first = home ? home->starts[self->place] : 0;
    const int64_t rows =
        home ? home->starts[self->place + 1] - first : d0_array_shape(output).dims[0];
    const size_t own = (size_t)(rows * model->output->elements) * sizeof(float);
    if (bytes != own)
        return FAIL(D0_ERR_SHAPE, "its output is float32 %s, which takes %zu bytes, not %zu",
                    d0a_shape_text(with_first_axis(rows, model->output->shape)).chars, own, bytes);
    if (bytes > 0 && !data)
        return FAIL(D0_ERR_ARGUMENT, "the data is NULL");
    if (!home || !data)
        return d0_array_read(output, data, bytes);
    TRY(fetch_outputs(home, output));
    memcpy(data, home->outputs + first * model->output->elements, bytes);
    return D0_OK;
}

d0_status d0_ensemble_read_output(d0_ensemble *ensemble, int64_t number, void *data, size_t bytes)
{
    REQUIRE(ensemble);
    submodel *self = NULL;
    TRY(d0n_find_submodel(&self, ensemble, number));
    TRY(check_pass(ensemble, "output"));
    return d0n_name_submodel(read_output(self, data, bytes), self);
}

/* Leaves *device as it is if another rank has the member. */
static d0_status find_device(int64_t *device, const stack *home, int64_t place)
{
    const d0_model *model = home->own.model;
    d0_array *own = NULL;
    d0_status status = d0_array_view_rows(&own, model->parameters, place, 1);
    for (int i = 0; i < d0_runtime_device_count(model->runtime) && status == D0_OK; i++) {
        int64_t rows = 0;
        status = d0_array_rows_held(&rows, own, i);
        *device = rows > 0 ? i : *device;
    }
    d0_array_free(&own);
    return status;
}

d0_status d0_ensemble_describe(d0_submodel_info *info, d0_ensemble *ensemble, int64_t number)
{
    REQUIRE(info);
    REQUIRE(ensemble);
    submodel *self = NULL;
    TRY(d0n_find_submodel(&self, ensemble, number));
    const stack *home = self->kin->stack;
    d0_submodel_info ours = {0, self->name, self->rows, home ? home->number : -1, -1};
    if (home)
        TRY(find_device(&ours.device, home, self->place));
    else
        ours.device = d0_tasks_device(ensemble->tasks, self->place);
    return write_sized(info, &ours, sizeof ours, "d0_submodel_info");
}
