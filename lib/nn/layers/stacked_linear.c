/* The linear layer of a stack, in which each sub-model has its own rows, weight and bias. A product
 * is one launch for all of them, whatever their numbers of rows. */
#include "../pass.h"
#include "linear.h"
#include "register_tiles.h"
#include "stacked.h"

extern const char d0n_cl_nn_stacked_cpu[], d0n_cl_nn_stacked_gpu[], d0n_cl_nn_stacked_parts[],
    d0n_cl_nn_stacked_product[];

/* An element lies at `offset`, plus these strides times the numbers of its sub-model, of that one's
 * first line in the piece, and of its row and column. */
typedef struct strides {
    int64_t offset, submodel, line, row, column;
} strides;

typedef struct stacked_plan {
    int64_t m, n, k; /* 0 stands for the sub-model's lines */
    int64_t lines_a_row;
    int64_t down, across; /* a sub-model's groups */
    int64_t adds;         /* to what c holds */
    int64_t rectifies;    /* c becomes 0 where the gate, or without one c, is at most 0 */
    int64_t bounds;       /* their offset */
    strides a, b, c, bias, gate;
} stacked_plan;

typedef struct matrix {
    cl_mem buffer;
    strides by;
} matrix;

typedef struct product {
    int64_t m, n, k;
    matrix a, b, c, bias, gate;
    bool adds, rectifies;
} product;

/* What a launch tells its pieces, as scalars. */
typedef struct orders {
    int64_t columns[2]; /* of the tensors, among a sub-model's parameters */
    int64_t adds[2];    /* to their gradients, which another layer has begun */
    int64_t width;      /* of a sub-model's parameters */
    int64_t mean_rows, wants_dx, rectifies, masks;
} orders;

enum { ORDERS = sizeof(orders) / sizeof(int64_t) };

static const char *const ORDER_NAMES[ORDERS] = {"weight_column", "bias_column", "adds_weight",
                                                "adds_bias",     "width",       "mean_rows",
                                                "wants_dx",      "rectifies",   "masks"};

/* The part of c that a group takes at a time. */
#define CPU_ROWS 384
#define CPU_COLUMNS 64
#define GPU_SIDE 32

#define SHARES(rows, columns)                                                                      \
    "#define SHARE_ROWS " TEXT_OF(rows) "\n#define SHARE_COLUMNS " TEXT_OF(columns) "\n"
#define TEXT_OF(number) #number

enum { GPU_GROUP = 256 };

/* ---- Pieces ---- */

static d0_status read_orders(orders *told, const d0_piece *piece)
{
    int64_t values[ORDERS];
    for (int i = 0; i < ORDERS; i++)
        TRY(d0_piece_scalar(&values[i], sizeof values[i], piece, ORDER_NAMES[i]));
    memcpy(told, values, sizeof *told);
    return D0_OK;
}

static d0_status find_matrix(matrix *found, const d0_piece *piece, const char *name, strides by)
{
    piece_array array;
    TRY(d0a_piece_array(&array, piece, name));
    by.offset += array.offset;
    *found = (matrix){array.buffer, by};
    return D0_OK;
}

static strides lines_of(int64_t features)
{
    return (strides){.line = features, .row = features, .column = 1};
}

static strides tensor_of(const d0_node *node, const orders *told, int which)
{
    return (strides){told->columns[which], told->width, 0, features_in(node), 1};
}

static matrix transposed(matrix self)
{
    const strides by = self.by;
    return (matrix){self.buffer, {by.offset, by.submodel, by.line, by.column, by.row}};
}

