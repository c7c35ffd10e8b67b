/* gemm, gemv and batched gemm on arrays, against a reference in long double. */
#include "blas.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef enum routine { GEMM, GEMV, BATCHED, ROUTINE_COUNT } routine;

enum { A = 1, B = 2, C = 4 };

typedef struct problem {
    routine call;
    d0_type type;
    uint32_t flags;
    int64_t m, n, k, batches; /* a vector has n = 1 */
    double alpha, beta;
    int64_t grain;
    unsigned shared;   /* of A, B and C */
    unsigned matrices; /* those of A and B that serve every batch */
} problem;

typedef struct operands {
    numbers a, b, c;
} operands;

static d0_shape shape_for(const problem *p, unsigned which, int64_t rows, int64_t columns)
{
    const bool turned = p->flags & (which == A ? D0_TRANSPOSE_A : which == B ? D0_TRANSPOSE_B : 0);
    const int64_t dims[] = {p->batches, turned ? columns : rows, turned ? rows : columns};
    if (p->call == GEMV && which != A)
        return D0_SHAPE(rows);
    return p->call == BATCHED && !(p->matrices & which) ? d0_shape_of(3, dims)
                                                        : d0_shape_of(2, dims + 1);
}

/* What must not be read is NaN. */
static operands make_operands(const problem *p)
{
    uint64_t seed = 5;
    operands made;
    made.a = random_numbers(p->type, shape_for(p, A, p->m, p->k), &seed);
    made.b = random_numbers(p->type, shape_for(p, B, p->k, p->n), &seed);
    made.c = random_numbers(p->type, shape_for(p, C, p->m, p->n), &seed);
    if (p->alpha == 0)
        fill_numbers(&made.a, NAN);
    if (p->beta == 0)
        fill_numbers(&made.c, NAN);
    return made;
}

static void free_operands(operands *self)
{
    free_numbers(&self->a);
    free_numbers(&self->b);
    free_numbers(&self->c);
}

static d0_piece_matrix layout_of(const numbers *source)
{
    const d0_shape shape = source->shape;
    return (d0_piece_matrix){.row_stride = shape.rank > 1 ? shape.dims[shape.rank - 1] : 1,
                             .batch_stride = shape.rank == 3 ? shape.dims[1] * shape.dims[2] : 0};
}

static void solve_on_host(operands *host, const problem *p)
{
    multiply_on_host(&host->c, &host->a, &host->b, NULL,
                     (d0_product){.flags = p->flags,
                                  .m = p->m,
                                  .n = p->n,
                                  .k = p->k,
                                  .batches = p->call == BATCHED ? p->batches : 1,
                                  .alpha = p->alpha,
                                  .beta = p->beta,
                                  .a = layout_of(&host->a),
                                  .b = layout_of(&host->b),
                                  .c = layout_of(&host->c)});
}

static void launch(const problem *p, d0_array *c, d0_array *a, d0_array *b)
{
    const d0_blas_options options = blas_options(p->flags, p->grain);
    ASSERT_OK((p->call == GEMM   ? d0_gemm
               : p->call == GEMV ? d0_gemv
                                 : d0_gemm_batched)(c, p->alpha, a, b, p->beta, &options));
}

static d0_array *place(d0_runtime *runtime, const problem *p, unsigned which, const numbers *source)
{
    return array_of(runtime, source, p->shared & which ? D0_SHARED : D0_SPLIT);
}

static void assert_solved(d0_array *c, operands *host, const problem *p)
{
    char label[256];
    (void)snprintf(label, sizeof label,
                   "call %d, flags %u, m %" PRId64 ", n %" PRId64 ", k %" PRId64
                   ", batches %" PRId64 ", alpha %g, beta %g, grain %" PRId64
                   ", shared %u, matrices %u",
                   p->call, p->flags, p->m, p->n, p->k, p->batches, p->alpha, p->beta, p->grain,
                   p->shared, p->matrices);
    solve_on_host(host, p);
    assert_near(c, &host->c, label);
    free_operands(host);
}

/* Gives the result's bytes, which the caller frees. */
static void *solve(d0_runtime *runtime, const problem *p)
{
    operands host = make_operands(p);
    d0_array *a = place(runtime, p, A, &host.a), *b = place(runtime, p, B, &host.b);
    d0_array *c = place(runtime, p, C, &host.c);
    launch(p, c, a, b);
    assert_solved(c, &host, p);
    void *bytes = read_array(c);
    d0_array_free(&a);
    d0_array_free(&b);
    d0_array_free(&c);
    return bytes;
}

/* Each way in which the devices share the work. */
static const struct {
    routine call;
    uint32_t flags;
} WAYS[] = {{GEMM, 0}, {GEMM, 1}, {GEMM, 2},    {GEMM, 3},
            {GEMV, 0}, {GEMV, 1}, {BATCHED, 0}, {BATCHED, 3}};

