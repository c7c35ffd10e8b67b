#include "pairs.h"

#include "try.h"

#include <dim0/dim0.h>
#include <stdio.h>
#include <stdlib.h>

const perceptron wide_perceptron = {3, {32, 64, 64, 1}, d0_nn_relu};
const perceptron slim_perceptron = {2, {16, 24, 1}, d0_nn_tanh};

member pair_member(int64_t number, int64_t first_pair_rows)
{
    return (member){.kind = number % 2 ? &slim_perceptron : &wide_perceptron,
                    .rows = first_pair_rows + 8 * (number / 2)};
}

static d0_status draw(d0_array **array, d0_runtime *runtime, d0_shape shape, uint64_t seed,
                      int64_t stream)
{
    TRY(d0_array_create(array, runtime, D0_F32, shape, D0_SPLIT));
    return d0_array_random(*array, D0_NORMAL, seed, (uint32_t)stream);
}

d0_status members_draw(member *members, int64_t count, d0_runtime *runtime, uint64_t seed)
{
    for (int64_t i = 0; i < count; i++) {
        member *each = &members[i];
        TRY(draw(&each->x, runtime, D0_SHAPE(each->rows, each->kind->widths[0]), seed, 2 * i));
        TRY(draw(&each->target, runtime, D0_SHAPE(each->rows, 1), seed, 2 * i + 1));
    }
    return D0_OK;
}

/* A kind's nodes, which serve all its sub-models. */
typedef struct design {
    d0_graph *graph;
    d0_node *output, *loss;
} design;

static d0_status make_design(design *self, const perceptron *kind)
{
    d0_node *target = NULL;
    TRY(d0_graph_create(&self->graph));
    TRY(d0_nn_input(&self->output, self->graph, "x", D0_F32, D0_SHAPE(kind->widths[0])));
    TRY(d0_nn_input(&target, self->graph, "target", D0_F32, D0_SHAPE(1)));
    for (int layer = 0; layer < kind->layers; layer++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%d", 2 * layer);
        if (layer > 0)
            TRY(kind->activate(&self->output, self->output));
        TRY(d0_nn_linear(&self->output, self->output, name, kind->widths[layer + 1], NULL));
    }
    return d0_nn_mse(&self->loss, self->output, target);
}

typedef struct gathering {
    design wide, slim;
    d0_submodel *submodels;
    d0_feed (*feeds)[2];
} gathering;

static d0_status list_submodels(gathering *self, const member *members, int64_t count)
{
    self->submodels = calloc((size_t)count, sizeof *self->submodels);
    self->feeds = calloc((size_t)count, sizeof *self->feeds);
    if (!self->submodels || !self->feeds)
        return d0_error_set(D0_ERR_MEMORY, "out of memory");
    TRY(make_design(&self->wide, &wide_perceptron));
    TRY(make_design(&self->slim, &slim_perceptron));
    for (int64_t i = 0; i < count; i++) {
        const design *nodes = members[i].kind == &wide_perceptron ? &self->wide : &self->slim;
        d0_submodel *next = &self->submodels[i];
        self->feeds[i][0] = (d0_feed){"x", members[i].x};
        self->feeds[i][1] = (d0_feed){"target", members[i].target};
        *next = D0_INIT(d0_submodel);
        next->output = nodes->output;
        next->loss = nodes->loss;
        next->data = d0_batch_of(self->feeds[i], 2);
    }
    return D0_OK;
}

d0_status members_gather(d0_ensemble **ensemble, const member *members, int64_t count,
                         d0_runtime *runtime, uint64_t seed)
{
    d0_optimizer_options adam = D0_INIT(d0_optimizer_options);
    d0_ensemble_options options = D0_INIT(d0_ensemble_options);
    options.seed = seed;
    TRY(d0_optimizer_defaults(&adam, D0_ADAM));

    gathering parts = {.submodels = NULL};
    d0_status status = list_submodels(&parts, members, count);
    if (!status)
        status = d0_ensemble_create(ensemble, runtime, parts.submodels, count, &adam, &options);
    d0_graph_free(&parts.wide.graph);
    d0_graph_free(&parts.slim.graph);
    free(parts.submodels);
    free(parts.feeds);
    return status;
}
