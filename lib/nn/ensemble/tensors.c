/* Reading and writing an ensemble's tensors, their gradients and their moments. */
#include "ensemble.h"

/* Beside TENSOR_ITSELF and the moments. */
enum { GRADIENT = TENSOR_ITSELF - 1 };

/* Some elements of a flat array, or of one row of a stack's. */
typedef struct spot {
    const tensor *of;
    d0_array *array;
    int64_t row; /* -1 if it is flat */
    int64_t offset;
} spot;

static spot locate(const d0_ensemble *self, stored_tensor which, int facet)
{
    const learner *owner = &self->shared;
    int64_t row = -1;
    if (which.submodel != D0_ALL_SUBMODELS) {
        submodel *one = &self->submodels[which.submodel];
        owner = learner_of(one);
        row = one->kin->stack ? one->place : -1;
    }
    const model_tensor *found = &owner->model->tensors[which.number];
    if (found->of->spec.role != PARAMETER)
        return (spot){found->of, found->values, -1, 0};
    d0_array *array = facet == TENSOR_ITSELF ? owner->model->parameters
                      : facet == GRADIENT    ? owner->model->gradients
                                             : owner->optimizer->moments[facet].values;
    return (spot){found->of, array, row, found->offset};
}

/* Arrays are read and written by whole rows. One of `to` and `from` is NULL. */
static d0_status exchange_in_row(spot at, void *to, const void *from)
{
    const size_t row_bytes = (size_t)d0_array_shape(at.array).dims[1] * sizeof(float);
    float *row = malloc(row_bytes);
    if (!row)
        return FAIL_HOST_MEMORY();
    d0_status status = d0_array_read_rows(at.array, at.row, 1, row, row_bytes);
    if (status == D0_OK && to)
        memcpy(to, row + at.offset, bytes_of(at.of));
    if (status == D0_OK && from) {
        memcpy(row + at.offset, from, bytes_of(at.of));
        status = d0_array_write_rows(at.array, at.row, 1, row, row_bytes);
    }
    free(row);
    return status;
}

static d0_status exchange(spot at, void *to, const void *from)
{
    if (at.row >= 0)
        return exchange_in_row(at, to, from);
    d0_array *view = NULL;
    TRY(d0_array_view_rows(&view, at.array, at.offset, at.of->elements));
    const d0_status status =
        to ? d0n_read_values(view, at.of, to) : d0n_write_values(view, at.of, from);
    d0_array_free(&view);
    return status;
}

/* ---- Listing them ---- */

/* NULL if there is no such sub-model, or nothing is shared. */
static const d0_model *outline_of(const d0_ensemble *self, int64_t number)
{
    if (number == D0_ALL_SUBMODELS)
        return self->shared.model;
    return number >= 0 && number < self->count ? self->submodels[number].kin->outline : NULL;
}

int64_t d0_ensemble_tensor_count(const d0_ensemble *ensemble, int64_t number)
{
    return ensemble ? d0_model_tensor_count(outline_of(ensemble, number)) : 0;
}

d0_status d0_ensemble_describe_tensor(d0_tensor_info *info, d0_ensemble *ensemble, int64_t number,
                                      int64_t index)
{
    REQUIRE(ensemble);
    submodel *one = NULL;
    if (number != D0_ALL_SUBMODELS)
        TRY(d0n_find_submodel(&one, ensemble, number));
    if (!outline_of(ensemble, number))
        return FAIL(D0_ERR_ARGUMENT, "the sub-models share no tensor");
    return d0_model_describe(info, outline_of(ensemble, number), index);
}

/* ---- By name ---- */

