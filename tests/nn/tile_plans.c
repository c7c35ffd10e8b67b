/* The plans of convolutions in the GPU shape, for made-up devices. */
#include "tile_plans.h"

#include "nn/layers/convolution_tiled_plan.h"
#include "tile_layers.h"

#define STAGES 3

static slide slide_of(const d0_window *window, int axis, int64_t extent)
{
    const int64_t size = window->size[axis], stride = window->stride[axis];
    const int64_t padding = window->padding[axis];
    return (slide){extent, (extent + 2 * padding - size) / stride + 1, size, stride, padding};
}

static convolution convolution_of(const tile_layer *layer)
{
    return (convolution){.by = {slide_of(&layer->window, 0, layer->height),
                                slide_of(&layer->window, 1, layer->width), layer->channels},
                         .features = layer->features};
}

static bool has_quads(const convolution_job *job)
{
    return job->of->features % 4 == 0 && (job->stage == TO_INPUT || job->of->by.channels % 4 == 0);
}

void assert_tile_layers_take_every_tile(const d0_device_info *device)
{
    for (convolution_stage stage = 0; stage < STAGES; stage++) {
        bool is_taken[TILE_SHAPES][2] = {{false}}, has_segments = false;
        for (size_t i = 0; i < COUNT_OF(TILE_LAYERS); i++) {
            const convolution of = convolution_of(&TILE_LAYERS[i]);
            const convolution_job job = {&of, stage, .rows = TILE_LAYERS[i].rows,
                                         .device = *device};
            const tiling plan = d0n_plan_tiling(&job, has_quads(&job));
            is_taken[plan.tile - d0n_tile_shapes][has_quads(&job)] = true;
            has_segments |= plan.segments > 1;
        }
        ck_assert_msg(has_segments, "stage %d never has segments", stage);
        for (int tile = 0; tile < TILE_SHAPES; tile++)
            ck_assert_msg(is_taken[tile][true] &&
                              (is_taken[tile][false] || d0n_tile_shapes[tile].needs_quads),
                          "stage %d misses tile %d", stage, tile);
    }
}

#define SQUARE(channels, side, features, size, stride)                                             \
    {                                                                                              \
        128, channels, side, side, features,                                                       \
        {                                                                                          \
            {size, size}, {stride, stride},                                                        \
            {                                                                                      \
                (size) / 2, (size) / 2                                                             \
            }                                                                                      \
        }                                                                                          \
    }

static const tile_layer USUAL[] = {
    SQUARE(1, 28, 24, 5, 1),   SQUARE(3, 32, 16, 3, 1),   SQUARE(3, 224, 64, 7, 2),
    SQUARE(16, 32, 16, 3, 1),  SQUARE(24, 14, 40, 5, 1),  SQUARE(40, 7, 100, 5, 1),
    SQUARE(64, 56, 64, 3, 1),  SQUARE(64, 8, 128, 3, 2),  SQUARE(64, 8, 128, 1, 2),
    SQUARE(256, 2, 256, 3, 1), SQUARE(512, 1, 512, 1, 1), SQUARE(512, 7, 512, 3, 1),
};

static const d0_device_info LARGE = {.compute_units = 130,
                                     .memory = UINT64_C(80) << 30,
                                     .max_buffer = UINT64_C(20) << 30,
                                     .local_memory = 48 << 10,
                                     .max_work_group = 1024};
static const d0_device_info TINY = {.compute_units = 2,
                                    .memory = 512 << 10,
                                    .max_buffer = 512 << 10,
                                    .local_memory = 8 << 10,
                                    .max_work_group = 64};

START_TEST(usual_layers_have_groups_for_nearly_all_compute_units)
{
    const convolution of = convolution_of(&USUAL[_i / STAGES]);
    const convolution_job job = {&of, _i % STAGES, .rows = 128, .device = LARGE};
    const tiling plan = d0n_plan_tiling(&job, has_quads(&job));
    ck_assert_int_ge(divide_up(plan.lines, plan.tile->lines) * plan.phases * plan.segments *
                         divide_up(plan.columns, plan.tile->columns),
                     LARGE.compute_units * 9 / 10);
}
END_TEST

static void assert_pieces_fit(convolution_job job)
{
    const int64_t scratch = d0n_tiling_scratch(&job);
    if (job.grain == 0)
        ck_assert_uint_le(scratch * sizeof(float), job.device.memory / 16);
    for (; job.rows > 0; job.rows = job.rows * 3 / 4) {
        const tiling plan = d0n_plan_tiling(&job, has_quads(&job));
        ck_assert_uint_le(tile_members(plan.tile), job.device.max_work_group);
        ck_assert_int_ge(plan.grains_at_once, 1);
        if (plan.segments > 1)
            ck_assert_int_le(plan.segments * plan.size * plan.grains_at_once, scratch);
    }
}

START_TEST(every_piece_fits_the_device_and_the_scratch)
{
    const int64_t grains[] = {0, 1, 16, INT64_MAX};
    const convolution of = convolution_of(&USUAL[_i / STAGES]);
    for (size_t i = 0; i < COUNT_OF(grains); i++) {
        convolution_job job = {&of, _i % STAGES, .rows = 1000, .grain = grains[i], .device = LARGE};
        assert_pieces_fit(job);
        job.device = TINY;
        assert_pieces_fit(job);
    }
}
END_TEST

START_TEST(the_order_of_a_grains_terms_depends_on_the_shapes_alone)
{
    const convolution of = convolution_of(&USUAL[_i / STAGES]);
    const convolution_job large = {&of, _i % STAGES, .rows = 1000, .grain = 16, .device = LARGE};
    const convolution_job tiny = {&of, _i % STAGES, .rows = 3, .grain = 16, .device = TINY};
    const tiling one = d0n_plan_tiling(&large, has_quads(&large));
    const tiling other = d0n_plan_tiling(&tiny, false);
    ck_assert_int_eq(one.by_place, other.by_place);
    ck_assert_int_eq(one.segment_steps, other.segment_steps);
    ck_assert(one.segment_steps > 0 || (one.segments == 1 && other.segments == 1));
}
END_TEST

START_TEST(the_gradients_of_all_rows_take_one_launch)
{
    const convolution of = convolution_of(&USUAL[_i]);
    const convolution_job job = {&of, TO_FILTER, .rows = 1000, .grain = 1, .device = LARGE};
    ck_assert_int_eq(d0n_plan_tiling(&job, has_quads(&job)).grains_at_once, job.rows);
}
END_TEST

void add_tile_plan_tests(Suite *suite)
{
    enum { LAYERS = COUNT_OF(USUAL), JOBS = STAGES * LAYERS };
    TCase *plans = tcase_create("plans");
    tcase_add_loop_test(plans, usual_layers_have_groups_for_nearly_all_compute_units, 0, JOBS);
    tcase_add_loop_test(plans, every_piece_fits_the_device_and_the_scratch, 0, JOBS);
    tcase_add_loop_test(plans, the_order_of_a_grains_terms_depends_on_the_shapes_alone, 0, JOBS);
    tcase_add_loop_test(plans, the_gradients_of_all_rows_take_one_launch, 0, LAYERS);
    suite_add_tcase(suite, plans);
}