d0_status d0n_enqueue_stacked_tiles(const d0_piece *piece, const char *source, const char *name,
                                    int64_t groups, const d0_piece_value *values, size_t count)
{
    d0_device_info device = D0_INIT(d0_device_info);
    TRY(d0_runtime_describe(&device, piece->runtime, piece->device));
    const processor cpu = d0n_processor_of(&device);
    char *definitions = d0a_format("%s%s%s", SHARES(CPU_ROWS, CPU_COLUMNS), d0n_cl_nn_stacked_parts,
                                   d0n_cl_nn_stacked_cpu);
    if (!definitions)
        return FAIL_HOST_MEMORY();
    const d0_status status =
        d0n_enqueue_tiles(piece, &cpu, 0, definitions, source, name, groups, values, count);
    free(definitions);
    return status;
}

static d0_status enqueue_groups(const d0_piece *piece, int64_t groups, const d0_piece_value *values,
                                size_t count)
{
    d0_piece_kernel kernel = {sizeof kernel, d0n_cl_nn_stacked_product, NULL, "stacked_product",
                              GPU_GROUP};
    if (piece->kernel_shape != D0_KERNEL_SHAPE_GPU)
        return d0n_enqueue_stacked_tiles(piece, kernel.source, kernel.name, groups, values, count);
    char *definitions = d0a_format("%s%s%s", SHARES(GPU_SIDE, GPU_SIDE), d0n_cl_nn_stacked_parts,
                                   d0n_cl_nn_stacked_gpu);
    if (!definitions)
        return FAIL_HOST_MEMORY();
    kernel.definitions = definitions;
    const d0_status status = d0_piece_enqueue(piece, &kernel, groups, values, count);
    free(definitions);
    return status;
}

static d0_status enqueue(const d0_piece *piece, const d0_node *node, const orders *told, product of)
{
    const bool on_a_gpu = piece->kernel_shape == D0_KERNEL_SHAPE_GPU;
    cl_mem bounds = NULL;
    size_t first_bound = 0;
    TRY(d0_piece_bounds(&bounds, &first_bound, piece, "x"));
    const stacked_plan plan = {.m = of.m,
                               .n = of.n,
                               .k = of.k,
                               .lines_a_row = lines_a_row(node),
                               .down = divide_up(of.m ? of.m : told->mean_rows * lines_a_row(node),
                                                 on_a_gpu ? GPU_SIDE : CPU_ROWS),
                               .across = divide_up(of.n, on_a_gpu ? GPU_SIDE : CPU_COLUMNS),
                               .adds = of.adds,
                               .rectifies = of.rectifies,
                               .bounds = (int64_t)first_bound,
                               .a = of.a.by,
                               .b = of.b.by,
                               .c = of.c.by,
                               .bias = of.bias.by,
                               .gate = of.gate.by};
    return enqueue_groups(piece, piece->rows * plan.down * plan.across,
                          PIECE_VALUES(VALUE(plan), VALUE(bounds), VALUE(of.a.buffer),
                                       VALUE(of.b.buffer), VALUE(of.c.buffer),
                                       VALUE(of.bias.buffer), VALUE(of.gate.buffer)));
}

static d0_status forward_piece(void *context, const d0_piece *piece)
{
    const d0_node *node = context;
    product y = {.n = features_out(node), .k = features_in(node)};
    orders told;
    TRY(read_orders(&told, piece));
    TRY(find_matrix(&y.a, piece, "x", lines_of(features_in(node))));
    TRY(find_matrix(&y.b, piece, "parameters", tensor_of(node, &told, WEIGHT)));
    TRY(find_matrix(&y.c, piece, "y", lines_of(features_out(node))));
    if (has_bias(node))
        TRY(find_matrix(&y.bias, piece, "parameters", tensor_of(node, &told, BIAS)));
    y.b = transposed(y.b);
    y.rectifies = told.rectifies;
    return enqueue(piece, node, &told, y);
}

