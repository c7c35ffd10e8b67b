/* Arithmetic: integers, built-in functions, infinities and NaN, and float64. */
#include "reference.h"

#include <math.h>

enum { ROWS = 211, WIDTH = 67, COUNT = ROWS * WIDTH };

static d0_array *array_of(d0_type type, const void *values)
{
    return split_array(type, D0_SHAPE(ROWS, WIDTH), values);
}

static void check_integers(const trial *self)
{
    (void)self;
    static const char code[] = "narrow = tiny * small >> 3;\n"
                               "quotient = wide / (small + 2) + wide % (tiny + 200);\n"
                               "mixed = mul_hi(bits, (ulong)wide) ^ bits * (ulong)tiny ^\n"
                               "        bits >> (small & 63);";
    const int8_t *tiny = random_values(D0_I8, COUNT);
    const uint16_t *small = random_values(D0_U16, COUNT);
    const int64_t *wide = random_values(D0_I64, COUNT);
    const uint64_t *bits = random_values(D0_U64, COUNT);
    uint8_t *narrow = zeros(COUNT, sizeof *narrow);
    int64_t *quotient = zeros(COUNT, sizeof *quotient);
    uint64_t *mixed = zeros(COUNT, sizeof *mixed);
    for (int i = 0; i < COUNT; i++) {
        narrow[i] = (uint8_t)((uint32_t)(tiny[i] * small[i]) >> 3);
        quotient[i] = wide[i] / (small[i] + 2) + wide[i] % (tiny[i] + 200);
        mixed[i] = high_product(bits[i], (uint64_t)wide[i]) ^ bits[i] * (uint64_t)tiny[i] ^
                   bits[i] >> (small[i] & 63);
    }
    d0_array *narrows = array_of(D0_U8, NULL), *quotients = array_of(D0_I64, NULL);
    d0_array *mixes = array_of(D0_U64, NULL);
    MUST(d0_launch(
        kernel_of(D0_ELEMENT, code, NULL),
        D0_ARGS(d0_in("tiny", array_of(D0_I8, tiny)), d0_in("small", array_of(D0_U16, small)),
                d0_in("wide", array_of(D0_I64, wide)), d0_in("bits", array_of(D0_U64, bits)),
                d0_out("narrow", narrows), d0_out("quotient", quotients), d0_out("mixed", mixes))));
    expect_array("narrow", narrows, D0_U8, narrow);
    expect_array("quotient", quotients, D0_I64, quotient);
    expect_array("mixed", mixes, D0_U64, mixed);
}

static double third(double x)
{
    return x / 3;
}

/* With the errors that OpenCL C 1.2 allows. A device may promise to round the first two correctly.
 */
static const struct {
    const char *name;
    double (*on_host)(double);
    double ulps;
} functions[] = {{"thirds", third, 2.5}, {"roots", sqrt, 3}, {"exps", exp, 3},
                 {"logs", log, 3},       {"sines", sin, 4},  {"tanhs", tanh, 5}};

static void check_functions(const trial *self)
{
    enum { PERIOD = 101 };
    static const char code[] = "thirds = x / 3; roots = sqrt(x); exps = exp(x);\n"
                               "logs = log(x); sines = sin(x); tanhs = tanh(x);";
    float *x = random_values(D0_F32, COUNT);
    for (int i = 0; i < COUNT; i++)
        x[i] = fabsf(x[i % PERIOD]);
    d0_array *results[COUNT_OF(functions)];
    d0_arg items[COUNT_OF(functions) + 1] = {d0_in("x", array_of(D0_F32, x))};
    for (int f = 0; f < COUNT_OF(functions); f++)
        items[f + 1] = d0_out(functions[f].name, results[f] = array_of(D0_F32, NULL));
    MUST(d0_launch(kernel_of(D0_ELEMENT, code, NULL), d0_args_of(items, COUNT_OF(items))));

    double *exact = zeros(COUNT, sizeof *exact);
    for (int f = 0; f < COUNT_OF(functions); f++) {
        for (int i = 0; i < COUNT; i++)
            exact[i] = functions[f].on_host(x[i]);
        const double ulps = f < 2 && self->divides_exactly ? 0.5 : functions[f].ulps;
        expect_close(functions[f].name, results[f], exact, ulps, 0);
    }
    about("one input at several places");
    for (int f = 0; f < COUNT_OF(functions) && self->has_like_devices; f++) {
        float *repeated = values_of(results[f]);
        for (int i = PERIOD; i < COUNT; i++)
            repeated[i] = repeated[i % PERIOD];
        expect_array(functions[f].name, results[f], D0_F32, repeated);
    }
}

