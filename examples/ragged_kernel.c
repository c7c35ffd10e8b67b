/* Masked softmax pooling over sequences of unequal length. An item has a ragged row of feature
 * vectors, a ragged row of flags and a dense query; dim0 cuts all three at the same items. */
#include <dim0/dim0.h>

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FEATURES = 16, EXIT_USAGE = 2 };

static const char help[] =
    "Usage: ragged_kernel [--items N] [--longest N] [--seed N]\n"
    "Pools each item's visible entries, weighted by the softmax of their products with its query,\n"
    "and checks the result on the host. The data is random.\n"
    "\n"
    "  --items N    the number of sequences (1000)\n"
    "  --longest N  each has 0 to N entries (49)\n"
    "  --seed N     keys the data (0)\n"
    "\n"
    "It ends with the line 'sum: VALUE', which is the same on any number of like devices.\n";

/* An item without visible entries gets zeros. */
static const char pooling[] = "const long length = d0_length(x), width = d0_dim(x, 2);\n"
                              "d0_for (i, length) {\n"
                              "    float score = 0;\n"
                              "    for (long k = 0; k < width; k++)\n"
                              "        score = fma(x[i * width + k], query[k], score);\n"
                              "    weights[i] = visible[i] ? score : -INFINITY;\n"
                              "}\n"
                              "const float top = d0_max(i, length, weights[i]);\n"
                              "const float total = d0_sum(i, length, exp(weights[i] - top));\n"
                              "d0_for (i, length)\n"
                              "    weights[i] = visible[i] ? exp(weights[i] - top) / total : 0;\n"
                              "d0_for (k, width) {\n"
                              "    float sum = 0;\n"
                              "    for (long i = 0; i < length; i++)\n"
                              "        sum = fma(weights[i], x[i * width + k], sum);\n"
                              "    pooled[k] = sum;\n"
                              "}\n";

/* The arrays last until the runtime closes. */
typedef struct batch {
    int64_t items, *lengths;
    d0_array *x, *visible, *query, *weights, *pooled;
} batch;

static bool make_batch(batch *b, d0_runtime *runtime, uint64_t seed)
{
    const d0_shape scalars = D0_SHAPE(b->items, D0_RAGGED);
    const d0_shape vectors = D0_SHAPE(b->items, D0_RAGGED, FEATURES);
    const d0_shape one_vector = D0_SHAPE(b->items, FEATURES);
    return !(d0_ragged_create(&b->x, runtime, D0_F32, vectors, b->lengths) ||
             d0_ragged_create_like(&b->visible, b->x, D0_BOOL, scalars) ||
             d0_ragged_create_like(&b->weights, b->x, D0_F32, scalars) ||
             d0_array_create(&b->query, runtime, D0_F32, one_vector, D0_SPLIT) ||
             d0_array_create(&b->pooled, runtime, D0_F32, one_vector, D0_SPLIT) ||
             d0_array_random(b->x, D0_NORMAL, seed, /* stream */ 0) ||
             d0_array_random(b->query, D0_NORMAL, seed, 1) ||
             d0_array_random(b->visible, D0_UNIFORM, seed, 2));
}

static bool pool(const batch *b, d0_runtime *runtime)
{
    d0_kernel *kernel = NULL;
    return !(d0_kernel_create(&kernel, runtime, D0_TEAM_ROW, pooling, NULL) ||
             d0_launch(kernel, D0_ARGS(d0_in("x", b->x), d0_in("visible", b->visible),
                                       d0_in("query", b->query), d0_out("weights", b->weights),
                                       d0_out("pooled", b->pooled))));
}

/* ---- The check ---- */

/* NULL after a failure, which it reports. */
static void *read_all(d0_array *array)
{
    void *data = malloc(d0_array_bytes(array) + 1);
    if (data && d0_array_read(array, data, d0_array_bytes(array)) == D0_OK)
        return data;
    fprintf(stderr, "ragged_kernel: %s\n", data ? d0_error_message() : "out of memory");
    free(data);
    return NULL;
}

