/* Philox, and the streams that kernels and d0_array_random draw from it. */
#include "core.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAVE_RANDOM123_PHILOX_H
#include <Random123/philox.h>
#endif

/* Both halves of the seed and of the step matter. */
#define SEED UINT64_C(0x0123456789abcdef)
#define STEP INT64_C(0x500000007)
#define LIMIT INT64_C(1000000000039)
enum { STREAM = 3, ROWS = 5, LENGTH = 7, ELEMENTS = ROWS * LENGTH };

/* The known answers that Random123 publishes for Philox4x32-10. */
static const philox_block known_counters[] = {{0, 0, 0, 0},
                                              {0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff},
                                              {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}};
static const philox_key known_keys[] = {{0, 0}, {0xffffffff, 0xffffffff}, {0xa4093822, 0x299f31d0}};
static const philox_block known_answers[] = {{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8},
                                             {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd},
                                             {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}};

static philox_block block_at(int64_t row, int64_t position, uint32_t draw)
{
    return stream_block(stream_key(SEED, STREAM, STEP), row, position, draw);
}

START_TEST(philox_gives_the_published_answers)
{
    for (int i = 0; i < COUNT_OF(known_answers); i++) {
        philox_block block = host_philox(known_counters[i], known_keys[i]);
        ck_assert_int_eq(memcmp(&block, &known_answers[i], sizeof block), 0);
    }
    d0_runtime *runtime = open_repeated(1);
    d0_array *counter = split_array(runtime, D0_U32, D0_SHAPE(3, 4), known_counters);
    d0_array *key = split_array(runtime, D0_U32, D0_SHAPE(3, 2), known_keys);
    d0_array *block = split_array(runtime, D0_U32, D0_SHAPE(3, 4), NULL);
    d0_kernel *kernel =
        make_kernel(runtime, D0_SERIAL_ROW,
                    "vstore4(d0_philox(vload4(0, counter), vload2(0, key)), 0, block);");
    ASSERT_OK(d0_launch(
        kernel, D0_ARGS(d0_in("counter", counter), d0_in("key", key), d0_out("block", block))));
    ASSERT_HOLDS(block, known_answers);
    close_runtime(runtime);
}
END_TEST

#ifdef HAVE_RANDOM123_PHILOX_H
START_TEST(the_hosts_philox_is_random123s)
{
    uint64_t state = 1;
    for (int i = 0; i < 1000; i++) {
        uint32_t words[6];
        for (int word = 0; word < COUNT_OF(words); word++)
            words[word] = (uint32_t)next_random(&state);
        philox4x32_ctr_t theirs =
            philox4x32_R(10, (philox4x32_ctr_t){{words[0], words[1], words[2], words[3]}},
                         (philox4x32_key_t){{words[4], words[5]}});
        philox_block ours = host_philox((philox_block){words[0], words[1], words[2], words[3]},
                                        (philox_key){words[4], words[5]});
        ck_assert_mem_eq(&ours, theirs.v, sizeof ours);
    }
}
END_TEST
#endif

START_TEST(streams_have_their_golden_values)
{
    /* From streams.c, which the other tests hold the devices to. A change here changes users'
     * results. */
    ck_assert_uint_eq(stream_block(stream_key(0, 0, 0), 0, 0, 0).x, 0xd4abea56);
    ck_assert_uint_eq(block_bits64(block_at(4, 6, 1)), UINT64_C(0xb7aef8d90bc1f500));
    ck_assert_int_eq(block_below(block_at(4, 6, 2), LIMIT), INT64_C(946207896334));
    ck_assert_float_eq(block_uniform(block_at(4, 6, 3)), 0x1.dfaa1cp-2F);
    ck_assert_double_eq(block_uniform64(block_at(4, 6, 4)), 0x1.463396dabac8cp-3);
}
END_TEST

static void assert_draws(d0_array *const out[], philox_key key)
{
    uint32_t *bits = read_array(out[0]);
    uint64_t *bits64 = read_array(out[1]);
    int64_t *below = read_array(out[2]);
    float *uniform = read_array(out[3]);
    double *uniform64 = read_array(out[4]);
    float *normal = read_array(out[5]);
    double *normal64 = read_array(out[6]);
    for (int i = 0; i < ELEMENTS; i++) {
        philox_block blocks[7];
        for (uint32_t draw = 0; draw < 7; draw++)
            blocks[draw] = stream_block(key, i / LENGTH, i % LENGTH, draw);
        ck_assert_uint_eq(bits[i], blocks[0].x);
        ck_assert_uint_eq(bits64[i], block_bits64(blocks[1]));
        ck_assert_int_eq(below[i], block_below(blocks[2], LIMIT));
        ck_assert_float_eq(uniform[i], block_uniform(blocks[3]));
        ck_assert_double_eq(uniform64[i], block_uniform64(blocks[4]));
        ck_assert_double_eq_tol(normal[i], block_normal(blocks[5]), 1e-5);
        ck_assert_double_eq_tol(normal64[i], block_normal64(blocks[6]), 1e-13);
    }
    void *const copies[] = {bits, bits64, below, uniform, uniform64, normal, normal64};
    for (int i = 0; i < COUNT_OF(copies); i++)
        free(copies[i]);
}

