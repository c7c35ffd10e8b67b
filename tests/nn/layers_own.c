#include "layer_trials.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CHANNELS = 3, WIDTH = 4 };

static d0_own_layer layer_of(d0_form form, d0_shape shape, const char *forward,
                             const char *backward)
{
    d0_own_layer layer = D0_INIT(d0_own_layer);
    layer.form = form;
    layer.shape = shape;
    layer.forward = forward;
    layer.backward = backward;
    return layer;
}

static d0_node *add_on(d0_node *x, d0_own_layer layer, const d0_own_parameter *parameters,
                       int count)
{
    const d0_named_node input = {"x", x};
    layer.inputs = &input;
    layer.input_count = 1;
    layer.parameters = parameters;
    layer.parameter_count = (size_t)count;
    ASSERT_OK(d0_nn_own_layer(&x, "own", &layer));
    return x;
}

/* Its parameters broadcast along an inner axis, an outer one, and both. */
static d0_node *parabola_with(d0_node *x, uint32_t flags)
{
    d0_own_layer layer = layer_of(D0_ELEMENT, d0_node_shape(x), "y = a * square(x) + b * x + c;",
                                  "d_x = d_y * (2 * a * x + b);\n"
                                  "d_a = d_y * square(x); d_b = d_y * x; d_c = d_y;");
    layer.helpers = "float square(float v) { return v * v; }";
    layer.flags = flags;
    const d0_own_parameter parameters[] = {
        {"a", D0_SHAPE(CHANNELS, 1), -1, 1}, {"b", D0_SHAPE(WIDTH), -1, 1}, {"c", D0_SCALAR, 2, 3}};
    return add_on(x, layer, parameters, COUNT_OF(parameters));
}

static d0_node *parabola(d0_node *x)
{
    return parabola_with(x, 0);
}

static d0_node *parabola_twice(d0_node *x)
{
    d0_node *bent, *y = parabola(x);
    ASSERT_OK(d0_nn_tanh(&bent, x));
    ASSERT_OK(d0_nn_add(&y, y, parabola_with(bent, D0_REUSE)));
    return y;
}

static double parabola_at(const trial *seen, int64_t i)
{
    const float *a = seen->parameters, *b = a + CHANNELS, *c = b + WIDTH;
    const double x = seen->x[i];
    return a[i / WIDTH % CHANNELS] * x * x + b[i % WIDTH] * x + *c;
}

/* One value for each channel: the exponential of its weighted sum. */
static d0_node *growth(d0_node *x)
{
    const d0_own_layer layer =
        layer_of(D0_TEAM_ROW, D0_SHAPE(CHANNELS),
                 "const int width = d0_dim(w, 1);\n"
                 "for (int c = 0; c < d0_dim(x, 1); c++) {\n"
                 "    const float sum = d0_sum(j, width, w[c * width + j] * x[c * width + j]);\n"
                 "    d0_once { y[c] = exp(sum); }\n"
                 "}",
                 "d0_for (j, d0_size(x)) {\n"
                 "    const int c = j / d0_dim(d_w, 2);\n"
                 "    d_x[j] = d_y[c] * y[c] * w[j];\n"
                 "    d_w[j] = d_y[c] * y[c] * x[j];\n"
                 "}");
    return add_on(x, layer, &(d0_own_parameter){"w", D0_SHAPE(CHANNELS, WIDTH), -0.5, 0.5}, 1);
}

static double growth_at(const trial *seen, int64_t i)
{
    double sum = 0;
    for (int j = 0; j < WIDTH; j++)
        sum += (double)seen->parameters[i % CHANNELS * WIDTH + j] * seen->x[i * WIDTH + j];
    return exp(sum);
}

static void assert_output(d0_runtime *runtime, net_fn *net, d0_shape shape,
                          double (*reference)(const trial *seen, int64_t i))
{
    d0_model *model = net_model(runtime, net, shape, 0);
    trial seen = run_trial(model, D0_TRAINING, shape, NULL, NULL);
    for (int64_t i = 0; i < seen.output_count; i++)
        ck_assert_double_eq_tol(seen.y[i], reference(&seen, i), 2e-6);
    free_trial(&seen);
    d0_model_free(&model);
}

