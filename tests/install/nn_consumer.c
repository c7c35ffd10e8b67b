/* A user's program: sums the losses of 1 to 1000 against 0, and prints what consumer.c prints. */
#include <dim0/nn.h>
#include <stdio.h>

enum { COUNT = 1000, BATCH = 8 }; /* so that float32 holds a batch's sum exactly */

int main(void)
{
    static float values[COUNT], targets[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)(i + 1);

    d0_runtime *runtime = NULL;
    d0_graph *graph = NULL;
    d0_node *x = NULL, *target = NULL, *loss = NULL;
    d0_model *model = NULL;
    d0_dataset *data = NULL;
    d0_dataset_options options = D0_INIT(d0_dataset_options);
    d0_metrics metrics = D0_INIT(d0_metrics);
    options.batch_rows = BATCH;
    if (d0_runtime_open(&runtime, NULL) || d0_graph_create(&graph) ||
        d0_nn_input(&x, graph, "x", D0_F32, D0_SCALAR) ||
        d0_nn_input(&target, graph, "target", D0_F32, D0_SCALAR) || d0_nn_mse(&loss, x, target) ||
        d0_model_create(&model, runtime, x, loss, NULL) ||
        d0_dataset_create(&data, runtime, &options) ||
        d0_dataset_add_host(data, "x", D0_F32, D0_SHAPE(COUNT), values, NULL) ||
        d0_dataset_add_host(data, "target", D0_F32, D0_SHAPE(COUNT), targets, NULL) ||
        d0_model_evaluate(&metrics, model, data)) {
        fprintf(stderr, "%s\n", d0_error_message());
        return 1;
    }
    printf("%s %.0f\n", d0_version(), metrics.loss * COUNT);
    d0_dataset_free(&data);
    d0_model_free(&model);
    d0_graph_free(&graph);
    return d0_runtime_close(&runtime) != D0_OK;
}
