/* Convolution as matrix products with patches. The filter is a matrix with a line for each of a
 * patch's values, and the output has a line for each patch. */
#include "patch_slices.h"

static d0_product product_of(uint32_t flags, int64_t m, int64_t n, int64_t k)
{
    return (d0_product){.size = sizeof(d0_product),
                        .type = D0_F32,
                        .flags = flags,
                        .m = m,
                        .n = n,
                        .k = k,
                        .alpha = 1};
}

/* The argument `name`, which lies as the filter does, from the first tap in use on. */
static d0_status find_filter(d0_piece_matrix *filter, const d0_piece *piece,
                             const convolution *self, const char *name)
{
    piece_array all;
    TRY(d0a_piece_array(&all, piece, name));
    *filter = (d0_piece_matrix){all.buffer, all.offset + self->first_weight, self->features, 0};
    return D0_OK;
}

/* ---- y = patches * filter + bias ---- */

static d0_product output_product(const slicing *plan, slice part)
{
    d0_product product = product_of(0, part.count, plan->of->features, patch_depth(plan->of));
    product.m_grain = d0n_product_grain(plan);
    return product;
}

static d0_status convolve(void *context, const d0_piece *piece)
{
    const d0_node *node = context;
    slicing plan;
    piece_array bias = {0};
    TRY(d0n_piece_slices(&plan, node, piece));
    if (node->tensor_count > BIAS)
        TRY(d0a_piece_array(&bias, piece, "bias"));
    for (slice part = d0n_first_slice(&plan); part.count > 0; part = d0n_next_slice(&plan, part)) {
        d0_product product = output_product(&plan, part);
        product.bias = (d0_piece_matrix){.buffer = bias.buffer, .offset = bias.offset};
        TRY(d0n_cut_patches(&product.a, piece, &plan, part));
        TRY(find_filter(&product.b, piece, plan.of, "filter"));
        TRY(d0n_slice_lines(&product.c, piece, &plan, part, "y", plan.of->features));
        TRY(d0_piece_gemm(piece, &product));
    }
    return D0_OK;
}

static d0_status forward(const layer_run *run)
{
    slicing plan;
    d0_arg workspace;
    TRY(d0n_plan_slices(&plan, run));
    const d0_product largest = output_product(&plan, d0n_first_slice(&plan));
    TRY(d0_gemm_workspace(&workspace, run->runtime, &largest));
    const bool has_bias = run->node->tensor_count > BIAS;
    const d0_arg args[] = {workspace,
                           d0n_slice_capacity(&plan),
                           d0n_slice_scratch(&plan),
                           d0_in("x", run->inputs[0]),
                           d0_out("y", run->output),
                           d0_shared("filter", run->tensors[FILTER]),
                           d0_shared("bias", run->tensors[BIAS])};
    return d0n_launch_function(run, convolve, d0_args_of(args, COUNT_OF(args) - !has_bias));
}

/* ---- The filter's gradient = patches' * dy, for each grain ---- */

static d0_product filter_product(const slicing *plan, slice part)
{
    d0_product product =
        product_of(D0_TRANSPOSE_A, patch_depth(plan->of), plan->of->features, part.count);
    product.k_grain = d0n_product_grain(plan);
    return product;
}

static d0_status sum_filter_gradient(void *context, const d0_piece *piece)
{
    const d0_node *node = context;
    const int64_t weights = node->tensors[FILTER]->elements;
    slicing plan;
    TRY(d0n_piece_slices(&plan, node, piece));
    const int64_t rows_a_sum = plan.grain > 0 ? plan.grain : piece->rows;
    if (patch_depth(plan.of) * plan.of->features < weights) {
        piece_array sums;
        TRY(d0a_piece_array(&sums, piece, "sums"));
        TRY(d0n_clear_floats(piece, sums, divide_up(piece->rows, rows_a_sum) * weights));
    }
    for (slice part = d0n_first_slice(&plan); part.count > 0; part = d0n_next_slice(&plan, part)) {
        d0_product product = filter_product(&plan, part);
        TRY(d0n_cut_patches(&product.a, piece, &plan, part));
        TRY(d0n_slice_lines(&product.b, piece, &plan, part, "dy", plan.of->features));
        TRY(find_filter(&product.c, piece, plan.of, "sums"));
        product.c.offset += part.row / rows_a_sum * weights;
        product.c.batch_stride = weights;
        product.beta = part.row % rows_a_sum > 0 || part.first > 0;
        TRY(d0_piece_gemm(piece, &product));
    }
    return D0_OK;
}

static d0_status filter_gradient(const layer_run *run)
{
    slicing plan;
    d0_arg workspace;
    TRY(d0n_plan_slices(&plan, run));
    if (sums_each_row(run))
        plan.grain = 1;
    const d0_product largest = filter_product(&plan, d0n_first_slice(&plan));
    TRY(d0_gemm_workspace(&workspace, run->runtime, &largest));
    return d0n_launch_gradient(run, FILTER, sum_filter_gradient,
                               D0_ARGS(workspace, d0n_slice_capacity(&plan),
                                       d0n_slice_scratch(&plan), d0_in("x", run->inputs[0]),
                                       d0_in("dy", run->output_gradient)));
}

/* ---- The patches' gradients = dy * filter', which the pixels gather ---- */

static d0_product input_product(const slicing *plan, slice part)
{
    d0_product product =
        product_of(D0_TRANSPOSE_B, part.count, patch_depth(plan->of), plan->of->features);
    product.m_grain = d0n_product_grain(plan);
    return product;
}

static d0_status find_input_gradient(void *node, const d0_piece *piece)
{
    slicing plan;
    TRY(d0n_piece_slices(&plan, node, piece));
    for (slice part = d0n_first_slice(&plan); part.count > 0; part = d0n_next_slice(&plan, part)) {
        d0_product product = input_product(&plan, part);
        TRY(d0n_slice_lines(&product.a, piece, &plan, part, "dy", plan.of->features));
        TRY(find_filter(&product.b, piece, plan.of, "filter"));
        TRY(d0n_patch_gradients(&product.c, piece, &plan, part));
        TRY(d0_piece_gemm(piece, &product));
        TRY(d0n_gather_patches(piece, &plan, part));
    }
    return D0_OK;
}

static d0_status input_gradient(const layer_run *run)
{
    slicing plan;
    d0_arg workspace;
    TRY(d0n_plan_slices(&plan, run));
    const d0_product largest = input_product(&plan, d0n_first_slice(&plan));
    TRY(d0_gemm_workspace(&workspace, run->runtime, &largest));
    return d0n_launch_function(run, find_input_gradient,
                               D0_ARGS(workspace, d0n_slice_capacity(&plan),
                                       d0n_slice_scratch(&plan), d0_in("dy", run->output_gradient),
                                       d0_out("dx", run->input_gradients[0]),
                                       d0_shared("filter", run->tensors[FILTER])));
}

const patch_method d0n_by_patches = {forward, filter_gradient, input_gradient};
