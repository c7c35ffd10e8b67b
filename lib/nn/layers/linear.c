/* y = x W' + b, where x is taken as lines along its last axis. */
#include "linear.h"

#include "stacked.h"

#include <dim0/blas_pieces.h>
#include <math.h>

/* ---- The three products, without their buffers ---- */

typedef d0_product product_fn(const d0_node *node, int64_t rows, int64_t grain);

static d0_product dense_product(uint32_t flags, int64_t m, int64_t n, int64_t k)
{
    d0_product product = D0_INIT(d0_product);
    product.type = D0_F32;
    product.flags = flags;
    product.m = m;
    product.n = n;
    product.k = k;
    product.alpha = 1;
    product.a.row_stride = flags & D0_TRANSPOSE_A ? m : k;
    product.b.row_stride = flags & D0_TRANSPOSE_B ? k : n;
    product.c.row_stride = n;
    return product;
}

static int64_t grain_lines(const d0_node *node, int64_t rows, int64_t grain)
{
    return smaller(grain, rows) * lines_a_row(node);
}

static d0_product output_product(const d0_node *node, int64_t rows, int64_t grain)
{
    d0_product product = dense_product(D0_TRANSPOSE_B, rows * lines_a_row(node), features_out(node),
                                       features_in(node));
    product.m_grain = grain_lines(node, rows, grain);
    return product;
}

static d0_product input_gradient_product(const d0_node *node, int64_t rows, int64_t grain)
{
    d0_product product =
        dense_product(0, rows * lines_a_row(node), features_in(node), features_out(node));
    product.m_grain = grain_lines(node, rows, grain);
    return product;
}

static d0_product weight_gradient_product(const d0_node *node, int64_t rows, int64_t grain)
{
    d0_product product = dense_product(D0_TRANSPOSE_A, features_out(node), features_in(node),
                                       rows * lines_a_row(node));
    product.k_grain = grain_lines(node, rows, grain);
    product.c.batch_stride = product.m * product.n;
    return product;
}

static d0_status find_workspace(d0_arg *workspace, const layer_run *run, product_fn *product_of,
                                int64_t grain)
{
    const d0_product largest = product_of(run->node, run->rows, grain);
    return d0_gemm_workspace(workspace, run->runtime, &largest);
}

/* ---- Pieces ---- */

static d0_status multiply(const d0_piece *piece, d0_product product, const char *a, const char *b,
                          const char *c)
{
    TRY(d0a_piece_matrix(&product.a, piece, a));
    TRY(d0a_piece_matrix(&product.b, piece, b));
    TRY(d0a_piece_matrix(&product.c, piece, c));
    return d0_piece_gemm(piece, &product);
}

static d0_status output_piece(void *node, const d0_piece *piece)
{
    d0_product product = output_product(node, piece->rows, d0n_piece_grain(piece));
    if (has_bias(node))
        TRY(d0a_piece_matrix(&product.bias, piece, "bias"));
    return multiply(piece, product, "x", "weight", "y");
}

static d0_status input_gradient_piece(void *node, const d0_piece *piece)
{
    return multiply(piece, input_gradient_product(node, piece->rows, d0n_piece_grain(piece)), "dy",
                    "weight", "dx");
}

static d0_status weight_gradient_piece(void *node, const d0_piece *piece)
{
    return multiply(piece, weight_gradient_product(node, piece->rows, d0n_piece_grain(piece)), "dy",
                    "x", "sums");
}

/* ---- The layer ---- */

static d0_status forward(const layer_run *run)
{
    if (!run->tensors[WEIGHT])
        return d0n_stacked_linear_forward(run);
    d0_arg workspace;
    TRY(find_workspace(&workspace, run, output_product, run->grain));
    const d0_arg items[] = {d0_in("x", run->inputs[0]), d0_out("y", run->output), workspace,
                            d0_shared("weight", run->tensors[WEIGHT]),
                            d0_shared("bias", run->tensors[BIAS])};
    TRY(d0n_launch_function(run, output_piece,
                            d0_args_of(items, COUNT_OF(items) - !has_bias(run->node))));
    return run->rectifies ? d0n_rectify(run) : D0_OK;
}

