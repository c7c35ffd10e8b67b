/* The shared part: tensors that lie once, on the ensemble's runtime, and have one update a step. */
#include "../ledger.h"
#include "../tensor.h"
#include "ensemble.h"

static bool is_under(const char *name, const char *part)
{
    const size_t length = strlen(part);
    return strncmp(name, part, length) == 0 && (!name[length] || name[length] == '.');
}

static bool is_shared(const char *name, const d0_ensemble_options *options)
{
    for (size_t i = 0; i < options->shared_count; i++)
        if (is_under(name, options->shared[i]))
            return true;
    return false;
}

static bool some_tensor_is_under(const d0_ensemble *self, const char *part)
{
    FOR_FAMILIES (kin, self)
        for (int i = 0; i < kin->outline->tensor_count; i++) {
            const tensor *of = kin->outline->tensors[i].of;
            for (int k = 0; k < of->name_count; k++)
                if (is_under(of->names[k], part))
                    return true;
        }
    return false;
}

static d0_status check_names(const d0_ensemble *self, const d0_ensemble_options *options)
{
    for (size_t i = 0; i < options->shared_count; i++) {
        if (!options->shared || !options->shared[i])
            return FAIL(D0_ERR_ARGUMENT, "shared name %zu is NULL", i);
        if (!some_tensor_is_under(self, options->shared[i]))
            return FAIL(D0_ERR_ARGUMENT, "no sub-model has a tensor under the shared name '%s'",
                        options->shared[i]);
    }
    return D0_OK;
}

static d0_status check_alike(const tensor *of, const tensor *earlier, const char *name)
{
    if (!d0a_shapes_equal(of->spec.shape, earlier->spec.shape))
        return FAIL(
            D0_ERR_SHAPE, "the shared '%s' has the shape %s here, but %s in an earlier sub-model",
            name, d0a_shape_text(of->spec.shape).chars, d0a_shape_text(earlier->spec.shape).chars);
    if (of->spec.is_filter != earlier->spec.is_filter)
        return FAIL(D0_ERR_ARGUMENT,
                    "the shared '%s' belongs to another kind of layer in an earlier sub-model",
                    name);
    return D0_OK;
}

/* Leaves *number at -1 unless one of the tensor's names is shared. */
static d0_status share_tensor(int *number, d0_model *part, const tensor *of,
                              const d0_ensemble_options *options)
{
    bool is_wanted = false;
    for (int k = 0; k < of->name_count; k++) {
        const char *name = of->names[k];
        if (!is_shared(name, options))
            continue;
        if (of->spec.role != PARAMETER)
            return FAIL(D0_ERR_ARGUMENT,
                        "'%s' is a statistic of each sub-model's own rows, and cannot be shared; "
                        "name its layer's parameters one by one",
                        name);
        is_wanted = true;
        const model_tensor *earlier = d0n_find_tensor(part, name);
        if (!earlier)
            continue;
        TRY(check_alike(of, earlier->of, name));
        if (*number >= 0 && *number != earlier - part->tensors)
            return FAIL(D0_ERR_ARGUMENT,
                        "the shared '%s' is tied to '%s' here, but not in an earlier sub-model",
                        name, part->tensors[*number].of->names[0]);
        *number = (int)(earlier - part->tensors);
    }
    if (is_wanted && *number < 0) {
        *number = part->tensor_count;
        d0n_append_tensor(part, of);
    }
    return D0_OK;
}

/* Two of a family's tensors cannot be one in the shared part. */
static d0_status check_untied(const family *kin, int which)
{
    const model_tensor *tensors = kin->outline->tensors;
    for (int i = 0; i < which && kin->shared_numbers[which] >= 0; i++)
        if (kin->shared_numbers[i] == kin->shared_numbers[which])
            return FAIL(D0_ERR_ARGUMENT,
                        "the shared '%s' is tied to '%s' in an earlier sub-model, but not here",
                        tensors[which].of->names[0], tensors[i].of->names[0]);
    return D0_OK;
}

static d0_status share_family(family *kin, d0_ensemble *self, const d0_ensemble_options *options)
{
    const submodel *first = self->submodels;
    while (first->kin != kin)
        first++;
    for (int i = 0; i < kin->outline->tensor_count; i++) {
        TRY(d0n_name_submodel(share_tensor(&kin->shared_numbers[i], self->shared.model,
                                           kin->outline->tensors[i].of, options),
                              first));
        TRY(d0n_name_submodel(check_untied(kin, i), first));
    }
    return D0_OK;
}

d0_status d0n_make_shared_part(d0_ensemble *self, const d0_ensemble_options *options)
{
    if (options->shared_count == 0)
        return D0_OK;
    TRY(check_names(self, options));
    size_t most = 0;
    FOR_FAMILIES (kin, self)
        most += (size_t)kin->outline->tensor_count;
    d0_model *part = self->shared.model = d0n_model_shell(self->runtime);
    if (!part)
        return FAIL_HOST_MEMORY();
    part->seed = d0n_submodel_seed(self, D0_ALL_SUBMODELS);
    part->tensors = calloc(most + 1, sizeof *part->tensors);
    if (!part->tensors)
        return FAIL_HOST_MEMORY();
    FOR_FAMILIES (kin, self)
        TRY(share_family(kin, self, options));
    TRY(d0n_model_make_tensors(part));
    TRY(d0n_ledger_open(&part->book, self->runtime));
    TRY(d0_array_create(&self->shared_flaw, self->runtime, D0_F32, D0_SCALAR, D0_SHARED));
    return d0n_add_optimizer(&self->shared, self);
}

/* ---- Gradients ---- */

static d0_status add_share(d0_model *part, model_tensor *sum, d0_array *share)
{
    if (!sum->has_gradient) {
        sum->has_gradient = true;
        return d0_array_copy(sum->gradient, share);
    }
    if (d0_array_runtime(share) == part->runtime)
        return d0n_add_arrays(part, sum->gradient, sum->gradient, share);
    if (!sum->addend)
        TRY(d0_array_create(&sum->addend, part->runtime, D0_F32, d0_array_shape(share), D0_SHARED));
    TRY(d0_array_copy(sum->addend, share));
    return d0n_add_arrays(part, sum->gradient, sum->gradient, sum->addend);
}

/* In the order of the sub-models, in which a stack stands at its first member's place. */
d0_status d0n_join_shared_gradients(d0_ensemble *self)
{
    d0_model *part = self->shared.model;
    float flaw = 0;
    if (!part)
        return D0_OK;
    for (int i = 0; i < part->tensor_count; i++)
        part->tensors[i].has_gradient = false;
    FOR_SUBMODELS (one, self) {
        const d0_model *model = learner_of(one)->model;
        if (one->kin->stack && one->place > 0)
            continue;
        for (int i = 0; i < model->tensor_count; i++)
            if (one->kin->shared_numbers[i] >= 0)
                TRY(add_share(part, &part->tensors[one->kin->shared_numbers[i]],
                              model->tensors[i].gradient));
    }
    TRY(d0n_seek_flaws(self->shared_flaw, part));
    TRY(d0_array_read(self->shared_flaw, &flaw, sizeof flaw));
    const d0_status status = d0n_refuse_flaw(flaw);
    return status == D0_OK ? D0_OK : d0a_error_prefix(status, "the shared part");
}
