/* Making and freeing models. */
#include "ledger.h"
#include "pass.h"

d0_model *d0n_model_retain(d0_model *model)
{
    model->references++;
    return model;
}

void d0n_model_release(d0_model *model)
{
    if (!model || --model->references > 0)
        return;
    d0n_pass_destroy(model->pass);
    d0n_kernels_destroy(model->kernels);
    d0n_ledger_close(&model->book);
    d0n_model_free_tensors(model);
    d0_array_free(&model->slots);
    d0_array_free(&model->one);
    d0n_graph_release(model->graph);
    free(model);
}

void d0_model_free(d0_model **model)
{
    if (!model)
        return;
    d0n_model_release(*model);
    *model = NULL;
}

static d0_status check_ends(const d0_node *output, const d0_node *loss)
{
    TRY(d0n_check_input(output, "a model's output", -1));
    if (!loss)
        return D0_OK;
    TRY(d0n_check_input(loss, "a model's loss", -1));
    if (loss->graph != output->graph)
        return FAIL(D0_ERR_ARGUMENT, "the output and the loss are of different graphs");
    if (loss->elements != 1 || loss->lengths)
        return FAIL(D0_ERR_SHAPE, "a loss has one value a row, but '%s' gives the shape %s",
                    loss->name, d0a_shape_text(d0_node_shape(loss)).chars);
    return D0_OK;
}

/* Under the graph's lock. */
static d0_status take_graph(d0_model *self, d0_node *output)
{
    TRY(d0n_rearranged(&output, output, PLAIN));
    self->output = output;
    return d0n_pass_create(self);
}

d0_model *d0n_model_shell(d0_runtime *runtime)
{
    d0_model *self = calloc(1, sizeof *self);
    if (self) {
        atomic_init(&self->references, 1);
        self->runtime = runtime;
    }
    return self;
}

d0_status d0n_model_outline(d0_model **model, d0_runtime *runtime, d0_node *output, d0_node *loss)
{
    TRY(check_ends(output, loss));
    d0_model *self = d0n_model_shell(runtime);
    if (!self)
        return FAIL_HOST_MEMORY();
    self->graph = output->graph;
    self->loss = loss;
    d0n_graph_retain(self->graph);
    d0n_graph_lock(self->graph);
    d0_status status = take_graph(self, output);
    d0n_graph_unlock(self->graph);
    if (status == D0_OK)
        status = d0n_model_list_tensors(self);
    if (status == D0_OK)
        *model = self;
    else
        d0n_model_release(self);
    return status;
}

static d0_status build(d0_model *self, const d0_model_options *settings)
{
    self->seed = settings->seed;
    self->grain = self->pass->pool.grain = settings->grain;
    TRY(d0n_model_make_tensors(self));
    return d0n_ledger_open(&self->book, self->runtime);
}

d0_status d0_model_create(d0_model **model, d0_runtime *runtime, d0_node *output, d0_node *loss,
                          const d0_model_options *options)
{
    REQUIRE(model);
    *model = NULL;
    REQUIRE(runtime);
    REQUIRE(output);
    d0_model_options settings;
    TRY(read_sized(&settings, sizeof settings, options, "d0_model_options"));
    if (settings.grain < 0 || settings.grain > INT32_MAX)
        return FAIL(D0_ERR_ARGUMENT, "a model's grain is from 0 to %d rows, not %" PRId64,
                    INT32_MAX, settings.grain);
    d0_model *self = NULL;
    TRY(d0n_model_outline(&self, runtime, output, loss));
    const d0_status status = build(self, &settings);
    if (status == D0_OK)
        *model = self;
    else
        d0n_model_release(self);
    return status;
}

d0_runtime *d0_model_runtime(const d0_model *model)
{
    return model ? model->runtime : NULL;
}

int64_t d0_model_grain(const d0_model *model)
{
    return model ? model->grain : 0;
}