/* `rows` is the extent that is shared out. */
static problem problem_of(int way, d0_type type, int64_t rows)
{
    problem p = {WAYS[way].call, type, WAYS[way].flags, 7, 6, 9, 1, .alpha = -1.5, .beta = 0.5};
    *(p.call == BATCHED ? &p.batches : p.flags & D0_TRANSPOSE_A ? &p.k : &p.m) = rows;
    p.n = p.call == GEMV ? 1 : p.n;
    return p;
}

START_TEST(a_small_product_is_as_by_hand)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *a = split_array(runtime, D0_F32, D0_SHAPE(3, 2), (float[]){1, 2, 3, 4, 5, 6});
    d0_array *b = shared_array(runtime, D0_F32, D0_SHAPE(2, 2), (float[]){1, 10, 100, 1000});
    d0_array *c = split_array(runtime, D0_F32, D0_SHAPE(3, 2), NULL);
    ASSERT_OK(d0_gemm(c, 1, a, b, 0, NULL));
    ASSERT_VALUES(c, float, 201, 2010, 403, 4030, 605, 6050);
    const d0_blas_options transposed = blas_options(D0_TRANSPOSE_A, 0);
    ASSERT_OK(d0_gemm(b, 2, a, a, 1, &transposed));
    ASSERT_VALUES(b, float, 71, 98, 188, 1112);
    close_runtime(runtime);
}
END_TEST