START_TEST(own_layers_see_true_shapes_and_give_gradients)
{
    int64_t rows;
    d0_runtime *runtime = open_split(&rows, _i);
    const d0_shape shape = D0_SHAPE(rows, CHANNELS, WIDTH);
    assert_output(runtime, parabola, shape, parabola_at);
    assert_output(runtime, growth, shape, growth_at);
    assert_net_gradients(runtime, parabola_twice, shape);
    assert_net_gradients(runtime, growth, shape);
    close_runtime(runtime);
}
END_TEST

/* Here no gradient of the input is wanted. */
START_TEST(own_layers_give_each_row_its_own_gradients)
{
    d0_runtime *runtime = open_repeated(2);
    assert_rows_go_alone(runtime, parabola_twice, D0_SHAPE(3, CHANNELS, WIDTH));
    assert_rows_go_alone(runtime, growth, D0_SHAPE(3, CHANNELS, WIDTH));
    close_runtime(runtime);
}
END_TEST

START_TEST(a_serial_layer_takes_several_inputs_and_integers)
{
    d0_runtime *runtime = open_repeated(3);
    d0_graph *graph = new_graph();
    d0_named_node inputs[] = {{"values", input_of(graph, "x", D0_SHAPE(2))},
                              {"choice", NULL},
                              {"factor", input_of(graph, "factor", D0_SCALAR)}};
    ASSERT_OK(d0_nn_input(&inputs[1].node, graph, "labels", D0_I64, D0_SCALAR));
    d0_own_layer layer = layer_of(D0_SERIAL_ROW, D0_SCALAR, "y = values[choice] * factor;",
                                  "for (int j = 0; j < d0_size(values); j++)\n"
                                  "    d_values[j] = j == choice ? d_y * factor : 0;\n"
                                  "d_factor = d_y * values[choice];");
    layer.inputs = inputs;
    layer.input_count = COUNT_OF(inputs);
    d0_node *y;
    ASSERT_OK(d0_nn_own_layer(&y, "pick", &layer));
    d0_model *model = model_of(runtime, y, NULL, 0);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(2, 2), (const float[]){1, 2, 3, 4});
    d0_array *labels = split_array(runtime, D0_I64, D0_SHAPE(2), (const int64_t[]){1, 0});
    d0_array *factor = split_array(runtime, D0_F32, D0_SHAPE(2), (const float[]){0.5f, -1});
    const d0_batch batch = D0_BATCH({"x", x}, {"labels", labels}, {"factor", factor});
    ASSERT_OK(d0_model_forward(model, batch, D0_INFERENCE));
    float *output = read_output(model);
    ASSERT_CLOSE(output, ((const float[]){1, -3}), 2, 0);
    assert_gradients_match_differences(model, batch);
    free(output);
    d0_array_free(&x);
    d0_array_free(&labels);
    d0_array_free(&factor);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

static d0_node *misspelt(d0_node *x)
{
    return add_on(x, layer_of(D0_ELEMENT, d0_node_shape(x), "y = unheard_of;", "d_x = 0;"), NULL,
                  0);
}

