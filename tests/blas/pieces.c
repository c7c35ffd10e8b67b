/* d0_piece_gemm with offsets, strides, biases and grains, and the tiles that CLBlast gets. */
#include "blas.h"

#undef COUNT_OF /* the library has its own */
#include "../../lib/blas/tiles.h"

#include <math.h>
#include <stdio.h>

enum { MARGIN = 5 };

typedef struct call {
    d0_product product;
    bool has_bias;
    const tile_limits *limits; /* if not NULL, it goes tile by tile */
    const d0_piece *piece;
    int tiles;
} call;

static void bind(d0_piece_matrix *matrix, const d0_piece *piece, const char *name)
{
    size_t offset = 0;
    ASSERT_OK(d0_piece_buffer(&matrix->buffer, &offset, piece, name));
    matrix->offset += (int64_t)offset;
}

static d0_status multiply_tile(void *context, const d0_product *tile)
{
    call *self = context;
    const tile_limits *most = self->limits;
    const int64_t m = tile->m, n = tile->n, k = tile->k;
    ck_assert_int_le(larger(m, larger(n, k)), most->extent);
    ck_assert_int_le(tile->batches, most->batches);
    ck_assert_int_le(tile->batches * m * n * k, most->work);
    ck_assert_int_le(m * k + k * n + m * n, most->elements);
    ck_assert_int_le(span(&tile->a, stored_a(tile), tile->batches), most->span);
    ck_assert_int_le(span(&tile->b, stored_b(tile), tile->batches), most->span);
    ck_assert_int_le(span(&tile->c, stored_c(tile), tile->batches), most->span);
    self->tiles++;
    return d0_piece_gemm(self->piece, tile);
}

static d0_status multiply_piece(void *context, const d0_piece *piece)
{
    call *self = context;
    d0_product p = self->product;
    bind(&p.a, piece, "a");
    bind(&p.b, piece, "b");
    bind(&p.c, piece, "c");
    if (self->has_bias)
        bind(&p.bias, piece, "bias");
    self->piece = piece;
    return self->limits ? d0b_for_tiles(&p, self->limits, multiply_tile, self)
                        : d0_piece_gemm(piece, &p);
}

/* Lays out matrices with gaps everywhere. */
static numbers scatter(d0_piece_matrix *matrix, d0_type type, int64_t batches, stored extents,
                       int64_t most_gap, uint64_t *seed)
{
    matrix->offset = random_below(seed, MARGIN);
    matrix->row_stride = extents.columns + random_below(seed, most_gap);
    matrix->batch_stride = extents.rows * matrix->row_stride + random_below(seed, most_gap);
    return random_numbers(type, D0_SHAPE(batches * matrix->batch_stride + 2 * (int64_t)MARGIN),
                          seed);
}

static void check_call(d0_runtime *runtime, call *self, int64_t most_gap, uint64_t *seed)
{
    d0_product *p = &self->product;
    char label[64];
    (void)snprintf(label, sizeof label, "seed %" PRIu64, *seed);
    const int64_t results = p->k_grain ? divide_up(p->k, p->k_grain) : p->batches;
    numbers a = scatter(&p->a, p->type, p->batches, stored_a(p), most_gap, seed);
    numbers b = scatter(&p->b, p->type, p->batches, stored_b(p), most_gap, seed);
    numbers c = scatter(&p->c, p->type, results, stored_c(p), most_gap, seed);
    numbers bias = scatter(&p->bias, p->type, p->batches, (stored){1, p->n}, most_gap, seed);
    d0_piece_matrix *const inputs[] = {&p->a, &p->b, &p->bias};
    inputs[random_below(seed, 3)]->batch_stride = 0;
    if (p->beta == 0)
        fill_numbers(&c, NAN);
    if (p->alpha == 0)
        fill_numbers(&b, NAN);

    d0_arg workspace;
    d0_array *arrays[] = {array_of(runtime, &a, D0_SHARED), array_of(runtime, &b, D0_SHARED),
                          array_of(runtime, &bias, D0_SHARED), array_of(runtime, &c, D0_SHARED)};
    ASSERT_OK(d0_gemm_workspace(&workspace, runtime, p));
    ASSERT_OK(d0_launch_function(runtime, multiply_piece, NULL, self,
                                 D0_ARGS(d0_table("a", arrays[0]), d0_table("b", arrays[1]),
                                         d0_table("bias", arrays[2]), d0_inout("c", arrays[3]),
                                         workspace)));
    multiply_on_host(&c, &a, &b, self->has_bias ? &bias : NULL, *p);
    assert_near(arrays[3], &c, label);
    for (int i = 0; i < 4; i++)
        d0_array_free(&arrays[i]);
    free_numbers(&a);
    free_numbers(&b);
    free_numbers(&c);
    free_numbers(&bias);
}

static d0_product random_product(d0_type type, int64_t least, int64_t choices, uint64_t *seed)
{
    d0_product p = D0_INIT(d0_product);
    p.type = type;
    p.flags = (uint32_t)random_below(seed, 4);
    p.m = least + random_below(seed, choices);
    p.n = least + random_below(seed, choices);
    p.k = least + random_below(seed, choices);
    p.batches = 1 + random_below(seed, 3);
    p.alpha = 1.25;
    p.beta = (double)random_below(seed, 3) / 2;
    return p;
}