static d0_status backward_piece(void *context, const d0_piece *piece)
{
    const d0_node *node = context;
    const int64_t ins = features_in(node), outs = features_out(node);
    orders told;
    matrix dy;
    TRY(read_orders(&told, piece));
    TRY(find_matrix(&dy, piece, "dy", lines_of(outs)));

    product weight = {.m = outs, .n = ins, .a = transposed(dy), .adds = told.adds[WEIGHT]};
    TRY(find_matrix(&weight.b, piece, "x", lines_of(ins)));
    TRY(find_matrix(&weight.c, piece, "gradients", tensor_of(node, &told, WEIGHT)));
    TRY(enqueue(piece, node, &told, weight));
    if (has_bias(node)) {
        product bias = {.m = 1, .n = outs, .b = dy, .adds = told.adds[BIAS]};
        TRY(find_matrix(&bias.a, piece, "one", (strides){0}));
        TRY(find_matrix(&bias.c, piece, "gradients", tensor_of(node, &told, BIAS)));
        TRY(enqueue(piece, node, &told, bias));
    }
    if (!told.wants_dx)
        return D0_OK;
    product dx = {.n = ins, .k = outs, .a = dy, .rectifies = told.masks};
    if (told.masks)
        dx.gate = weight.b;
    TRY(find_matrix(&dx.b, piece, "parameters", tensor_of(node, &told, WEIGHT)));
    TRY(find_matrix(&dx.c, piece, "dx", lines_of(ins)));
    return enqueue(piece, node, &told, dx);
}

/* ---- Launches ---- */

d0_status d0n_bind_stacked_rows(stacked_arguments *list, const layer_run *run, array_role role,
                                const char *name, d0_array *array)
{
    d0_array **view = &list->held->items[list->held->count++];
    TRY(d0_ragged_view_like(view, array, run->model->pass->pool.like));
    list->items[list->count++] = role(name, *view);
    return D0_OK;
}

static d0_status launch(const layer_run *run, d0_piece_fn function, stacked_arguments *list)
{
    const d0_model *model = run->model;
    const d0_shape all = d0_array_shape(model->parameters);
    orders told = {.width = all.dims[1],
                   .mean_rows = divide_up(run->rows, all.dims[0]),
                   .wants_dx = run->input_gradients[0] != NULL,
                   .rectifies = run->rectifies,
                   .masks = run->masks};
    for (int i = 0; i < run->node->tensor_count; i++) {
        told.columns[i] = tensor_in(model, run->node->tensors[i])->offset;
        told.adds[i] = tensor_in(model, run->node->tensors[i])->has_gradient;
    }
    int64_t values[ORDERS];
    memcpy(values, &told, sizeof values);
    for (int i = 0; i < ORDERS; i++)
        list->items[list->count++] = d0_i64(ORDER_NAMES[i], values[i]);
    list->items[list->count++] = d0_in("parameters", model->parameters);
    TRY(d0n_bind_stacked_rows(list, run, d0_in, "x", run->inputs[0]));
    return d0n_launch_function(run, function, d0_args_of(list->items, list->count));
}

static d0_status launch_forward(const layer_run *run, views *held)
{
    stacked_arguments list = {.held = held};
    TRY(d0n_bind_stacked_rows(&list, run, d0_out, "y", run->output));
    return launch(run, forward_piece, &list);
}

static d0_status launch_backward(const layer_run *run, views *held)
{
    stacked_arguments list = {
        {d0_inout("gradients", run->model->gradients), d0_table("one", run->model->one)}, 2, held};
    TRY(d0n_bind_stacked_rows(&list, run, d0_in, "dy", run->output_gradient));
    if (run->input_gradients[0])
        TRY(d0n_bind_stacked_rows(&list, run, d0_out, "dx", run->input_gradients[0]));
    TRY(launch(run, backward_piece, &list));
    for (int i = 0; i < run->node->tensor_count; i++)
        tensor_in(run->model, run->node->tensors[i])->has_gradient = true;
    return D0_OK;
}

d0_status d0n_stacked_linear_forward(const layer_run *run)
{
    return with_views(run, launch_forward);
}

d0_status d0n_stacked_linear_backward(const layer_run *run)
{
    return with_views(run, launch_backward);
}
