#include "twins.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TRUNK = 7, LINES = 3, WIDTH = 70, MOST_ELEMENTS = 4096 };

static const int64_t DEEP_WIDTHS[] = {64, 24, 80, 32, 1};

static d0_shape rows_of(design kind, int64_t rows, int64_t features)
{
    return kind == WIDE ? D0_SHAPE(rows, LINES, features) : D0_SHAPE(rows, features);
}

static d0_node *float_input(d0_graph *graph, const char *name, design kind, int64_t features)
{
    const d0_shape all = rows_of(kind, 1, features);
    return input_of(graph, name, d0_shape_of(all.rank - 1, all.dims + 1));
}

static void build(twin *self, d0_graph *graph)
{
    d0_layer_options options = D0_INIT(d0_layer_options);
    d0_node *y = float_input(graph, "x", self->kind, FEATURES);
    ASSERT_OK(d0_nn_linear(&y, y, "trunk", TRUNK, NULL));
    ASSERT_OK(d0_nn_tanh(&y, y));
    if (self->kind == NORMED)
        ASSERT_OK(d0_nn_batch_norm(&y, y, "norm", NULL));
    if (self->kind == WIDE)
        ASSERT_OK(d0_nn_linear(&y, y, "wide", WIDTH, NULL));
    for (int i = 0; i < COUNT_OF(DEEP_WIDTHS) && self->kind == DEEP; i++) {
        ASSERT_OK(d0_nn_linear(&y, y, (char[]){(char)('a' + i), 0}, DEEP_WIDTHS[i], NULL));
        if (DEEP_WIDTHS[i] > 1)
            ASSERT_OK(d0_nn_relu(&y, y));
    }
    for (int use = 0; use < 2 && self->kind == REGRESSOR; use++) {
        options.flags = use ? D0_REUSE : 0;
        ASSERT_OK(d0_nn_linear(&y, y, "twice", TRUNK, &options));
    }
    options.flags = self->kind == CLASSIFIER ? D0_NO_BIAS : 0;
    ASSERT_OK(d0_nn_linear(&self->output, y, "head", CLASSES, &options));
    ASSERT_OK(self->kind == CLASSIFIER
                  ? d0_nn_cross_entropy(&self->loss, self->output, labels_of(graph))
                  : d0_nn_mse(&self->loss, self->output,
                              float_input(graph, "target", self->kind, CLASSES)));
}

d0_batch draw_data(twins *self, int number, int64_t rows, uint64_t seed)
{
    twin *one = &self->of[number];
    one->feeds[0] =
        (d0_feed){"x", random_array(self->runtime, rows_of(one->kind, rows, FEATURES), seed)};
    one->feeds[1] = (d0_feed){
        "target", random_array(self->runtime, rows_of(one->kind, rows, CLASSES), seed + 100)};
    if (one->kind == CLASSIFIER) {
        int64_t *labels = allocate(rows, sizeof *labels);
        for (int64_t row = 0; row < rows; row++)
            labels[row] = random_below(&seed, CLASSES);
        one->feeds[1] =
            (d0_feed){"labels", split_array(self->runtime, D0_I64, D0_SHAPE(rows), labels)};
        free(labels);
    }
    return d0_batch_of(one->feeds, 2);
}

void describe_twins(twins *self, int devices, const member *members)
{
    *self = (twins){.runtime = open_repeated(devices), .optimizer = D0_INIT(d0_optimizer_options)};
    ASSERT_OK(d0_optimizer_defaults(&self->optimizer, D0_ADAM));
    self->optimizer.learning_rate = 0.01;
    self->optimizer.epsilon = 1e-3; /* or else rounding decides the step of a gradient near 0 */
    for (int i = 0; members[i].rows > 0; self->count = ++i) {
        twin *one = &self->of[i];
        one->kind = members[i].kind;
        build(one, self->graphs[i] = new_graph());
        self->submodels[i] = (d0_submodel){sizeof(d0_submodel), NULL, one->output, one->loss,
                                           draw_data(self, i, members[i].rows, (uint64_t)i + 1)};
    }
}

d0_status try_ensemble(twins *self, const char *shared, uint64_t seed)
{
    const d0_ensemble_options options = {sizeof options, seed, &shared, shared != NULL};
    d0_ensemble_free(&self->ensemble);
    return d0_ensemble_create(&self->ensemble, self->runtime, self->submodels, self->count,
                              &self->optimizer, &options);
}

typedef struct tensor_facts {
    const char *name;
    int64_t elements;
    size_t bytes;
    bool is_parameter, is_float;
} tensor_facts;

static tensor_facts facts_of(const d0_model *model, int64_t number)
{
    d0_tensor_info info = D0_INIT(d0_tensor_info);
    ASSERT_OK(d0_model_describe(&info, model, number));
    const int64_t elements = shape_elements(info.shape);
    return (tensor_facts){info.name, elements, (size_t)elements * d0_type_size(info.type),
                          info.column >= 0, info.type == D0_F32};
}

void make_twins(twins *self, int devices, const member *members, bool shares_trunk)
{
    describe_twins(self, devices, members);
    self->shares_trunk = shares_trunk;
    ASSERT_OK(try_ensemble(self, shares_trunk ? "trunk" : NULL, 5));
    for (int i = 0; i < self->count; i++) {
        twin *one = &self->of[i];
        one->model = model_of(self->runtime, one->output, one->loss, 0);
        ASSERT_OK(d0_optimizer_create(&one->optimizer, one->model, &self->optimizer));
        d0_graph_free(&self->graphs[i]);
        for (int64_t k = 0; k < d0_model_tensor_count(one->model); k++) {
            const tensor_facts tensor = facts_of(one->model, k);
            float values[MOST_ELEMENTS];
            ASSERT_OK(d0_ensemble_read(self->ensemble, i, tensor.name, values, tensor.bytes));
            ASSERT_OK(d0_model_write(one->model, tensor.name, values, tensor.bytes));
        }
    }
}

