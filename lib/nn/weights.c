/* A model's tensors: where they lie, their first values, and reading and writing them. */
#include "pass.h"
#include "splitmix.h"
#include "tensor.h"

#include <math.h>

/* Each parameter starts on a cache line. */
enum { ALIGNMENT = 16 };

/* ---- Making them ---- */

int64_t d0n_take_flat_room(d0_model *model, int64_t elements)
{
    const int64_t offset = model->flat_elements;
    model->flat_elements += divide_up(elements, ALIGNMENT) * ALIGNMENT;
    return offset;
}

void d0n_append_tensor(d0_model *model, const tensor *of)
{
    const bool is_parameter = of->spec.role == PARAMETER;
    model->tensors[model->tensor_count++] =
        (model_tensor){.of = of,
                       .offset = is_parameter ? d0n_take_flat_room(model, of->elements) : -1,
                       .column = is_parameter ? model->parameter_count : -1};
    model->parameter_count += is_parameter ? of->elements : 0;
}

static void list_tensor(d0_model *model, const tensor *of)
{
    if (model->tensor_numbers[of->index] < 0) {
        model->tensor_numbers[of->index] = model->tensor_count;
        d0n_append_tensor(model, of);
    }
    tensor_in(model, of)->uses++;
}

/* A normal value comes by Box and Muller's method. */
static double draw_first_value(const tensor_spec *spec, uint64_t *stream)
{
    if (!spec->is_normal)
        return spec->low + (spec->high - spec->low) * draw_uniform(stream);
    const double radius = sqrt(-2 * log(1 - draw_uniform(stream)));
    return radius * cos(2 * M_PI * draw_uniform(stream));
}

d0_status d0n_write_values(d0_array *array, const tensor *of, const void *data)
{
    if (!of->spec.is_filter)
        return d0_array_write(array, data, bytes_of(of));
    float *ours = malloc(bytes_of(of));
    if (!ours)
        return FAIL_HOST_MEMORY();
    d0n_from_pytorch(ours, data, of);
    const d0_status status = d0_array_write(array, ours, bytes_of(of));
    free(ours);
    return status;
}

void d0n_draw_values(float *values, const tensor *of, uint64_t *streams)
{
    uint64_t stream = draw(streams);
    for (int64_t i = 0; values && i < of->elements; i++)
        values[i] = (float)draw_first_value(&of->spec, &stream);
}

static d0_status initialise(const model_tensor *self, uint64_t *streams)
{
    float *values = malloc(bytes_of(self->of));
    if (!values)
        return FAIL_HOST_MEMORY();
    d0n_draw_values(values, self->of, streams);
    const d0_status status = d0n_write_values(self->values, self->of, values);
    free(values);
    return status;
}

static d0_status house(model_tensor *self, const d0_model *model)
{
    const int64_t elements = self->of->elements;
    if (self->offset < 0)
        return d0_array_create(&self->values, model->runtime, type_of(self->of), D0_SHAPE(elements),
                               D0_SHARED);
    TRY(d0_array_view_rows(&self->values, model->parameters, self->offset, elements));
    return d0_array_view_rows(&self->gradient, model->gradients, self->offset, elements);
}

d0_status d0n_make_beside_parameters(d0_array **made, const d0_model *model, d0_shape shape)
{
    if (!model->slots)
        return d0_array_create(made, model->runtime, D0_F32, shape, D0_SHARED);
    const d0_shape row = with_first_axis(D0_RAGGED, without_first_axis(shape));
    d0_array *ragged = NULL;
    TRY(d0_ragged_create_like(&ragged, model->slots, D0_F32, with_first_axis(shape.dims[0], row)));
    const d0_status status = d0_ragged_values(made, ragged);
    d0_array_free(&ragged);
    return status;
}

d0_status d0n_model_list_tensors(d0_model *model)
{
    const int most = d0n_tensor_count(model->graph);
    model->tensors = calloc((size_t)most + 1, sizeof *model->tensors);
    model->tensor_numbers = calloc((size_t)most + 1, sizeof *model->tensor_numbers);
    if (!model->tensors || !model->tensor_numbers)
        return FAIL_HOST_MEMORY();
    for (int i = 0; i < most; i++)
        model->tensor_numbers[i] = -1;
    FOR_NODES (state, model->pass)
        for (int i = 0; i < state->node->tensor_count; i++)
            list_tensor(model, state->node->tensors[i]);
    return D0_OK;
}

d0_status d0n_model_make_tensors(d0_model *model)
{
    uint64_t streams = model->seed;
    const d0_shape flat = D0_SHAPE(larger(1, model->flat_elements));
    TRY(d0_array_create(&model->parameters, model->runtime, D0_F32, flat, D0_SHARED));
    TRY(d0_array_create(&model->gradients, model->runtime, D0_F32, flat, D0_SHARED));
    for (model_tensor *one = model->tensors; one < model->tensors + model->tensor_count; one++) {
        TRY(house(one, model));
        if (one->of->spec.role != COUNTER)
            TRY(initialise(one, &streams));
    }
    return D0_OK;
}