START_TEST(every_call_draws_its_block)
{
    static const d0_type types[] = {D0_U32, D0_U64, D0_I64, D0_F32, D0_F64, D0_F32, D0_F64};
    static const char *const names[] = {"bits", "bits64", "below", "u", "u64", "n", "n64"};
    d0_runtime *runtime = open_repeated(2);
    d0_kernel *kernel;
    ASSERT_OK(d0_kernel_create(&kernel, runtime, D0_ELEMENT,
                               "bits = d0_bits(); bits64 = d0_bits64();"
                               "below = pick(d0_rng, limit);"
                               "u = d0_uniform(); u64 = d0_uniform64();"
                               "n = d0_normal(); n64 = d0_normal64();",
                               "long pick(d0_generator *d0_rng, long n) { return d0_below(n); }"));
    d0_array *out[COUNT_OF(types)];
    d0_arg args[COUNT_OF(types) + 2];
    size_t count = 0;
    for (int i = 0; i < COUNT_OF(types); i++) {
        out[i] = split_array(runtime, types[i], D0_SHAPE(ROWS, LENGTH), NULL);
        args[count++] = d0_out(names[i], out[i]);
    }
    args[count++] = d0_i64("limit", LIMIT);
    ASSERT_OK(d0_launch(kernel, d0_args_of(args, count)));
    assert_draws(out, stream_key(0, 0, 0));

    args[count++] = d0_seed(SEED, STREAM, STEP);
    for (int repeat = 0; repeat < 2; repeat++) {
        ASSERT_OK(d0_launch(kernel, d0_args_of(args, count)));
        assert_draws(out, stream_key(SEED, STREAM, STEP));
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(a_serial_row_draws_in_turn)
{
    uint32_t expected[ROWS][LENGTH];
    for (int row = 0; row < ROWS; row++)
        for (uint32_t draw = 0; draw < LENGTH; draw++)
            expected[row][draw] = block_at(row, 0, draw).x;
    d0_runtime *runtime = open_repeated(2);
    d0_array *y = split_array(runtime, D0_U32, D0_SHAPE(ROWS, LENGTH), NULL);
    d0_kernel *kernel = make_kernel(runtime, D0_SERIAL_ROW,
                                    "for (int j = 0; j < d0_size(y); j++) y[j] = d0_bits();");
    ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_out("y", y), d0_seed(SEED, STREAM, STEP))));
    ASSERT_HOLDS(y, expected);
    close_runtime(runtime);
}
END_TEST

START_TEST(the_single_form_draws_as_row_zero)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *y = shared_array(runtime, D0_I64, D0_SHAPE(3), NULL);
    d0_kernel *kernel =
        make_kernel(runtime, D0_SINGLE, "y[0] = d0_bits(); y[1] = d0_below(10); y[2] = d0_step;");
    ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_out("y", y), d0_seed(SEED, STREAM, STEP))));
    ASSERT_VALUES(y, int64_t, block_at(0, 0, 0).x, block_below(block_at(0, 0, 1), 10), STEP);
    close_runtime(runtime);
}
END_TEST

static uint32_t team_bits(int row, uint32_t row_draw, int position, uint32_t draw)
{
    philox_block block = block_at(row, 0, row_draw);
    return stream_block((philox_key){block.x, block.y}, row, position, draw).x;
}