void free_twins(twins *self)
{
    d0_ensemble_free(&self->ensemble);
    for (int i = 0; i < self->count; i++) {
        d0_optimizer_free(&self->of[i].optimizer);
        d0_model_free(&self->of[i].model);
        d0_graph_free(&self->graphs[i]);
    }
    close_runtime(self->runtime);
}

/* Twins that all get the sum stay equal in that tensor. */
static void share_gradient(const twins *self, const char *name, size_t count)
{
    float sum[MOST_ELEMENTS] = {0}, own[MOST_ELEMENTS];
    for (int i = 0; i < self->count; i++) {
        ASSERT_OK(d0_model_read_gradient(self->of[i].model, name, own, count * sizeof *own));
        for (size_t j = 0; j < count; j++)
            sum[j] += own[j];
    }
    for (int i = 0; i < self->count; i++)
        ASSERT_OK(d0_model_write_gradient(self->of[i].model, name, sum, count * sizeof *sum));
}

static double assert_results_agree(const twins *self, int number)
{
    d0_model *model = self->of[number].model;
    double loss, expected_loss;
    ASSERT_OK(d0_ensemble_loss(&loss, self->ensemble, number));
    ASSERT_OK(d0_model_loss(&expected_loss, model));
    ck_assert_double_eq_tol(loss, expected_loss, 1e-5);
    const int64_t count =
        info_of(self, number).rows * shape_elements(d0_node_shape(self->of[number].output));
    float *output = allocate(count, sizeof *output), *expected = read_output(model);
    ASSERT_OK(
        d0_ensemble_read_output(self->ensemble, number, output, (size_t)count * sizeof *output));
    ASSERT_CLOSE(output, expected, count, 1e-4);
    free(output);
    free(expected);
    return expected_loss;
}

static void assert_tensors_agree(const twins *self, int number)
{
    d0_model *model = self->of[number].model;
    for (int64_t k = 0; k < d0_model_tensor_count(model); k++) {
        const tensor_facts tensor = facts_of(model, k);
        float values[MOST_ELEMENTS], expected[MOST_ELEMENTS];
        ASSERT_OK(d0_ensemble_read(self->ensemble, number, tensor.name, values, tensor.bytes));
        ASSERT_OK(d0_model_read(model, tensor.name, expected, tensor.bytes));
        if (tensor.is_float)
            ASSERT_CLOSE(values, expected, tensor.elements, 1e-4);
        else
            ck_assert_mem_eq(values, expected, tensor.bytes);
        if (!tensor.is_parameter)
            continue;
        ASSERT_OK(
            d0_ensemble_read_gradient(self->ensemble, number, tensor.name, values, tensor.bytes));
        ASSERT_OK(d0_model_read_gradient(model, tensor.name, expected, tensor.bytes));
        ASSERT_CLOSE(values, expected, tensor.elements, 1e-4);
    }
}

void assert_step_agrees(twins *self)
{
    const int64_t steps = d0_ensemble_steps(self->ensemble);
    if (steps % 2 == 0) {
        ASSERT_OK(d0_ensemble_step(self->ensemble));
    } else {
        ASSERT_OK(d0_ensemble_forward(self->ensemble, D0_TRAINING));
        ASSERT_OK(d0_ensemble_backward(self->ensemble));
        ASSERT_OK(d0_ensemble_update(self->ensemble));
    }
    ck_assert_int_eq(d0_ensemble_steps(self->ensemble), steps + 1);
    for (const twin *one = self->of; one < self->of + self->count; one++) {
        ASSERT_OK(d0_model_forward(one->model, d0_batch_of(one->feeds, 2), D0_TRAINING));
        ASSERT_OK(d0_model_backward(one->model, NULL));
    }
    if (self->shares_trunk) {
        share_gradient(self, "trunk.weight", (size_t)TRUNK * FEATURES);
        share_gradient(self, "trunk.bias", TRUNK);
    }
    double total, expected_total = 0;
    for (int i = 0; i < self->count; i++) {
        ASSERT_OK(d0_optimizer_step(self->of[i].optimizer));
        expected_total += assert_results_agree(self, i);
        assert_tensors_agree(self, i);
    }
    ASSERT_OK(d0_ensemble_loss(&total, self->ensemble, D0_ALL_SUBMODELS));
    ck_assert_double_eq_tol(total, expected_total, 1e-4);
}

char *read_everything(const twins *self, size_t *bytes)
{
    char *all = allocate((int64_t)self->count * 2 * MOST_ELEMENTS, sizeof(float));
    *bytes = 0;
    for (int i = 0; i < self->count; i++)
        for (int64_t k = 0; k < d0_model_tensor_count(self->of[i].model); k++) {
            const tensor_facts tensor = facts_of(self->of[i].model, k);
            ASSERT_OK(d0_ensemble_read(self->ensemble, i, tensor.name, all + *bytes, tensor.bytes));
            *bytes += tensor.bytes;
        }
    return all;
}

d0_submodel_info info_of(const twins *self, int number)
{
    d0_submodel_info info = D0_INIT(d0_submodel_info);
    ASSERT_OK(d0_ensemble_describe(&info, self->ensemble, number));
    return info;
}