void d0n_model_free_tensors(d0_model *model)
{
    for (int i = 0; i < model->tensor_count; i++) {
        d0_array_free(&model->tensors[i].values);
        d0_array_free(&model->tensors[i].gradient);
        d0_array_free(&model->tensors[i].addend);
    }
    d0_array_free(&model->parameters);
    d0_array_free(&model->gradients);
    free(model->tensors);
    free(model->tensor_numbers);
}

/* ---- Describing them ---- */

model_tensor *d0n_find_tensor(const d0_model *model, const char *name)
{
    for (int i = 0; i < model->tensor_count; i++)
        if (d0n_tensor_is_named(model->tensors[i].of, name))
            return &model->tensors[i];
    return NULL;
}

int64_t d0_model_find_tensor(const d0_model *model, const char *name)
{
    const model_tensor *found = model && name ? d0n_find_tensor(model, name) : NULL;
    return found ? found - model->tensors : -1;
}

int64_t d0_model_tensor_count(const d0_model *model)
{
    return model ? model->tensor_count : 0;
}

int64_t d0_model_parameter_count(const d0_model *model)
{
    return model ? model->parameter_count : 0;
}

d0_status d0_model_describe(d0_tensor_info *info, const d0_model *model, int64_t tensor)
{
    REQUIRE(info);
    REQUIRE(model);
    if (tensor < 0 || tensor >= model->tensor_count)
        return FAIL(D0_ERR_ARGUMENT, "there is no tensor %" PRId64 ": the model has %d", tensor,
                    model->tensor_count);
    const model_tensor *own = &model->tensors[tensor];
    const d0_tensor_info ours = {0, own->of->names[0], type_of(own->of), own->of->spec.shape,
                                 own->column};
    return write_sized(info, &ours, sizeof ours, "d0_tensor_info");
}

/* ---- Reading and writing them ---- */

typedef enum facet { VALUES, GRADIENT } facet;

d0_status d0n_check_tensor_bytes(const tensor *of, const char *name, size_t bytes)
{
    if (bytes != bytes_of(of))
        return FAIL(D0_ERR_SHAPE, "'%s' is %s %s, which takes %zu bytes, not %zu", name,
                    d0_type_name(type_of(of)), d0a_shape_text(of->spec.shape).chars, bytes_of(of),
                    bytes);
    return D0_OK;
}

d0_status d0n_read_values(d0_array *array, const tensor *of, void *data)
{
    const size_t bytes = bytes_of(of);
    if (!of->spec.is_filter)
        return d0_array_read(array, data, bytes);
    float *ours = malloc(bytes);
    const d0_status status = ours ? d0_array_read(array, ours, bytes) : FAIL_HOST_MEMORY();
    if (status == D0_OK)
        d0n_to_pytorch(data, ours, of);
    free(ours);
    return status;
}

static d0_status find(const tensor **of, d0_array **array, const d0_model *model, const char *name,
                      facet which, const void *data, size_t bytes)
{
    if (!model || !name || !data)
        return FAIL(D0_ERR_ARGUMENT, "the model, the tensor's name or the data is NULL");
    const model_tensor *found = d0n_find_tensor(model, name);
    if (!found)
        return FAIL(D0_ERR_ARGUMENT, "the model has no tensor '%s'", name);
    *of = found->of;
    *array = which == VALUES ? found->values : found->gradient;
    if (!*array)
        return FAIL(D0_ERR_ARGUMENT, "'%s' is a statistic, which has no gradient", name);
    return d0n_check_tensor_bytes(*of, name, bytes);
}

static d0_status read_tensor(d0_model *model, const char *name, facet which, void *data,
                             size_t bytes)
{
    const tensor *of = NULL;
    d0_array *array = NULL;
    TRY(find(&of, &array, model, name, which, data, bytes));
    TRY(d0n_model_check(model));
    return d0n_read_values(array, of, data);
}

static d0_status write_tensor(d0_model *model, const char *name, facet which, const void *data,
                              size_t bytes)
{
    const tensor *of = NULL;
    d0_array *array = NULL;
    TRY(find(&of, &array, model, name, which, data, bytes));
    if (which == VALUES)
        model->pass->can_go_back = false;
    return d0n_write_values(array, of, data);
}

d0_status d0_model_read(d0_model *model, const char *tensor, void *data, size_t bytes)
{
    return read_tensor(model, tensor, VALUES, data, bytes);
}

d0_status d0_model_write(d0_model *model, const char *tensor, const void *data, size_t bytes)
{
    return write_tensor(model, tensor, VALUES, data, bytes);
}

d0_status d0_model_read_gradient(d0_model *model, const char *tensor, void *data, size_t bytes)
{
    return read_tensor(model, tensor, GRADIENT, data, bytes);
}

d0_status d0_model_write_gradient(d0_model *model, const char *tensor, const void *data,
                                  size_t bytes)
{
    return write_tensor(model, tensor, GRADIENT, data, bytes);
}