static d0_status find(spot *found, const d0_ensemble *self, const submodel *one, const char *name,
                      int facet, size_t bytes)
{
    const d0_model *model = one ? one->kin->outline : self->shared.model;
    const model_tensor *named = model ? d0n_find_tensor(model, name) : NULL;
    if (!named)
        return FAIL(D0_ERR_ARGUMENT, "%s has no tensor '%s'", one ? "it" : "the shared part", name);
    if (facet == GRADIENT && named->of->spec.role != PARAMETER)
        return FAIL(D0_ERR_ARGUMENT, "'%s' is a statistic, which has no gradient", name);
    TRY(d0n_check_tensor_bytes(named->of, name, bytes));
    const int own = (int)(named - model->tensors);
    const int shared = one ? one->kin->shared_numbers[own] : own;
    *found = locate(self,
                    one && shared < 0 ? (stored_tensor){one->number, own}
                                      : (stored_tensor){D0_ALL_SUBMODELS, shared},
                    facet);
    return D0_OK;
}

static d0_status exchange_named(d0_ensemble *self, int64_t number, const char *name, int facet,
                                void *to, const void *from, size_t bytes)
{
    submodel *one = NULL;
    spot at;
    if (!self || !name || (!to && !from))
        return FAIL(D0_ERR_ARGUMENT, "the ensemble, the tensor's name or the data is NULL");
    if (number != D0_ALL_SUBMODELS)
        TRY(d0n_find_submodel(&one, self, number));
    d0_status status = find(&at, self, one, name, facet, bytes);
    if (status == D0_OK && facet == GRADIENT && !self->has_gradients)
        return FAIL(D0_ERR_STATE, "there is no gradient to read: make a backward pass first");
    if (status == D0_OK) {
        self->can_go_back &= !from;
        status = exchange(at, to, from);
    }
    return one ? d0n_name_submodel(status, one) : status;
}

d0_status d0_ensemble_read(d0_ensemble *ensemble, int64_t number, const char *name, void *data,
                           size_t bytes)
{
    return exchange_named(ensemble, number, name, TENSOR_ITSELF, data, NULL, bytes);
}

d0_status d0_ensemble_write(d0_ensemble *ensemble, int64_t number, const char *name,
                            const void *data, size_t bytes)
{
    return exchange_named(ensemble, number, name, TENSOR_ITSELF, NULL, data, bytes);
}

d0_status d0_ensemble_read_gradient(d0_ensemble *ensemble, int64_t number, const char *name,
                                    void *data, size_t bytes)
{
    return exchange_named(ensemble, number, name, GRADIENT, data, NULL, bytes);
}

/* ---- For checkpoints ---- */

d0_runtime *d0n_ensemble_runtime(const d0_ensemble *self)
{
    return self->runtime;
}

int64_t d0n_ensemble_tensor_count(const d0_ensemble *self)
{
    return self->stored_count;
}

ensemble_tensor d0n_ensemble_tensor(const d0_ensemble *self, int64_t number)
{
    const stored_tensor which = self->stored[number];
    const bool is_shared = which.submodel == D0_ALL_SUBMODELS;
    return (ensemble_tensor){locate(self, which, TENSOR_ITSELF).of,
                             is_shared ? NULL : self->submodels[which.submodel].name};
}

d0_status d0n_ensemble_fetch(d0_ensemble *self, int64_t number, int facet, void *data)
{
    return exchange(locate(self, self->stored[number], facet), data, NULL);
}

d0_status d0n_ensemble_put(d0_ensemble *self, int64_t number, int facet, const void *data)
{
    return exchange(locate(self, self->stored[number], facet), NULL, data);
}

static d0_status clear(const learner *self, bool with_moments)
{
    static const float zero = 0;
    if (!self->optimizer)
        return D0_OK;
    for (int i = 0; with_moments && i < self->optimizer->moment_count; i++)
        TRY(d0_array_fill(self->optimizer->moments[i].values, &zero));
    return d0_array_fill(self->model->parameters, &zero);
}

d0_status d0n_ensemble_clear(d0_ensemble *self, bool with_moments)
{
    FOR_SUBMODELS (one, self)
        if (!one->kin->stack || one->place == 0)
            TRY(clear(learner_of(one), with_moments));
    return clear(&self->shared, with_moments);
}
