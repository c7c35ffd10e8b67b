#include "own.h"

#include <float.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static void free_names(own_names *names, int count)
{
    for (int i = 0; i < count; i++) {
        free(names[i].value);
        free(names[i].gradient);
    }
}

static void free_settings(void *settings)
{
    own_settings *self = settings;
    free(self->forward);
    free(self->backward);
    free(self->helpers);
    free_names(self->inputs, MOST_INPUTS);
    free_names(self->parameters, MOST_TENSORS);
}

static const layer_kind own_layer = {
    .name = "own layer",
    .keeps_inputs = true,
    .keeps_output = true,
    .forward = d0n_own_forward,
    .backward = d0n_own_backward,
    .free_settings = free_settings,
};

/* ---- Checks ---- */

static d0_status check_outline(const d0_own_layer *layer)
{
    if (layer->form != D0_ELEMENT && layer->form != D0_SERIAL_ROW && layer->form != D0_TEAM_ROW)
        return FAIL(D0_ERR_ARGUMENT,
                    "the form must be D0_ELEMENT, D0_SERIAL_ROW or D0_TEAM_ROW, not %d",
                    (int)layer->form);
    if (layer->flags & ~(uint32_t)D0_REUSE)
        return FAIL(D0_ERR_ARGUMENT, "unknown flags %#" PRIx32, layer->flags & ~(uint32_t)D0_REUSE);
    if (!layer->forward || !layer->backward)
        return FAIL(D0_ERR_ARGUMENT, "the %s kernel is NULL",
                    layer->forward ? "backward" : "forward");
    if (layer->input_count < 1 || layer->input_count > MOST_INPUTS)
        return FAIL(D0_ERR_ARGUMENT, "a layer has 1 to %d inputs, not %zu", MOST_INPUTS,
                    layer->input_count);
    if (layer->parameter_count > MOST_TENSORS)
        return FAIL(D0_ERR_ARGUMENT, "a layer has at most %d parameters, not %zu", MOST_TENSORS,
                    layer->parameter_count);
    if (!layer->inputs || (!layer->parameters && layer->parameter_count))
        return FAIL(D0_ERR_ARGUMENT, "the list of %s is NULL",
                    layer->inputs ? "parameters" : "inputs");
    return D0_OK;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static d0_status check_name(const char *name)
{
    if (!name)
        return FAIL(D0_ERR_ARGUMENT, "the name of an input or a parameter is NULL");
    if (!strspn(name, LETTERS) || name[strspn(name, LETTERS "0123456789_")])
        return FAIL(D0_ERR_ARGUMENT,
                    "'%s' cannot be a name in a kernel, which is a letter and then letters, digits "
                    "or underscores",
                    name);
    if (starts_with(name, "d0_") || starts_with(name, "D0_"))
        return FAIL(D0_ERR_ARGUMENT, "the name '%s' is reserved, as are all that start so", name);
    return D0_OK;
}

static d0_status check_names(const d0_own_layer *layer)
{
    const char *names[1 + MOST_INPUTS + MOST_TENSORS] = {"y"};
    size_t count = 1;
    for (size_t i = 0; i < layer->input_count; i++)
        names[count++] = layer->inputs[i].name;
    for (size_t i = 0; i < layer->parameter_count; i++)
        names[count++] = layer->parameters[i].name;
    for (size_t i = 0; i < count; i++)
        TRY(check_name(names[i]));
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++) {
            if (j < i && strcmp(names[i], names[j]) == 0)
                return FAIL(D0_ERR_ARGUMENT, "the name '%s' is %s", names[i],
                            j == 0 ? "the output's" : "given twice");
            if (starts_with(names[i], "d_") && strcmp(names[i] + 2, names[j]) == 0)
                return FAIL(D0_ERR_ARGUMENT, "the name '%s' is that of the gradient of '%s'",
                            names[i], names[j]);
        }
    return D0_OK;
}

/* The kernels see it, or its gradient, with one more axis. */
static d0_status check_rank(const char *name, d0_shape shape)
{
    if (shape.rank < 0 || shape.rank >= D0_MAX_RANK)
        return FAIL(D0_ERR_SHAPE, "the rank of '%s' must be from 0 to %d", name, D0_MAX_RANK - 1);
    return D0_OK;
}

/* Whether `shape` broadcasts to `whole`, with its first axis on the axis `first` of that. */
static bool broadcasts(d0_shape shape, d0_shape whole, int first)
{
    if (shape.rank > whole.rank)
        return false;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] != 1 && shape.dims[axis] != whole.dims[first + axis])
            return false;
    return true;
}

static d0_status check_input(const d0_named_node *input, const d0_own_layer *layer)
{
    if (!input->node)
        return FAIL(D0_ERR_ARGUMENT, "the input '%s' is NULL", input->name);
    const d0_shape shape = input->node->shape;
    const bool is_float = input->node->type == D0_F32;
    if (layer->form == D0_ELEMENT &&
        !(is_float ? d0a_shapes_equal(shape, layer->shape) : broadcasts(shape, layer->shape, 0)))
        return FAIL(D0_ERR_SHAPE,
                    "in the element form, the input '%s' must %s y's shape %s, not %s", input->name,
                    is_float ? "have" : "broadcast from its first axis on to",
                    d0a_shape_text(layer->shape).chars, d0a_shape_text(shape).chars);
    return D0_OK;
}