START_TEST(scattered_products_match_the_reference)
{
    d0_runtime *runtime = open_repeated(1);
    uint64_t seed = 1 + (uint64_t)_i;
    for (int round = 0; round < 120; round++) {
        call self = {.product = random_product(FLOAT_TYPES[_i], 0, round % 5 ? 12 : 3, &seed),
                     .has_bias = random_below(&seed, 2)};
        d0_product *p = &self.product;
        int64_t *const grains[] = {&p->m_grain, &p->k_grain, &p->batch_grain, NULL};
        if (grains[round % 4])
            *grains[round % 4] = 1 + random_below(&seed, 7);
        p->batches = p->m_grain || p->k_grain ? 1 : p->batches;
        p->alpha = round % 7 ? p->alpha : 0;
        check_call(runtime, &self, 3, &seed);
    }
    close_runtime(runtime);
}
END_TEST

/* CLBlast copies no matrix whose extents suit its tiles, and its batched routine then goes wrong.
 */
START_TEST(round_extents_keep_their_offsets)
{
    d0_runtime *runtime = open_repeated(1);
    uint64_t seed = 2;
    for (uint32_t flags = 0; flags < 4; flags++) {
        call self = {.product = random_product(D0_F32, 64, 1, &seed)};
        self.product.flags = flags;
        self.product.batches = 2;
        check_call(runtime, &self, 1, &seed);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(scaling_spans_many_groups)
{
    d0_runtime *runtime = open_repeated(1);
    uint64_t seed = 3;
    call self = {.product = random_product(D0_F32, 110, 9, &seed), .has_bias = true};
    self.product.k = 0;
    self.product.batches = 3;
    self.product.beta = -2;
    check_call(runtime, &self, 4, &seed);
    close_runtime(runtime);
}
END_TEST

/* Each limit in turn is the one that binds. */
START_TEST(tiles_keep_their_limits_and_add_up)
{
    enum { LOOSE = 1 << 20 };
    static const tile_limits limits[] = {
        {4, 9, LOOSE, LOOSE, LOOSE, LOOSE},   {4, LOOSE, 1, LOOSE, LOOSE, LOOSE},
        {4, LOOSE, LOOSE, 900, LOOSE, LOOSE}, {4, LOOSE, LOOSE, LOOSE, 250, LOOSE},
        {4, 16, LOOSE, LOOSE, LOOSE, 110},
    };
    d0_runtime *runtime = open_repeated(1);
    uint64_t seed = 4;
    for (size_t i = 0; i < 4 * COUNT_OF(limits); i++) {
        call self = {.product = random_product(D0_F32, 10, 4, &seed), .limits = &limits[i / 4]};
        self.product.flags = i % 4;
        self.product.batches = 2;
        check_call(runtime, &self, 6, &seed);
        ck_assert_int_gt(self.tiles, 1);
    }
    close_runtime(runtime);
}
END_TEST

/* Moves on twice, so that the second sub-buffer is made from the first. */
static d0_status copy_from_afar(void *context, const d0_piece *piece)
{
    (void)context;
    d0_piece_matrix first = {.offset = 3001}, to = {0};
    bind(&first, piece, "from");
    bind(&to, piece, "to");
    ck_assert_int_eq(d0b_rebase(&first, D0_F32, 3000, piece->device_id), CL_SUCCESS);
    d0_piece_matrix second = {first.buffer, .offset = first.offset + 2002};
    ck_assert_int_eq(d0b_rebase(&second, D0_F32, 2, piece->device_id), CL_SUCCESS);
    ck_assert_int_lt(larger(first.offset, second.offset), 1024);
    ck_assert_int_eq(clEnqueueCopyBuffer(piece->queue, second.buffer, to.buffer,
                                         (size_t)second.offset * sizeof(float),
                                         (size_t)to.offset * sizeof(float), 2 * sizeof(float), 0,
                                         NULL, NULL),
                     CL_SUCCESS);
    clReleaseMemObject(first.buffer);
    clReleaseMemObject(second.buffer);
    return D0_OK;
}

START_TEST(a_far_matrix_gets_a_small_offset)
{
    static float values[6001];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (float)i;
    d0_runtime *runtime = open_repeated(1);
    d0_array *from = shared_array(runtime, D0_F32, D0_SHAPE(COUNT_OF(values)), values);
    d0_array *to = shared_array(runtime, D0_F32, D0_SHAPE(2), NULL);
    ASSERT_OK(d0_launch_function(runtime, copy_from_afar, NULL, NULL,
                                 D0_ARGS(d0_table("from", from), d0_out("to", to))));
    ASSERT_VALUES(to, float, 5003, 5004);
    close_runtime(runtime);
}
END_TEST

void add_pieces_to(TCase *test_case)
{
    tcase_add_loop_test(test_case, scattered_products_match_the_reference, 0,
                        (int)COUNT_OF(FLOAT_TYPES));
    tcase_add_test(test_case, round_extents_keep_their_offsets);
    tcase_add_test(test_case, scaling_spans_many_groups);
    tcase_add_test(test_case, tiles_keep_their_limits_and_add_up);
    tcase_add_test(test_case, a_far_matrix_gets_a_small_offset);
}
