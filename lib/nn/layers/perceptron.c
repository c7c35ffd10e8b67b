/* Consecutive linear layers of a stack, with the ReLUs between them, as one layer. On a CPU a core
 * then takes a sub-model through all of them, and its values stay in that core's cache. */
#include "../pass.h"
#include "linear.h"
#include "stacked.h"

extern const char d0n_cl_nn_perceptron[];

enum {
    MOST_LAYERS = 4,
    DEPTH = 64, /* as in cl/nn/stacked_cpu.cl */
    SUBMODELS_A_CORE = 2,
};

enum { HIDDEN, SLOPES }; /* its row state: the inner layers' inputs, and their gradients */

typedef struct layer {
    int64_t ins, outs;
    int64_t weight, bias;     /* their columns among a sub-model's parameters; -1 for no bias */
    int64_t rectifies, masks; /* as in layer_run */
} layer;

typedef struct perceptron_plan {
    int64_t layers, lines_a_row;
    int64_t width;        /* of a sub-model's parameters */
    int64_t hidden_width; /* of a line of all inner inputs */
    int64_t goes_back, wants_dx;
    int64_t bounds, parameters, gradients, one, x, y, dx, hidden, slopes; /* offsets */
    layer each[MOST_LAYERS];
} perceptron_plan;

typedef struct perceptron {
    d0_node node; /* stands in for the last layer's */
    perceptron_plan plan;
} perceptron;

static bool needs_slopes(const perceptron_plan *plan)
{
    for (int i = 1; plan->goes_back && i < plan->layers; i++)
        if (plan->each[i].masks && plan->each[i].outs > DEPTH)
            return true;
    return false;
}

/* ---- Launches ---- */

static d0_status find(cl_mem *buffer, int64_t *offset, const d0_piece *piece, const char *name)
{
    piece_array array;
    TRY(d0a_piece_array(&array, piece, name));
    *buffer = array.buffer;
    *offset = array.offset;
    return D0_OK;
}

static d0_status run_piece(void *context, const d0_piece *piece)
{
    perceptron_plan plan = *(const perceptron_plan *)context;
    cl_mem bounds, parameters, x, y, hidden;
    cl_mem gradients = NULL, one = NULL, dx = NULL, slopes = NULL;
    size_t first_bound = 0;
    TRY(d0_piece_bounds(&bounds, &first_bound, piece, "x"));
    plan.bounds = (int64_t)first_bound;
    TRY(find(&parameters, &plan.parameters, piece, "parameters"));
    TRY(find(&x, &plan.x, piece, "x"));
    TRY(find(&y, &plan.y, piece, "y"));
    TRY(find(&hidden, &plan.hidden, piece, "hidden"));
    if (plan.goes_back) {
        TRY(find(&gradients, &plan.gradients, piece, "gradients"));
        TRY(find(&one, &plan.one, piece, "one"));
    }
    if (plan.wants_dx)
        TRY(find(&dx, &plan.dx, piece, "dx"));
    if (needs_slopes(&plan))
        TRY(find(&slopes, &plan.slopes, piece, "slopes"));
    return d0n_enqueue_stacked_tiles(piece, d0n_cl_nn_perceptron, "perceptron", piece->rows,
                                     PIECE_VALUES(VALUE(plan), VALUE(bounds), VALUE(parameters),
                                                  VALUE(gradients), VALUE(one), VALUE(x), VALUE(y),
                                                  VALUE(dx), VALUE(hidden), VALUE(slopes)));
}

static d0_status bind_state(stacked_arguments *list, const layer_run *run, array_role role,
                            const char *name, int slot)
{
    const perceptron_plan *plan = run->node->settings;
    d0_array *state = NULL;
    TRY(d0n_row_state(&state, run, slot, D0_F32, plan->lines_a_row * plan->hidden_width));
    return d0n_bind_stacked_rows(list, run, role, name, state);
}

static d0_status launch(const layer_run *run, const perceptron_plan *plan, stacked_arguments *list)
{
    list->items[list->count++] = d0_in("parameters", run->model->parameters);
    TRY(d0n_bind_stacked_rows(list, run, d0_in, "x", run->inputs[0]));
    perceptron_plan *kept = malloc(sizeof *kept);
    if (!kept)
        return FAIL_HOST_MEMORY();
    *kept = *plan;
    const d0_status status = d0_launch_function(run->runtime, run_piece, free, kept,
                                                d0_args_of(list->items, list->count));
    if (status != D0_OK)
        free(kept);
    return status;
}

static d0_status launch_forward(const layer_run *run, views *held)
{
    stacked_arguments list = {.held = held};
    TRY(d0n_bind_stacked_rows(&list, run, d0_out, "y", run->output));
    TRY(bind_state(&list, run, d0_out, "hidden", HIDDEN));
    return launch(run, run->node->settings, &list);
}