static int32_t saturated(float value)
{
    if (isnan(value))
        return 0;
    return value >= 0x1p31f ? INT32_MAX : value <= -0x1p31f ? INT32_MIN : (int32_t)value;
}

static void check_special_values(const trial *self)
{
    (void)self;
    static const float special[] = {NAN, INFINITY, -INFINITY, 0, -0.0f, 1.5f, -2.5f, 3e9f, -3e38f};
    enum { KINDS = COUNT_OF(special) };
    /* A NaN's own bits are the device's choice, so only its being one is compared. */
    static const char code[] = "facts = (a < b) | (a == b) << 1 | (a != a) << 2 | isinf(a) << 3 |\n"
                               "        isnan(a * b) << 4 | isnan(a - a) << 5;\n"
                               "sum = isnan(a + b) ? 7 : a + b;\n"
                               "whole = convert_int_sat(a);";
    float *a = zeros(COUNT, sizeof *a), *b = zeros(COUNT, sizeof *b);
    float *sum = zeros(COUNT, sizeof *sum);
    int32_t *facts = zeros(COUNT, sizeof *facts), *whole = zeros(COUNT, sizeof *whole);
    for (int i = 0; i < COUNT; i++) {
        a[i] = special[i % KINDS];
        b[i] = special[i / KINDS % KINDS];
        facts[i] = (a[i] < b[i]) | (a[i] == b[i]) << 1 | !!isnan(a[i]) << 2 | !!isinf(a[i]) << 3 |
                   !!isnan(a[i] * b[i]) << 4 | !isfinite(a[i]) << 5;
        sum[i] = isnan(a[i] + b[i]) ? 7 : a[i] + b[i];
        whole[i] = saturated(a[i]);
    }
    d0_array *all_facts = array_of(D0_I32, NULL), *sums = array_of(D0_F32, NULL);
    d0_array *wholes = array_of(D0_I32, NULL);
    MUST(d0_launch(kernel_of(D0_ELEMENT, code, NULL),
                   D0_ARGS(d0_in("a", array_of(D0_F32, a)), d0_in("b", array_of(D0_F32, b)),
                           d0_out("facts", all_facts), d0_out("sum", sums),
                           d0_out("whole", wholes))));
    expect_array("facts", all_facts, D0_I32, facts);
    expect_array("sum", sums, D0_F32, sum);
    expect_array("whole", wholes, D0_I32, whole);
}

static void check_float64(const trial *self)
{
    (void)self;
    static const char code[] =
        "exact = (a * b - 0.1) / sqrt(fabs(b)) + fma(a, b, d0_uniform64());\n"
        "denormal = a * 0x1p-1040;\n"
        "exps = exp(a);";
    const double *a = random_values(D0_F64, COUNT), *b = random_values(D0_F64, COUNT);
    double *exact = zeros(COUNT, sizeof *exact), *denormal = zeros(COUNT, sizeof *denormal);
    double *exps = zeros(COUNT, sizeof *exps);
    const block key = launch_key(0, 0, 0);
    for (int i = 0; i < COUNT; i++) {
        const double uniform =
            (double)(bits64_of(draw(key, i / WIDTH, i % WIDTH, 0)) >> 11) * 0x1p-53;
        exact[i] = (a[i] * b[i] - 0.1) / sqrt(fabs(b[i])) + fma(a[i], b[i], uniform);
        denormal[i] = a[i] * 0x1p-1040;
        exps[i] = exp(a[i]);
    }
    d0_array *exacts = array_of(D0_F64, NULL), *denormals = array_of(D0_F64, NULL);
    d0_array *all_exps = array_of(D0_F64, NULL);
    MUST(d0_launch(kernel_of(D0_ELEMENT, code, NULL),
                   D0_ARGS(d0_in("a", array_of(D0_F64, a)), d0_in("b", array_of(D0_F64, b)),
                           d0_out("exact", exacts), d0_out("denormal", denormals),
                           d0_out("exps", all_exps))));
    expect_array("exact", exacts, D0_F64, exact);
    expect_array("denormal", denormals, D0_F64, denormal);
    expect_close("exps", all_exps, exps, 3 + 1, 0); /* the last is the host's own */
}

const check number_checks[] = {
    {"integers", "Narrow and 64-bit integers: products, division and shifts",
     .run = check_integers},
    {"functions", "Division, sqrt, exp, log, sin and tanh, within OpenCL's limits",
     .run = check_functions},
    {"nan", "NaN, infinities and signed zeros", .run = check_special_values},
    {"float64", "float64 arithmetic, denormals and random numbers", .run = check_float64,
     .flags = NEEDS_FLOAT64},
    {.name = NULL},
};
