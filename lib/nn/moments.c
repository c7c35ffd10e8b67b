/* Reading and writing what an optimiser keeps for each parameter. */
#include "optimizer.h"

#include <string.h>

const char *d0_optimizer_moment_name(const d0_optimizer *optimizer, int64_t index)
{
    return optimizer && index >= 0 && index < optimizer->moment_count
               ? optimizer->moments[index].name
               : NULL;
}

/* The caller frees the view. */
static d0_status find(d0_array **view, const tensor **of, const d0_optimizer *self,
                      const char *name, const char *kind, const void *data, size_t bytes)
{
    if (!self || !name || !kind || !data)
        return FAIL(D0_ERR_ARGUMENT, "the optimiser, a name or the data is NULL");
    const model_tensor *found = d0n_find_tensor(self->model, name);
    if (!found || found->of->spec.role != PARAMETER)
        return FAIL(D0_ERR_ARGUMENT, "the model has no parameter '%s'", name);
    *of = found->of;
    TRY(d0n_check_tensor_bytes(*of, name, bytes));
    for (int i = 0; i < self->moment_count; i++)
        if (strcmp(self->moments[i].name, kind) == 0)
            return d0_array_view_rows(view, self->moments[i].values, found->offset,
                                      found->of->elements);
    return FAIL(D0_ERR_ARGUMENT, "this %s keeps no '%s'", d0n_method_name(self->settings.method),
                kind);
}

d0_status d0_optimizer_read(d0_optimizer *optimizer, const char *name, const char *kind, void *data,
                            size_t bytes)
{
    d0_array *view = NULL;
    const tensor *of = NULL;
    TRY(find(&view, &of, optimizer, name, kind, data, bytes));
    d0_status status = d0n_model_check(optimizer->model);
    if (status == D0_OK)
        status = d0n_read_values(view, of, data);
    d0_array_free(&view);
    return status;
}

d0_status d0_optimizer_write(d0_optimizer *optimizer, const char *name, const char *kind,
                             const void *data, size_t bytes)
{
    d0_array *view = NULL;
    const tensor *of = NULL;
    TRY(find(&view, &of, optimizer, name, kind, data, bytes));
    const d0_status status = d0n_write_values(view, of, data);
    d0_array_free(&view);
    return status;
}
