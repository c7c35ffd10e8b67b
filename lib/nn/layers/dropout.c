/* Dropout keeps no mask: both passes draw it from the seed, the pass, the node and the element. */
#include "../layer.h"

#include <math.h>

/* The key's last word of 1 sets these numbers apart from those of d0_seed. */
static const char MASK[] =
    "const uint4 key = d0_philox((uint4)((uint)pass, (uint)(pass >> 32), (uint)node, 1u),\n"
    "                            (uint2)((uint)seed, (uint)(seed >> 32)));\n"
    "const long row = first_row + d0_row;\n"
    "const uint4 place = (uint4)(0u, (uint)d0_position, (uint)row, (uint)(row >> 32));\n"
    "y = x * (d0_philox(place, key.xy).x < threshold ? 0 : scale);";

static d0_status apply_mask(const layer_run *run, d0_array *y, d0_array *x)
{
    const double probability = *(const double *)run->node->settings;
    if (!run->is_training || probability == 0)
        return y == x ? D0_OK : d0_array_copy(y, x);
    const uint32_t threshold = (uint32_t)fmin(ldexp(probability, 32), UINT32_MAX);
    const float scale = probability < 1 ? (float)(1 / (1 - probability)) : 0;
    return d0n_launch_map(
        run->model, MASK, NULL, (named_array){"x", x}, (named_array){"y", y},
        D0_ARGS(d0_scalar("seed", D0_U64, &run->seed), d0_i64("pass", run->pass),
                d0_i32("node", run->node->index), d0_i64("first_row", run->first_row),
                d0_scalar("threshold", D0_U32, &threshold), d0_f32("scale", scale)));
}

static d0_status forward(const layer_run *run)
{
    return apply_mask(run, run->output, run->inputs[0]);
}

static d0_status backward(const layer_run *run)
{
    return apply_mask(run, run->input_gradients[0], run->output_gradient);
}

static const layer_kind dropout = {
    .name = "dropout",
    .works_in_place = true,
    .draws_in_training = true,
    .forward = forward,
    .backward = backward,
};

d0_status d0_nn_dropout(d0_node **y, d0_node *x, double probability)
{
    REQUIRE(y);
    TRY(d0n_check_input(x, dropout.name, -1));
    if (!(probability >= 0 && probability <= 1))
        return FAIL(D0_ERR_ARGUMENT, "dropout: the probability must be from 0 to 1, not %g",
                    probability);
    return d0n_add_layer(y, &(layer_spec){.kind = &dropout,
                                          .inputs = &x,
                                          .input_count = 1,
                                          .order = x->order,
                                          .shape = x->shape,
                                          .settings = &probability,
                                          .settings_bytes = sizeof probability});
}
