/* Layers that only join or reshape rows. */
#include "../pass.h"

static d0_status add_forward(const layer_run *run)
{
    return d0n_add_arrays(run->model, run->output, run->inputs[0], run->inputs[1]);
}

static const layer_kind ADD = {
    .name = "add", .works_in_place = true, .passes_gradient = true, .forward = add_forward};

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

d0_status d0_nn_flatten(d0_node **y, d0_node *x)
{
    REQUIRE(y);
    TRY(d0n_check_input(x, "flatten", -1));
    return d0n_add_view(y, x, D0_SHAPE(x->elements));
}