static d0_status check_parameter(const d0_own_parameter *parameter, const d0_own_layer *layer)
{
    const d0_shape shape = parameter->shape;
    TRY(check_rank(parameter->name, shape));
    if (layer->form == D0_ELEMENT &&
        !broadcasts(shape, layer->shape, layer->shape.rank - shape.rank))
        return FAIL(D0_ERR_SHAPE,
                    "the parameter '%s' has the shape %s, which does not broadcast to y's, %s",
                    parameter->name, d0a_shape_text(shape).chars,
                    d0a_shape_text(layer->shape).chars);
    if (!(-FLT_MAX <= parameter->low && parameter->low <= parameter->high &&
          parameter->high <= FLT_MAX))
        return FAIL(D0_ERR_ARGUMENT, "the parameter '%s' cannot start between %g and %g",
                    parameter->name, parameter->low, parameter->high);
    return D0_OK;
}

/* In the element form: that of the first float input, to which integer inputs broadcast. */
static d0_shape shape_of_losses(const d0_own_layer *layer)
{
    for (size_t i = 0; i < layer->input_count; i++)
        if (layer->inputs[i].node && layer->inputs[i].node->type == D0_F32)
            return layer->inputs[i].node->shape;
    return layer->inputs[0].node ? layer->inputs[0].node->shape : D0_SCALAR;
}

static d0_status read_layer(d0_own_layer *layer, const d0_own_layer *given, bool is_loss)
{
    TRY(read_sized(layer, sizeof *layer, given, "d0_own_layer"));
    TRY(check_outline(layer));
    TRY(check_names(layer));
    const d0_node *first = layer->inputs[0].node;
    if (is_loss)
        layer->shape = layer->form == D0_ELEMENT ? shape_of_losses(layer) : D0_SCALAR;
    else if (first && first->lengths && starts_ragged(layer->shape))
        layer->shape = without_first_axis(layer->shape);
    TRY(check_rank("y", layer->shape));
    for (size_t i = 0; i < layer->input_count; i++)
        TRY(check_input(&layer->inputs[i], layer));
    for (size_t i = 0; i < layer->parameter_count; i++)
        TRY(check_parameter(&layer->parameters[i], layer));
    return D0_OK;
}

/* ---- Adding ---- */

static d0_status copy_text(char **copy, const char *prefix, const char *text)
{
    *copy = d0a_format("%s%s", prefix, text);
    return *copy ? D0_OK : FAIL_HOST_MEMORY();
}

static d0_status copy_names(own_names *names, const char *name)
{
    TRY(copy_text(&names->value, "", name));
    return copy_text(&names->gradient, "d_", name);
}

static d0_status copy_texts(own_settings *settings, const d0_own_layer *layer)
{
    TRY(copy_text(&settings->forward, "", layer->forward));
    TRY(copy_text(&settings->backward, "", layer->backward));
    if (layer->helpers)
        TRY(copy_text(&settings->helpers, "", layer->helpers));
    for (size_t i = 0; i < layer->input_count; i++)
        TRY(copy_names(&settings->inputs[i], layer->inputs[i].name));
    for (size_t i = 0; i < layer->parameter_count; i++)
        TRY(copy_names(&settings->parameters[i], layer->parameters[i].name));
    return D0_OK;
}

static d0_status add_layer(d0_node **y, const char *name, const d0_own_layer *layer,
                           own_settings *settings)
{
    TRY(copy_texts(settings, layer));
    d0_node *inputs[MOST_INPUTS];
    for (size_t i = 0; i < layer->input_count; i++)
        inputs[i] = layer->inputs[i].node;
    tensor_spec tensors[MOST_TENSORS];
    for (size_t i = 0; i < layer->parameter_count; i++) {
        const d0_own_parameter *given = &layer->parameters[i];
        tensors[i] = (tensor_spec){
            .suffix = given->name, .shape = given->shape, .low = given->low, .high = given->high};
    }
    return d0n_add_layer(y, &(layer_spec){.kind = &own_layer,
                                          .name = name,
                                          .inputs = inputs,
                                          .input_count = (int)layer->input_count,
                                          .order = PLAIN,
                                          .shape = layer->shape,
                                          .tensors = tensors,
                                          .tensor_count = (int)layer->parameter_count,
                                          .reuses = layer->flags & D0_REUSE,
                                          .settings = settings,
                                          .settings_bytes = sizeof *settings});
}

static d0_status add_own(d0_node **y, const char *name, const d0_own_layer *layer, bool is_loss)
{
    d0_own_layer checked;
    d0_status status = read_layer(&checked, layer, is_loss);
    if (status)
        return d0a_error_prefix(status, name);
    own_settings settings = {.form = checked.form};
    status = add_layer(y, name, &checked, &settings);
    if (status)
        free_settings(&settings);
    return status;
}

d0_status d0_nn_own_layer(d0_node **y, const char *name, const d0_own_layer *layer)
{
    REQUIRE(y);
    REQUIRE(name);
    REQUIRE(layer);
    return add_own(y, name, layer, false);
}

d0_status d0_nn_own_loss(d0_node **loss, const char *name, const d0_own_layer *layer)
{
    REQUIRE(loss);
    REQUIRE(name);
    REQUIRE(layer);
    d0_node *each = NULL;
    TRY(add_own(&each, name, layer, true));
    return d0n_row_mean(loss, each);
}