START_TEST(each_team_loop_has_fresh_generators)
{
    enum { WIDE = 150 };
    uint32_t expected[ROWS][WIDE];
    uint64_t sums[ROWS] = {0};
    for (int row = 0; row < ROWS; row++) {
        for (int j = 0; j < WIDE; j++) {
            expected[row][j] =
                block_at(row, 0, 0).x + team_bits(row, 1, j, 0) * 3 + team_bits(row, 1, j, 1);
            sums[row] += team_bits(row, 2, j, 0);
        }
        sums[row] += block_at(row, 0, 3).x;
    }
    d0_runtime *runtime = open_repeated(2);
    d0_array *y = split_array(runtime, D0_U32, D0_SHAPE(ROWS, WIDE), NULL);
    d0_array *total = split_array(runtime, D0_U64, D0_SHAPE(ROWS), NULL);
    d0_kernel *kernel = make_kernel(runtime, D0_TEAM_ROW,
                                    "uint before = d0_bits();"
                                    "d0_for (j, d0_size(y)) {"
                                    "    uint first = d0_bits();"
                                    "    y[j] = before + first * 3 + d0_bits();"
                                    "}"
                                    "total = d0_sum(j, d0_size(y), d0_bits());"
                                    "total += d0_bits();");
    ASSERT_OK(d0_launch(
        kernel, D0_ARGS(d0_out("y", y), d0_out("total", total), d0_seed(SEED, STREAM, STEP))));
    ASSERT_HOLDS(y, expected);
    ASSERT_HOLDS(total, sums);
    close_runtime(runtime);
}
END_TEST

static const d0_type uniform_types[] = {D0_F32, D0_F64, D0_BOOL, D0_I16, D0_U64};

START_TEST(uniform_arrays_take_one_draw_an_element)
{
    d0_type type = uniform_types[_i];
    void *values = allocate(ELEMENTS, d0_type_size(type));
    for (int i = 0; i < ELEMENTS; i++) {
        philox_block block = stream_block(stream_key(SEED, STREAM, 0), i / LENGTH, i % LENGTH, 0);
        if (is_float(type))
            store_float(type, values, i,
                        type == D0_F32 ? block_uniform(block) : block_uniform64(block));
        else
            store_integer(type, values, i, block_bits64(block));
    }
    d0_runtime *runtime = open_repeated(2);
    d0_array *split = split_array(runtime, type, D0_SHAPE(ROWS, LENGTH), NULL);
    d0_array *shared = shared_array(runtime, type, D0_SHAPE(ROWS, LENGTH), NULL);
    ASSERT_OK(d0_array_random(split, D0_UNIFORM, SEED, STREAM));
    ASSERT_OK(d0_array_random(shared, D0_UNIFORM, SEED, STREAM));
    ASSERT_HOLDS(split, values);
    ASSERT_HOLDS(shared, values);
    close_runtime(runtime);
    free(values);
}
END_TEST

START_TEST(normal_arrays_follow_the_stream_and_the_distribution)
{
    enum { MANY_ROWS = 200, WIDE = 100, COUNT = MANY_ROWS * WIDE };
    d0_type type = _i ? D0_F64 : D0_F32;
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = split_array(runtime, type, D0_SHAPE(MANY_ROWS, WIDE), NULL);
    ASSERT_OK(d0_array_random(x, D0_NORMAL, SEED, STREAM));
    void *values = read_array(x);
    double sum = 0, squares = 0, worst = 0;
    for (int i = 0; i < COUNT; i++) {
        philox_block block = stream_block(stream_key(SEED, STREAM, 0), i / WIDE, i % WIDE, 0);
        double value = (double)load_element(type, values, i);
        worst = fmax(worst, fabs(value - (_i ? block_normal64(block) : block_normal(block))));
        sum += value;
        squares += value * value;
    }
    ck_assert_double_lt(worst, _i ? 1e-13 : 1e-5);
    /* Five standard errors. */
    ck_assert_double_eq_tol(sum / COUNT, 0, 5 * sqrt(1.0 / COUNT));
    ck_assert_double_eq_tol(squares / COUNT, 1, 5 * sqrt(2.0 / COUNT));
    close_runtime(runtime);
    free(values);
}
END_TEST

void add_random_tests(Suite *suite)
{
    TCase *small = add_core_case(suite, "random", SMALL " " COSTLY);
    tcase_add_test(small, philox_gives_the_published_answers);
    tcase_add_test(small, every_call_draws_its_block);
    tcase_add_test(small, a_serial_row_draws_in_turn);
    tcase_add_test(small, the_single_form_draws_as_row_zero);
    tcase_add_test(small, each_team_loop_has_fresh_generators);
    tcase_add_loop_test(small, uniform_arrays_take_one_draw_an_element, 0, COUNT_OF(uniform_types));

    TCase *others = add_core_case(suite, "streams", NULL);
    tcase_add_test(others, streams_have_their_golden_values);
    tcase_add_loop_test(others, normal_arrays_follow_the_stream_and_the_distribution, 0, 2);
#ifdef HAVE_RANDOM123_PHILOX_H
    tcase_add_test(others, the_hosts_philox_is_random123s);
#else
    note_skipped("the_hosts_philox_is_random123s", "Random123 is not installed");
#endif
}