START_TEST(a_compile_error_names_the_layer_and_the_kernel)
{
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = net_model(runtime, misspelt, D0_SHAPE(2, WIDTH), 0);
    d0_array *x = random_array(runtime, D0_SHAPE(2, WIDTH), 1);
    ASSERT_FAILS(d0_model_forward(model, D0_BATCH({"x", x}), D0_TRAINING), D0_ERR_COMPILE,
                 "own: forward kernel", "unheard_of");
    ck_assert_ptr_null(strstr(d0_error_message(), "own: own"));
    d0_array_free(&x);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

/* With `field` set to `value`, the layer is refused. */
#define ASSERT_REFUSED(field, value, status, text)                                                 \
    do {                                                                                           \
        const __typeof__(field) kept = (field);                                                    \
        (field) = (value);                                                                         \
        ASSERT_FAILS(d0_nn_own_layer(&y, "mine", &layer), status, "mine", text);                   \
        (field) = kept;                                                                            \
    } while (0)

START_TEST(a_bad_own_layer_is_refused_by_name)
{
    d0_graph *graph = new_graph();
    d0_node *y = NULL, *other = input_of(graph, "other", D0_SHAPE(WIDTH));
    d0_named_node input = {"x", input_of(graph, "x", D0_SHAPE(CHANNELS, WIDTH))};
    d0_own_parameter parameter = {"w", D0_SHAPE(WIDTH), 0, 1};
    d0_own_layer layer = layer_of(D0_ELEMENT, D0_SHAPE(CHANNELS, WIDTH), "", "");
    layer.inputs = &input;
    layer.parameters = &parameter;
    layer.input_count = layer.parameter_count = 1;
    ASSERT_REFUSED(layer.form, D0_SINGLE, D0_ERR_ARGUMENT, "form");
    ASSERT_REFUSED(layer.flags, D0_NO_BIAS, D0_ERR_ARGUMENT, "flags");
    ASSERT_REFUSED(layer.backward, NULL, D0_ERR_ARGUMENT, "backward kernel is NULL");
    ASSERT_REFUSED(layer.input_count, 0, D0_ERR_ARGUMENT, "1 to 8 inputs");
    ASSERT_REFUSED(layer.parameter_count, 9, D0_ERR_ARGUMENT, "at most 8 parameters");
    ASSERT_REFUSED(layer.parameters, NULL, D0_ERR_ARGUMENT, "parameters is NULL");
    ASSERT_REFUSED(layer.shape.rank, D0_MAX_RANK, D0_ERR_SHAPE, "rank of 'y'");
    ASSERT_REFUSED(input.node, NULL, D0_ERR_ARGUMENT, "'x' is NULL");
    ASSERT_REFUSED(input.node, other, D0_ERR_SHAPE, "must have y's shape (3, 4)");
    ASSERT_REFUSED(input.name, NULL, D0_ERR_ARGUMENT, "NULL");
    ASSERT_REFUSED(input.name, "a.b", D0_ERR_ARGUMENT, "'a.b' cannot be a name");
    ASSERT_REFUSED(input.name, "", D0_ERR_ARGUMENT, "'' cannot be a name");
    ASSERT_REFUSED(input.name, "d0_x", D0_ERR_ARGUMENT, "reserved");
    ASSERT_REFUSED(input.name, "y", D0_ERR_ARGUMENT, "the output's");
    ASSERT_REFUSED(input.name, "w", D0_ERR_ARGUMENT, "twice");
    ASSERT_REFUSED(input.name, "d_w", D0_ERR_ARGUMENT, "gradient of 'w'");
    ASSERT_REFUSED(parameter.shape, D0_SHAPE(CHANNELS), D0_ERR_SHAPE, "does not broadcast");
    ASSERT_REFUSED(parameter.shape, D0_SHAPE(1, 1, WIDTH), D0_ERR_SHAPE, "does not broadcast");
    ASSERT_REFUSED(parameter.low, 2, D0_ERR_ARGUMENT, "cannot start");
    ASSERT_REFUSED(parameter.high, NAN, D0_ERR_ARGUMENT, "cannot start");
    ck_assert_ptr_null(y);
    ASSERT_OK(d0_nn_own_layer(&y, "mine", &layer));
    ASSERT_FAILS(d0_nn_own_layer(&y, "mine", &layer), D0_ERR_ARGUMENT, "mine");
    d0_graph_free(&graph);
}
END_TEST

void add_own_layer_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "own layers", NULL);
    tcase_add_loop_test(tests, own_layers_see_true_shapes_and_give_gradients, 0, SPLITS);
    tcase_add_test(tests, own_layers_give_each_row_its_own_gradients);
    tcase_add_test(tests, a_serial_layer_takes_several_inputs_and_integers);
    tcase_add_test(tests, a_compile_error_names_the_layer_and_the_kernel);
    tcase_add_test(tests, a_bad_own_layer_is_refused_by_name);
}