START_TEST(random_products_match_the_reference)
{
    static const int64_t extents[] = {0, 1, 1, 2, 2, 3, 5, 8, 13, 17, 33, 70};
    static const double alphas[] = {1, 1, -0.75, -0.75, 2, 0}, betas[] = {0, 0, 1, -0.5};
    d0_runtime *runtime = open_repeated(3);
    uint64_t seed = 11 + (uint64_t)_i;
    for (int round = 0; round < 120; round++) {
        problem p = {.call = (routine)(round % ROUTINE_COUNT), .type = FLOAT_TYPES[_i]};
        p.flags = (uint32_t)random_below(&seed, p.call == GEMV ? 2 : 4);
        p.m = extents[random_below(&seed, COUNT_OF(extents))];
        p.n = p.call == GEMV ? 1 : extents[random_below(&seed, COUNT_OF(extents))];
        p.k = extents[random_below(&seed, COUNT_OF(extents))];
        p.batches = random_below(&seed, 6);
        p.alpha = alphas[random_below(&seed, COUNT_OF(alphas))];
        p.beta = betas[random_below(&seed, COUNT_OF(betas))];
        p.grain = random_below(&seed, 3) ? 0 : 8 + random_below(&seed, 8);
        p.shared = (unsigned)random_below(&seed, 8);
        p.matrices = (unsigned)random_below(&seed, 4);
        free(solve(runtime, &p));
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(every_placement_serves_with_fewer_rows_than_devices)
{
    d0_runtime *runtime = open_repeated(3);
    for (int way = 0; way < COUNT_OF(WAYS); way++) {
        problem p = problem_of(way, D0_F32, 2);
        for (p.shared = 0; p.shared <= (A | B | C); p.shared++)
            free(solve(runtime, &p));
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(grains_give_the_same_bits_on_any_number_of_devices)
{
    void *first[COUNT_OF(WAYS)];
    for (int devices = 1; devices <= MAX_DEVICES; devices++) {
        d0_runtime *runtime = open_repeated(devices);
        for (int way = 0; way < COUNT_OF(WAYS); way++) {
            problem p = problem_of(way, FLOAT_TYPES[_i], 23);
            p.grain = 5;
            void *bytes = solve(runtime, &p);
            if (devices == 1) {
                first[way] = bytes;
                continue;
            }
            ck_assert_mem_eq(bytes, first[way],
                             (size_t)(p.batches * p.m * p.n) * d0_type_size(p.type));
            free(bytes);
        }
        close_runtime(runtime);
    }
    for (int way = 0; way < COUNT_OF(WAYS); way++)
        free(first[way]);
}
END_TEST

START_TEST(arrays_larger_than_the_devices_are_streamed)
{
    enum { LIMIT = 48 << 10, ROWS = 900, GRAIN = 64 };
    d0_runtime *small = open_limited(2, LIMIT), *roomy = open_repeated(1);
    for (uint32_t flags = 0; flags <= D0_TRANSPOSE_A; flags++) {
        problem p = problem_of((int)flags, D0_F32, ROWS);
        *(flags ? &p.m : &p.k) = 32;
        ck_assert_int_gt(p.m * p.k * 4, 2 * (int64_t)LIMIT);
        free(solve(small, &p));
        p.grain = GRAIN;
        void *streamed = solve(small, &p), *whole = solve(roomy, &p);
        ck_assert_mem_eq(streamed, whole, (size_t)(p.m * p.n) * sizeof(float));
        free(streamed);
        free(whole);
    }
    close_runtime(small);
    close_runtime(roomy);
}
END_TEST

/* Each step adds the product to c. */
START_TEST(a_loop_replays_products)
{
    enum { STEPS = 3 };
    d0_runtime *runtime = open_repeated(2);
    for (int way = 0; way < 2 * COUNT_OF(WAYS); way++) {
        problem p = problem_of(way / 2, D0_F32, 5);
        p.beta = 1;
        p.shared = way % 2 ? C : 0;
        operands host = make_operands(&p);
        d0_array *a = place(runtime, &p, A, &host.a), *b = place(runtime, &p, B, &host.b);
        d0_array *c = place(runtime, &p, C, &host.c);
        d0_loop *loop = NULL;
        ASSERT_OK(d0_loop_begin(&loop, runtime));
        launch(&p, c, a, b);
        ASSERT_OK(d0_loop_end(loop));
        ASSERT_OK(d0_loop_run(loop, STEPS, NULL, NULL));
        d0_loop_free(&loop);
        p.alpha *= STEPS;
        assert_solved(c, &host, &p);
    }
    close_runtime(runtime);
}
END_TEST

static d0_array *view_of(d0_array *array, int64_t first_row, int64_t rows)
{
    d0_array *view = NULL;
    ASSERT_OK(d0_array_view_rows(&view, array, first_row, rows));
    return view;
}

/* a, b and c are views of one array, whose other rows must stay as they are. */
static void multiply_views(d0_runtime *runtime, routine call, uint32_t flags,
                           const int64_t first[3], d0_placement placement)
{
    enum { SIDE = 40, ROWS = 3 * SIDE + 3, BATCHES = 3 };
    const int64_t rows = call == BATCHED ? BATCHES : SIDE;
    const d0_shape shape = call == BATCHED
                               ? D0_SHAPE(first[0] + first[1] + first[2] + 4, SIDE, SIDE)
                               : D0_SHAPE(ROWS, SIDE);
    uint64_t seed = 3, again = seed;
    numbers before = random_numbers(D0_F32, shape, &seed);
    numbers after = random_numbers(D0_F32, shape, &again);
    d0_array *all = array_of(runtime, &before, placement);
    const problem p = {call, D0_F32, flags, .alpha = 2, .beta = first[0] % 2 ? -1 : 0};
    launch(&p, view_of(all, first[2], rows), view_of(all, first[0], rows),
           view_of(all, first[1], rows));

    d0_piece_matrix at[3];
    for (int i = 0; i < 3; i++) {
        at[i] = layout_of(&before);
        at[i].offset = first[i] * before.count / shape.dims[0];
    }
    multiply_on_host(&after, &before, &before, NULL,
                     (d0_product){0, D0_F32, flags, SIDE, SIDE, SIDE, call == BATCHED ? rows : 1,
                                  p.alpha, p.beta, at[0], at[1], .c = at[2]});
    assert_near(all, &after, "views");
    free_numbers(&before);
    free_numbers(&after);
}

START_TEST(views_may_overlap_the_result)
{
    /* The first rows of a, b and c. */
    static const int64_t apart[] = {1, 42, 83};
    static const int64_t overlapping[][3] = {{1, 4, 1}, {4, 1, 1}, {2, 2, 2}, {1, 3, 2}};
    d0_runtime *runtime = open_repeated(2);
    for (uint32_t flags = 0; flags < 4; flags++)
        multiply_views(runtime, GEMM, flags, apart, D0_SPLIT);
    for (int i = 0; i < COUNT_OF(overlapping); i++) {
        multiply_views(runtime, GEMM, 0, overlapping[i], D0_SPLIT);
        multiply_views(runtime, GEMM, 0, overlapping[i], D0_SHARED);
        multiply_views(runtime, GEMM, D0_TRANSPOSE_A, overlapping[i], D0_SHARED);
        multiply_views(runtime, BATCHED, D0_TRANSPOSE_B, overlapping[i], D0_SPLIT);
    }
    close_runtime(runtime);
}
END_TEST

void add_products_to(TCase *test_case)
{
    tcase_add_test(test_case, a_small_product_is_as_by_hand);
    tcase_add_loop_test(test_case, random_products_match_the_reference, 0, COUNT_OF(FLOAT_TYPES));
    tcase_add_test(test_case, every_placement_serves_with_fewer_rows_than_devices);
    tcase_add_loop_test(test_case, grains_give_the_same_bits_on_any_number_of_devices, 0,
                        COUNT_OF(FLOAT_TYPES));
    tcase_add_test(test_case, arrays_larger_than_the_devices_are_streamed);
    tcase_add_test(test_case, a_loop_replays_products);
    tcase_add_test(test_case, views_may_overlap_the_result);
}
