#include "patch_slices.h"

extern const char d0n_cl_nn_patches[];

/* A CPU's patches should still be in its caches when they are multiplied. A GPU needs large
 * launches. */
enum {
    CPU_BYTES = 2 * MIB,
    CPU_BYTES_A_CORE = MIB,
    LARGE_BYTES = 32 * MIB,
    GPU_BYTES = 128 * MIB,
    FEWEST_PATCHES = 256, /* that repay a pass over a large filter */
    SHARE_OF_MEMORY = 16,
};

typedef struct slice_room {
    bool has_gpu;
    int64_t cores, bytes;
} slice_room;

static d0_status find_room(slice_room *room, d0_runtime *runtime)
{
    *room = (slice_room){.bytes = GPU_BYTES};
    for (int device = 0; device < d0_runtime_device_count(runtime); device++) {
        d0_device_info info = D0_INIT(d0_device_info);
        TRY(d0_runtime_describe(&info, runtime, device));
        room->has_gpu |= info.kernel_shape == D0_KERNEL_SHAPE_GPU;
        room->cores = larger(room->cores, info.compute_units);
        room->bytes = smaller(room->bytes, (int64_t)(info.memory / SHARE_OF_MEMORY));
        room->bytes = smaller(room->bytes, (int64_t)info.max_buffer);
    }
    return D0_OK;
}

d0_status d0n_plan_slices(slicing *plan, const layer_run *run)
{
    const convolution *self = run->node->settings;
    const int64_t pixels = output_pixels(&self->by);
    const int64_t patch_bytes = patch_depth(self) * (int64_t)sizeof(float);
    slice_room room;
    TRY(find_room(&room, run->runtime));

    const int64_t on_cpu = smaller(larger(CPU_BYTES, FEWEST_PATCHES * patch_bytes), LARGE_BYTES);
    const int64_t by_shape = larger(1, (room.has_gpu ? LARGE_BYTES : on_cpu) / patch_bytes);
    const int64_t best = room.has_gpu
                             ? GPU_BYTES
                             : larger(on_cpu, smaller(room.cores * CPU_BYTES_A_CORE, LARGE_BYTES));
    const int64_t by_devices = larger(1, smaller(best, room.bytes) / patch_bytes);

    /* The number of whole grains in a slice changes no bit. */
    const bool cuts_grains = run->grain > by_shape / pixels;
    *plan = (slicing){self, run->rows, run->grain,
                      cuts_grains ? by_shape : larger(by_devices, run->grain * pixels)};
    return D0_OK;
}

static bool keeps_pixels(slide axis)
{
    return axis.size == 1 && axis.padding == 0 && axis.places == axis.extent &&
           (axis.stride == 1 || axis.extent == 1);
}

/* Then the images are their own patches. */
static bool is_pointwise(const convolution *self)
{
    return keeps_pixels(self->by.down) && keeps_pixels(self->by.across);
}

d0_arg d0n_slice_capacity(const slicing *plan)
{
    return d0_i64("capacity", plan->capacity);
}

d0_arg d0n_slice_scratch(const slicing *plan)
{
    const int64_t elements = d0n_first_slice(plan).count * patch_depth(plan->of);
    return d0_scratch("patches", D0_F32, is_pointwise(plan->of) ? 0 : elements);
}

d0_status d0n_piece_slices(slicing *plan, const d0_node *node, const d0_piece *piece)
{
    *plan = (slicing){node->settings, piece->rows, d0n_piece_grain(piece), 0};
    return d0_piece_scalar(&plan->capacity, sizeof plan->capacity, piece, "capacity");
}

static slice slice_from(const slicing *plan, int64_t row, int64_t first)
{
    const int64_t pixels = output_pixels(&plan->of->by), grain = plan->grain;
    int64_t images = plan->capacity / pixels;
    if (row == plan->rows)
        return (slice){row, 0, 0};
    if (images == 0)
        return (slice){row, first, smaller(plan->capacity, pixels - first)};
    if (grain > images)
        images = smaller(images, grain - row % grain);
    else if (grain > 0)
        images -= images % grain;
    return (slice){row, 0, smaller(images, plan->rows - row) * pixels};
}

slice d0n_first_slice(const slicing *plan)
{
    return slice_from(plan, 0, 0);
}

slice d0n_next_slice(const slicing *plan, slice last)
{
    const int64_t pixels = output_pixels(&plan->of->by), end = last.first + last.count;
    return slice_from(plan, last.row + end / pixels, end % pixels);
}

int64_t d0n_product_grain(const slicing *plan)
{
    const int64_t pixels = output_pixels(&plan->of->by);
    return plan->grain > plan->capacity / pixels ? plan->capacity : plan->grain * pixels;
}