static bool item_agrees(int64_t length, const float *x, const bool *visible, const float *query,
                        const float *pooled)
{
    double total = 0, sums[FEATURES] = {0};
    for (int64_t i = 0; i < length; i++) {
        double score = 0;
        for (int k = 0; k < FEATURES; k++)
            score += (double)x[i * FEATURES + k] * query[k];
        const double weight = visible[i] ? exp(score) : 0;
        total += weight;
        for (int k = 0; k < FEATURES; k++)
            sums[k] += weight * x[i * FEATURES + k];
    }
    bool agrees = true;
    for (int k = 0; k < FEATURES; k++)
        agrees &= fabs(pooled[k] - (total > 0 ? sums[k] / total : 0)) < 1e-3;
    return agrees;
}

static bool check(const batch *b)
{
    float *x = read_all(b->x), *query = read_all(b->query), *pooled = read_all(b->pooled);
    bool *visible = read_all(b->visible);
    bool agrees = x && query && pooled && visible;
    double sum = 0;
    for (int64_t item = 0, first = 0; agrees && item < b->items; first += b->lengths[item++]) {
        agrees = item_agrees(b->lengths[item], x + first * FEATURES, visible + first,
                             query + item * FEATURES, pooled + item * FEATURES);
        if (!agrees)
            fprintf(stderr, "ragged_kernel: item %" PRId64 " differs from the host's result\n",
                    item);
        for (int k = 0; k < FEATURES; k++)
            sum += pooled[item * FEATURES + k];
    }
    if (agrees)
        printf("%" PRId64 " items with %" PRId64 " entries agree with the host\nsum: %.17g\n",
               b->items, d0_ragged_entries(b->x), sum);
    free(x);
    free(query);
    free(pooled);
    free(visible);
    return agrees;
}

/* ---- The program ---- */

static int run(int64_t items, int64_t longest, uint64_t seed)
{
    batch b = {.items = items, .lengths = calloc((size_t)items + 1, sizeof(int64_t))};
    if (!b.lengths) {
        fputs("ragged_kernel: out of memory\n", stderr);
        return EXIT_FAILURE;
    }
    uint64_t state = seed;
    for (int64_t item = 0; item < items; item++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        b.lengths[item] = (int64_t)(state >> 32) % (longest + 1);
    }
    d0_runtime *runtime = NULL;
    const bool is_queued =
        !d0_runtime_open(&runtime, NULL) && make_batch(&b, runtime, seed) && pool(&b, runtime);
    if (!is_queued)
        fprintf(stderr, "ragged_kernel: %s\n", d0_error_message());
    const bool is_right = is_queued && check(&b);
    free(b.lengths);
    return d0_runtime_close(&runtime) || !is_right || fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static bool parse_number(uint64_t *number, const char *text, uint64_t highest)
{
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && errno == 0 && *number <= highest;
}

static int misuse(const char *fault)
{
    fprintf(stderr, "ragged_kernel: %s\nTry 'ragged_kernel --help'.\n", fault);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"items", required_argument, NULL, 'I'},
                                            {"longest", required_argument, NULL, 'L'},
                                            {"seed", required_argument, NULL, 'S'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    uint64_t items = 1000, longest = 49, seed = 0;
    for (int option = 0; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == '?')
            return misuse("wrong usage"); /* getopt has given the details */
        if (option == 'I' && !parse_number(&items, optarg, INT32_MAX))
            return misuse("--items takes an integer from 0 to 2^31 - 1");
        if (option == 'L' && !parse_number(&longest, optarg, INT32_MAX))
            return misuse("--longest takes an integer from 0 to 2^31 - 1");
        if (option == 'S' && !parse_number(&seed, optarg, UINT64_MAX))
            return misuse("--seed takes an integer from 0 to 2^64 - 1");
        if (option == 'h')
            return fputs(help, stdout) < 0 || fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    return optind < argc ? misuse("it takes options only")
                         : run((int64_t)items, (int64_t)longest, seed);
}
