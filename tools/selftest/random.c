/* Random streams. */
#include "reference.h"

#include <math.h>

enum { ROWS = 263, WIDTH = 41, COUNT = ROWS * WIDTH, STREAM = 5 };
static const uint64_t seed = 0x123456789abcdef0;
static const int64_t step = 0x300000007;

/* As Random123 publishes them for Philox4x32-10: four words of counter, and two of key. */
enum { KNOWN = 3 };
static const uint32_t known_inputs[KNOWN][6] = {
    {0, 0, 0, 0, 0, 0},
    {0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff},
    {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0}};
static const uint32_t known_answers[KNOWN][4] = {{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8},
                                                 {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd},
                                                 {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}};

static void check_known_answers(const trial *self)
{
    (void)self;
    static const char code[] = "vstore4(d0_philox(vload4(0, input), vload2(2, input)), 0, answer);";
    d0_array *answers = split_array(D0_U32, D0_SHAPE(KNOWN, 4), NULL);
    MUST(d0_launch(kernel_of(D0_SERIAL_ROW, code, NULL),
                   D0_ARGS(d0_in("input", split_array(D0_U32, D0_SHAPE(KNOWN, 6), known_inputs)),
                           d0_out("answer", answers))));
    expect_array("answer", answers, D0_U32, known_answers);
}

static void check_streams(const trial *self)
{
    (void)self;
    static const char code[] = "bits = d0_bits64();\n"
                               "below = d0_below(1000000000039);\n"
                               "uniform_value = d0_uniform();\n"
                               "normal = d0_normal();";
    uint64_t *bits = zeros(COUNT, sizeof *bits), *below = zeros(COUNT, sizeof *below);
    float *uniform = zeros(COUNT, sizeof *uniform);
    double *normal = zeros(COUNT, sizeof *normal);
    const block key = launch_key(seed, STREAM, step);
    for (int i = 0; i < COUNT; i++) {
        const int row = i / WIDTH, position = i % WIDTH;
        const block last = draw(key, row, position, 3);
        bits[i] = bits64_of(draw(key, row, position, 0));
        below[i] = high_product(bits64_of(draw(key, row, position, 1)), 1000000000039);
        uniform[i] = uniform_of(draw(key, row, position, 2).x);
        normal[i] = sqrt(-2 * log(1.0 - uniform_of(last.x))) * cos(2 * M_PI * uniform_of(last.z));
    }
    const d0_shape shape = D0_SHAPE(ROWS, WIDTH);
    d0_array *all_bits = split_array(D0_U64, shape, NULL),
             *belows = split_array(D0_I64, shape, NULL);
    d0_array *uniforms = split_array(D0_F32, shape, NULL);
    d0_array *normals = split_array(D0_F32, shape, NULL);
    MUST(d0_launch(kernel_of(D0_ELEMENT, code, NULL),
                   D0_ARGS(d0_out("bits", all_bits), d0_out("below", belows),
                           d0_out("uniform_value", uniforms), d0_out("normal", normals),
                           d0_seed(seed, STREAM, step))));
    expect_array("bits", all_bits, D0_U64, bits);
    expect_array("below", belows, D0_I64, below);
    expect_array("uniform", uniforms, D0_F32, uniform);
    /* What OpenCL allows log, sqrt and cospi adds up to 9 ulp, of values up to twice as coarse. */
    expect_close("normal", normals, normal, 18, 1e-14);
}

const check random_checks[] = {
    {"philox", "The published answers of Philox4x32-10", .run = check_known_answers},
    {"streams", "Bits, bounded integers, uniform and normal numbers", .run = check_streams},
    {.name = NULL},
};