d0_status d0n_slice_lines(d0_piece_matrix *lines, const d0_piece *piece, const slicing *plan,
                          slice part, const char *name, int64_t width)
{
    const int64_t first = part.row * output_pixels(&plan->of->by) + part.first;
    piece_array all;
    TRY(d0a_piece_array(&all, piece, name));
    *lines = (d0_piece_matrix){all.buffer, all.offset + first * width, width, 0};
    return D0_OK;
}

/* The argument `name`, from the slice's first image on. */
static d0_status find_images(piece_array *images, const d0_piece *piece, const sliding *by,
                             slice part, const char *name)
{
    TRY(d0a_piece_array(images, piece, name));
    images->offset += part.row * input_pixels(by) * by->channels;
    return D0_OK;
}

static d0_status find_patches(d0_piece_matrix *patches, const d0_piece *piece, const slicing *plan,
                              slice part, const char *images)
{
    const int64_t depth = patch_depth(plan->of);
    return is_pointwise(plan->of)
               ? d0n_slice_lines(patches, piece, plan, part, images, depth)
               : d0n_slice_lines(patches, piece, plan, (slice){0}, "patches", depth);
}

d0_status d0n_cut_patches(d0_piece_matrix *patches, const d0_piece *piece, const slicing *plan,
                          slice part)
{
    const sliding *by = &plan->of->by;
    piece_array x;
    TRY(find_patches(patches, piece, plan, part, "x"));
    if (is_pointwise(plan->of))
        return D0_OK;
    TRY(find_images(&x, piece, by, part, "x"));
    return d0n_enqueue_pixels(
        piece, d0n_cl_nn_patches, "cut_patches", part.count, patch_depth(plan->of),
        PIECE_VALUES(VALUE(*by), VALUE(patches->buffer), VALUE(patches->offset), VALUE(x.buffer),
                     VALUE(x.offset), VALUE(part.first), VALUE(part.count)));
}

d0_status d0n_patch_gradients(d0_piece_matrix *gradients, const d0_piece *piece,
                              const slicing *plan, slice part)
{
    return find_patches(gradients, piece, plan, part, "dx");
}

/* The pixel that is `down` and `across` from the corner of a patch, or the nearest in the image. */
static int64_t pixel_of(const sliding *by, int64_t patch, int64_t down, int64_t across)
{
    const int64_t i = patch / by->across.places * by->down.stride - by->down.padding + down;
    const int64_t j = patch % by->across.places * by->across.stride - by->across.padding + across;
    return larger(0, smaller(i, by->down.extent - 1)) * by->across.extent +
           larger(0, smaller(j, by->across.extent - 1));
}

/* A run of pixels that holds all those under a slice of one image. */
static void find_reach(int64_t *first_pixel, int64_t *pixels, const sliding *by, slice part)
{
    const int64_t width = by->across.places;
    int64_t first = part.first, last = part.first + part.count - 1;
    if (first / width != last / width) {
        first -= first % width;
        last += width - 1 - last % width;
    }
    *first_pixel = pixel_of(by, first, 0, 0);
    *pixels = pixel_of(by, last, by->down.size - 1, by->across.size - 1) + 1 - *first_pixel;
}

d0_status d0n_gather_patches(const d0_piece *piece, const slicing *plan, slice part)
{
    if (is_pointwise(plan->of))
        return D0_OK;
    const sliding *by = &plan->of->by;
    const int32_t goes_on = part.count < output_pixels(by);
    int64_t first_pixel = 0, pixels = part.count / output_pixels(by) * input_pixels(by);
    piece_array patches, dx;
    TRY(d0a_piece_array(&patches, piece, "patches"));
    TRY(find_images(&dx, piece, by, part, "dx"));
    if (goes_on)
        find_reach(&first_pixel, &pixels, by, part);
    if (goes_on && part.first == 0)
        TRY(d0n_clear_floats(piece, dx, input_pixels(by) * by->channels));
    return d0n_enqueue_pixels(piece, d0n_cl_nn_patches, "gather_patches", pixels, by->channels,
                              PIECE_VALUES(VALUE(*by), VALUE(patches.buffer), VALUE(patches.offset),
                                           VALUE(dx.buffer), VALUE(dx.offset), VALUE(part.first),
                                           VALUE(part.count), VALUE(first_pixel), VALUE(pixels),
                                           VALUE(goes_on)));
}

d0_status d0n_clear_floats(const d0_piece *piece, piece_array start, int64_t count)
{
    const float zero = 0;
    const cl_int code = clEnqueueFillBuffer(piece->queue, start.buffer, &zero, sizeof zero,
                                            (size_t)start.offset * sizeof zero,
                                            (size_t)count * sizeof zero, 0, NULL, NULL);
    return code == CL_SUCCESS ? D0_OK
                              : FAIL(D0_ERR_DRIVER, "clEnqueueFillBuffer failed with %d", code);
}