static d0_status backward(const layer_run *run)
{
    if (!run->tensors[WEIGHT])
        return d0n_stacked_linear_backward(run);
    const d0_arg dy = d0_in("dy", run->output_gradient);
    d0_arg workspace;
    TRY(find_workspace(&workspace, run, weight_gradient_product, grain_of_sums(run)));
    TRY(d0n_launch_gradient(run, WEIGHT, weight_gradient_piece,
                            D0_ARGS(dy, d0_in("x", run->inputs[0]), workspace)));
    if (has_bias(run->node))
        TRY(d0n_launch_line_sums(run, BIAS, run->output_gradient));
    if (!run->input_gradients[0])
        return D0_OK;
    TRY(find_workspace(&workspace, run, input_gradient_product, run->grain));
    TRY(d0n_launch_function(run, input_gradient_piece,
                            D0_ARGS(dy, d0_shared("weight", run->tensors[WEIGHT]),
                                    d0_out("dx", run->input_gradients[0]), workspace)));
    return run->masks ? d0n_mask(run) : D0_OK;
}

/* With one line, the weight's gradient is the outer product of dy and x, and the bias's is dy. */
static bool factorise(d0_array **factors, d0_array **values, const layer_run *run, int tensor)
{
    *factors = tensor == WEIGHT ? run->output_gradient : NULL;
    *values = tensor == WEIGHT ? run->inputs[0] : run->output_gradient;
    return lines_a_row(run->node) == 1;
}

static d0_status square_norms(bool *is_done, const layer_run *run, int tensor, d0_array *squares)
{
    *is_done = lines_a_row(run->node) == 1;
    if (!*is_done)
        return D0_OK;
    return d0n_launch(run->model, D0_TEAM_ROW,
                      "float square = d0_sum(j, d0_size(dy), dy[j] * dy[j]);\n"
                      "if (is_weight)\n"
                      "    square *= d0_sum(j, d0_size(x), x[j] * x[j]);\n"
                      "d0_once { squares[0] = square; }",
                      NULL,
                      D0_ARGS(d0_in("dy", run->output_gradient), d0_in("x", run->inputs[0]),
                              d0_i32("is_weight", tensor == WEIGHT), d0_out("squares", squares)));
}

static const layer_kind linear = {
    .name = "linear",
    .keeps_inputs = true,
    .can_rectify = true,
    .can_mask = true,
    .can_stack = true,
    .forward = forward,
    .backward = backward,
    .square_norms = square_norms,
    .factorise = factorise,
};

const layer_kind *const d0n_linear = &linear;

d0_status d0n_add_linear(d0_node **y, d0_node *x, const char *name, const tensor_spec tensors[2],
                         const d0_layer_options *options)
{
    d0_shape shape = x->shape;
    shape.dims[shape.rank - 1] = tensors[WEIGHT].shape.dims[0];
    return d0n_add_layer(y, &(layer_spec){.kind = &linear,
                                          .name = name,
                                          .inputs = &x,
                                          .input_count = 1,
                                          .order = PLAIN,
                                          .shape = shape,
                                          .tensors = tensors,
                                          .tensor_count = options->flags & D0_NO_BIAS ? 1 : 2,
                                          .reuses = options->flags & D0_REUSE,
                                          .tied_weight = options->weight});
}

d0_status d0_nn_linear(d0_node **y, d0_node *x, const char *name, int64_t features,
                       const d0_layer_options *options)
{
    REQUIRE(y);
    REQUIRE(name);
    TRY(d0n_check_input(x, name, -1));
    d0_layer_options chosen;
    TRY(d0n_layer_options(&chosen, options));
    if (x->shape.rank < 1)
        return FAIL(D0_ERR_SHAPE,
                    "%s: a linear layer needs an axis, and its input has the shape ()", name);
    if (features < 1)
        return FAIL(D0_ERR_SHAPE, "%s: a linear layer needs at least 1 feature, not %" PRId64, name,
                    features);

    const int64_t given = x->shape.dims[x->shape.rank - 1];
    const double bound = 1 / sqrt((double)given);
    const tensor_spec tensors[] = {
        {.suffix = "weight", .shape = D0_SHAPE(features, given), .low = -bound, .high = bound},
        {.suffix = "bias", .shape = D0_SHAPE(features), .low = -bound, .high = bound},
    };
    return d0n_add_linear(y, x, name, tensors, &chosen);
}
