/* A parameter outside any layer: a node without inputs, which has it in every row. */
#include "../layer.h"

#include <float.h>

static d0_status forward(const layer_run *run)
{
    return d0n_launch(run->model, D0_ELEMENT, "y = parameter;", NULL,
                      D0_ARGS(d0_shared("parameter", run->tensors[0]), d0_out("y", run->output)));
}

static d0_status backward(const layer_run *run)
{
    return d0n_launch_line_sums(run, 0, run->output_gradient);
}

static const layer_kind PARAMETER_NODE = {
    .name = "parameter", .forward = forward, .backward = backward};

d0_status d0_nn_parameter(d0_node **y, d0_graph *graph, const char *name, d0_shape shape,
                          double low, double high)
{
    REQUIRE(y);
    REQUIRE(graph);
    REQUIRE(name);
    if (!*name)
        return FAIL(D0_ERR_ARGUMENT, "a parameter needs a name");
    if (!(-FLT_MAX <= low && low <= high && high <= FLT_MAX))
        return FAIL(D0_ERR_ARGUMENT, "the parameter '%s' cannot start between %g and %g", name, low,
                    high);
    const tensor_spec values = {.suffix = "", .shape = shape, .low = low, .high = high};
    return d0n_add_source(y, graph,
                          &(layer_spec){.kind = &PARAMETER_NODE,
                                        .name = name,
                                        .shape = shape,
                                        .tensors = &values,
                                        .tensor_count = 1});
}
