/* A convolution's stages as launches, whose pieces go to the method of their device. */
#include "convolution.h"

static const convolution_method *method_of(const convolution_job *job)
{
    if (job->device.kernel_shape == D0_KERNEL_SHAPE_GPU)
        return &d0n_tiled_convolution;
    return job->stage == TO_FILTER ? &d0n_direct_filter : &d0n_direct_images;
}

static convolution_job job_of(const d0_node *node, convolution_stage stage, int64_t rows,
                              int64_t grain)
{
    return (convolution_job){.of = node->settings,
                             .stage = stage,
                             .weights = node->tensors[FILTER]->elements,
                             .rows = rows,
                             .grain = grain,
                             .device = D0_INIT(d0_device_info)};
}

/* ---- Pieces ---- */

/* Only per-sample gradients have room for the weights that are not in use. */
static d0_status find_sums(convolution_job *job)
{
    const float zero = 0;
    int32_t is_whole = 0;
    TRY(d0_piece_scalar(&is_whole, sizeof is_whole, job->piece, "is_whole"));
    TRY(d0a_piece_array(&job->sums, job->piece, "sums"));
    if (!is_whole)
        job->weights = weights_in_use(job->of);
    if (job->weights == weights_in_use(job->of))
        return D0_OK;
    const int64_t sums = job->grain > 0 ? divide_up(job->rows, job->grain) : 1;
    const cl_int code =
        clEnqueueFillBuffer(job->piece->queue, job->sums.buffer, &zero, sizeof zero,
                            (size_t)job->sums.offset * sizeof zero,
                            (size_t)(sums * job->weights) * sizeof zero, 0, NULL, NULL);
    job->sums.offset += job->of->first_weight;
    return code == CL_SUCCESS ? D0_OK
                              : FAIL(D0_ERR_DRIVER, "clEnqueueFillBuffer failed with %d", code);
}

static d0_status find_arrays(convolution_job *job, bool has_bias)
{
    const d0_piece *piece = job->piece;
    TRY(d0a_piece_array(&job->scratch, piece, "scratch"));
    if (job->stage != TO_INPUT || job->rectifies)
        TRY(d0a_piece_array(&job->x, piece, "x"));
    if (job->stage != TO_OUTPUT)
        TRY(d0a_piece_array(&job->dy, piece, "dy"));
    if (job->stage == TO_FILTER)
        return find_sums(job);
    TRY(d0a_piece_array(&job->filter, piece, "filter"));
    job->filter.offset += job->of->first_weight;
    if (job->stage == TO_INPUT)
        return d0a_piece_array(&job->dx, piece, "dx");
    if (has_bias)
        TRY(d0a_piece_array(&job->bias, piece, "bias"));
    return d0a_piece_array(&job->y, piece, "y");
}

static d0_status convolve_piece(void *context, const d0_piece *piece)
{
    const d0_node *node = context;
    int32_t stage = 0, rectifies = 0;
    TRY(d0_piece_scalar(&stage, sizeof stage, piece, "stage"));
    TRY(d0_piece_scalar(&rectifies, sizeof rectifies, piece, "rectifies"));
    convolution_job job =
        job_of(node, (convolution_stage)stage, piece->rows, d0n_piece_grain(piece));
    job.piece = piece;
    job.rectifies = rectifies;
    TRY(d0_runtime_describe(&job.device, piece->runtime, piece->device));
    TRY(find_arrays(&job, node->tensor_count > BIAS));
    return method_of(&job)->enqueue(&job);
}

/* ---- Launches ---- */

static d0_status size_scratch(int64_t *floats, const layer_run *run, convolution_stage stage)
{
    convolution_job job =
        job_of(run->node, stage, run->rows, stage == TO_FILTER ? grain_of_sums(run) : run->grain);
    *floats = 0;
    for (int device = 0; device < d0_runtime_device_count(run->runtime); device++) {
        TRY(d0_runtime_describe(&job.device, run->runtime, device));
        if (!job.device.lost)
            *floats = larger(*floats, method_of(&job)->scratch(&job));
    }
    return D0_OK;
}

d0_status d0n_convolve(const layer_run *run, convolution_stage stage)
{
    enum { MOST_ARGS = 8 };
    int64_t scratch = 0;
    TRY(size_scratch(&scratch, run, stage));
    const bool rectifies = stage == TO_OUTPUT ? run->rectifies : stage == TO_INPUT && run->masks;
    d0_arg items[MOST_ARGS];
    size_t count = 0;
    items[count++] = d0_i32("stage", (int32_t)stage);
    items[count++] = d0_i32("rectifies", rectifies);
    items[count++] = d0_scratch("scratch", D0_F32, scratch);
    if (stage != TO_INPUT || rectifies)
        items[count++] = d0_in("x", run->inputs[0]);
    if (stage != TO_OUTPUT)
        items[count++] = d0_in("dy", run->output_gradient);
    if (stage == TO_FILTER) {
        const convolution *self = run->node->settings;
        items[count++] = d0_i32("is_whole", run->samples != NULL);
        const d0_args args = d0_args_of(items, count);
        return run->samples
                   ? d0n_launch_gradient(run, FILTER, convolve_piece, args)
                   : d0n_launch_gradient_within(run, FILTER, self->first_weight,
                                                weights_in_use(self), convolve_piece, args);
    }
    items[count++] = d0_shared("filter", run->tensors[FILTER]);
    items[count++] =
        stage == TO_INPUT ? d0_out("dx", run->input_gradients[0]) : d0_out("y", run->output);
    if (stage == TO_OUTPUT && run->node->tensor_count > BIAS)
        items[count++] = d0_shared("bias", run->tensors[BIAS]);
    return d0n_launch_function(run, convolve_piece, d0_args_of(items, count));
}
