/* Layers that only join, average or reshape rows. */
#include "../pass.h"

static d0_status add_forward(const layer_run *run)
{
    if (!run->rectifies)
        return d0n_add_arrays(run->model, run->output, run->inputs[0], run->inputs[1]);
    return d0n_launch_map(run->model, "const float sum = a + b;\ny = sum <= 0 ? 0 : sum;", NULL,
                          (named_array){"a", run->inputs[0]}, (named_array){"y", run->output},
                          D0_ARGS(d0_in("b", run->inputs[1])));
}

static const layer_kind ADD = {.name = "add",
                               .works_in_place = true,
                               .passes_gradient = true,
                               .can_rectify = true,
                               .forward = add_forward};

d0_status d0_nn_add(d0_node **y, d0_node *a, d0_node *b)
{
    TRY(d0n_check_input(a, ADD.name, -1));
    TRY(d0n_check_input(b, ADD.name, -1));
    if (!d0a_shapes_equal(a->shape, b->shape))
        return FAIL(D0_ERR_SHAPE, "add: '%s' gives the shape %s, but '%s' gives %s", a->name,
                    d0a_shape_text(a->shape).chars, b->name, d0a_shape_text(b->shape).chars);
    return d0n_add_layer(y, &(layer_spec){.kind = &ADD,
                                          .inputs = (d0_node *[]){a, b},
                                          .input_count = 2,
                                          .order = a->order == PLAIN ? b->order : a->order,
                                          .shape = a->shape});
}

static d0_status mean_forward(const layer_run *run)
{
    return d0n_launch(run->model, D0_TEAM_ROW,
                      "const float total = d0_sum(j, d0_size(x), x[j]);\n"
                      "d0_once { y[0] = total / d0_size(x); }",
                      NULL, D0_ARGS(d0_in("x", run->inputs[0]), d0_out("y", run->output)));
}

static d0_status mean_backward(const layer_run *run)
{
    return d0n_launch(
        run->model, D0_ELEMENT, "d_x = d_y / d0_extent(1);", NULL,
        D0_ARGS(d0_in("d_y", run->output_gradient), d0_out("d_x", run->input_gradients[0])));
}

static const layer_kind MEAN = {.name = "mean", .forward = mean_forward, .backward = mean_backward};

d0_status d0n_row_mean(d0_node **y, d0_node *x)
{
    if (x->elements == 1)
        return d0n_add_view(y, x, D0_SCALAR);
    return d0n_add_layer(y, &(layer_spec){.kind = &MEAN,
                                          .name = x->name,
                                          .inputs = &x,
                                          .input_count = 1,
                                          .order = x->order,
                                          .shape = D0_SCALAR});
}

d0_status d0_nn_flatten(d0_node **y, d0_node *x)
{
    REQUIRE(y);
    TRY(d0n_check_input(x, "flatten", -1));
    return d0n_add_view(y, x, D0_SHAPE(x->elements));
}
