/* Functions of one element. */
#include "../layer.h"

extern const char d0n_cl_nn_activations[], d0n_cl_nn_decay[];

typedef struct activation {
    layer_kind kind; /* first, so that a node's kind leads here */
    const char *forward, *backward;
    bool needs_helpers; /* forward */
} activation;

static const activation *activation_of(const layer_run *run)
{
    return (const activation *)run->node->kind;
}

static d0_status apply(const activation *self, d0_model *model, d0_array *x, d0_array *y)
{
    char *helpers = self->needs_helpers ? d0a_format("#define LANES 1\n%s%s", d0n_cl_nn_decay,
                                                     d0n_cl_nn_activations)
                                        : NULL;
    if (self->needs_helpers && !helpers)
        return FAIL_HOST_MEMORY();
    const d0_status status = d0n_launch_map(model, self->forward, helpers, (named_array){"x", x},
                                            (named_array){"y", y}, (d0_args){0});
    free(helpers);
    return status;
}

static d0_status go_back(const activation *self, d0_model *model, d0_array *kept, d0_array *dy,
                         d0_array *dx)
{
    return d0n_launch_map(model, self->backward, NULL, (named_array){"dy", dy},
                          (named_array){"dx", dx},
                          D0_ARGS(d0_in(self->kind.keeps_output ? "y" : "x", kept)));
}

static d0_status forward(const layer_run *run)
{
    return apply(activation_of(run), run->model, run->inputs[0], run->output);
}

static d0_status backward(const layer_run *run)
{
    return go_back(activation_of(run), run->model,
                   run->node->kind->keeps_output ? run->output : run->inputs[0],
                   run->output_gradient, run->input_gradients[0]);
}

/* A kind whose slope follows from its output, so that its input can go. */
#define FROM_OUTPUT(text)                                                                          \
    {                                                                                              \
        .name = (text), .keeps_output = true, .works_in_place = true, .forward = forward,          \
        .backward = backward                                                                       \
    }

/* The comparisons let NaN through. */
static const activation relu = {
    .kind = FROM_OUTPUT("relu"),
    .forward = "y = x <= 0 ? 0 : x;",
    .backward = "dx = y <= 0 ? 0 : dy;",
};

const layer_kind *const d0n_relu = &relu.kind;

d0_status d0n_rectify(const layer_run *run)
{
    return apply(&relu, run->model, run->output, run->output);
}

d0_status d0n_mask(const layer_run *run)
{
    d0_array *dx = run->input_gradients[0];
    return go_back(&relu, run->model, run->inputs[0], dx, dx);
}

static const activation hyperbolic_tangent = {
    .kind = FROM_OUTPUT("tanh"),
    .forward = "y = hyperbolic_tangent(x);",
    .needs_helpers = true,
    .backward = "dx = dy * (1 - y * y);",
};

static const activation sigmoid = {
    .kind = FROM_OUTPUT("sigmoid"),
    .forward = "y = logistic(x);",
    .needs_helpers = true,
    .backward = "dx = dy * (1 - y) * y;",
};

static const activation gelu = {
    .kind = {.name = "gelu", .keeps_inputs = true, .forward = forward, .backward = backward},
    .forward = "y = 0.5f * x * (1 + erf(x * M_SQRT1_2_F));",
    .backward = "const float density = 0.5f * M_2_SQRTPI_F * M_SQRT1_2_F * exp(-0.5f * x * x);\n"
                "dx = dy * (0.5f * (1 + erf(x * M_SQRT1_2_F)) + x * density);",
};

static d0_status add_activation(d0_node **y, d0_node *x, const activation *function)
{
    TRY(d0n_check_input(x, function->kind.name, -1));
    return d0n_add_layer(y, &(layer_spec){.kind = &function->kind,
                                          .inputs = &x,
                                          .input_count = 1,
                                          .order = x->order,
                                          .shape = x->shape});
}

d0_status d0_nn_relu(d0_node **y, d0_node *x)
{
    REQUIRE(y);
    return add_activation(y, x, &relu);
}

d0_status d0_nn_tanh(d0_node **y, d0_node *x)
{
    REQUIRE(y);
    return add_activation(y, x, &hyperbolic_tangent);
}

d0_status d0_nn_sigmoid(d0_node **y, d0_node *x)
{
    REQUIRE(y);
    return add_activation(y, x, &sigmoid);
}

d0_status d0_nn_gelu(d0_node **y, d0_node *x)
{
    REQUIRE(y);
    return add_activation(y, x, &gelu);
}