static d0_status launch_backward(const layer_run *run, views *held)
{
    perceptron_plan plan = *(const perceptron_plan *)run->node->settings;
    stacked_arguments list = {
        {d0_inout("gradients", run->model->gradients), d0_table("one", run->model->one)}, 2, held};
    plan.goes_back = true;
    plan.wants_dx = run->input_gradients[0] != NULL;
    TRY(d0n_bind_stacked_rows(&list, run, d0_in, "y", run->output_gradient));
    TRY(bind_state(&list, run, d0_inout, "hidden", HIDDEN));
    if (plan.wants_dx)
        TRY(d0n_bind_stacked_rows(&list, run, d0_out, "dx", run->input_gradients[0]));
    if (needs_slopes(&plan))
        TRY(bind_state(&list, run, d0_out, "slopes", SLOPES));
    return launch(run, &plan, &list);
}

static d0_status forward(const layer_run *run)
{
    return with_views(run, launch_forward);
}

static d0_status backward(const layer_run *run)
{
    return with_views(run, launch_backward);
}

static const layer_kind perceptron_kind = {
    .name = "perceptron",
    .keeps_inputs = true,
    .forward = forward,
    .backward = backward,
};

/* ---- Finding them ---- */

/* The gradients of tensors that several layers use are added up layer by layer. */
static bool may_join(const d0_model *model, const node_state *state)
{
    const d0_node *node = state->node;
    bool may = node && node->kind == d0n_linear;
    for (int i = 0; may && i < node->tensor_count; i++)
        may = tensor_in(model, node->tensors[i])->is_stacked &&
              tensor_in(model, node->tensors[i])->uses == 1;
    return may;
}

/* The linear layer whose output this one alone reads, or NULL. */
static node_state *layer_before(const d0_model *model, const node_state *state)
{
    node_state *before = state_of(model->pass, state->node->inputs[0]);
    if (before->is_rectified && before->is_masked)
        before = state_of(model->pass, before->node->inputs[0]);
    const bool fits = may_join(model, before) && before->readers == 1 &&
                      features_out(before->node) == features_in(state->node);
    return fits ? before : NULL;
}

static layer describe(const d0_model *model, const node_state *state)
{
    const d0_node *node = state->node;
    return (layer){features_in(node),
                   features_out(node),
                   tensor_in(model, node->tensors[WEIGHT])->offset,
                   has_bias(node) ? tensor_in(model, node->tensors[BIAS])->offset : -1,
                   state->rectifies,
                   state->masks};
}

/* `layers` are from the last to the first. The pass forgets all nodes but the last. */
static d0_status join(d0_model *model, node_state **layers, int count)
{
    perceptron *self = malloc(sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    *self = (perceptron){*layers[0]->node,
                         {.layers = count,
                          .lines_a_row = lines_a_row(layers[0]->node),
                          .width = model->flat_elements}};
    self->node.kind = &perceptron_kind;
    self->node.inputs[0] = layers[count - 1]->node->inputs[0];
    self->node.settings = &self->plan;
    for (int i = 0; i < count; i++) {
        self->plan.each[i] = describe(model, layers[count - 1 - i]);
        self->plan.hidden_width += i > 0 ? self->plan.each[i].ins : 0;
    }
    for (int i = count - 1; i > 0; i--)
        *layers[i] = *state_of(model->pass, layers[i - 1]->node->inputs[0]) = (node_state){0};
    layers[0]->node = layers[0]->stand_in = &self->node;
    return D0_OK;
}

/* With fewer sub-models, cores would idle that can share a product. Ranks must make the same
 * launches, so it has to hold on all that have sub-models. */
static d0_status keeps_cores_busy(bool *does, const d0_model *model)
{
    int64_t cores = 0, first = 0, submodels = 0;
    int dissenter = 0;
    *does = true;
    for (int i = 0; i < d0_runtime_device_count(model->runtime); i++) {
        d0_device_info device = D0_INIT(d0_device_info);
        TRY(d0_runtime_describe(&device, model->runtime, i));
        *does &= device.kernel_shape == D0_KERNEL_SHAPE_CPU;
        cores += device.compute_units;
    }
    TRY(d0_array_local_rows(&first, &submodels, model->parameters));
    *does = submodels == 0 || (*does && submodels >= SUBMODELS_A_CORE * cores);
    TRY(d0a_compare_ranks(&dissenter, NULL, model->runtime, does, sizeof *does));
    *does &= dissenter == 0;
    return D0_OK;
}

d0_status d0n_join_perceptrons(d0_model *model)
{
    bool pays = false;
    TRY(keeps_cores_busy(&pays, model));
    for (int index = model->pass->count; pays && index-- > 0;) {
        node_state *layers[MOST_LAYERS] = {&model->pass->nodes[index]};
        if (!may_join(model, layers[0]))
            continue;
        int count = 1;
        while (count < MOST_LAYERS && (layers[count] = layer_before(model, layers[count - 1])))
            count++;
        if (count > 1)
            TRY(join(model, layers, count));
    }
    return D0_OK;
}
