#include "measure.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WARM_UP_CALLS = 2, FEWEST_CALLS = 3 };

/* Beyond any machine's memory, and small enough that no workload's size in bytes overflows. */
static const int64_t largest_count = INT64_C(1) << 40;

void bench_refuse(const char *usage, const char *problem, const char *argument)
{
    fprintf(stderr, "bench: %s: %s\n\n%s", problem, argument, usage);
    exit(EXIT_USAGE);
}

void bench_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void *bench_allocate(int64_t count, int64_t size)
{
    void *memory = calloc((size_t)count, (size_t)size);
    if (!memory)
        bench_fail("too little memory for %" PRId64 " values", count);
    return memory;
}

uint64_t bench_next_random(uint64_t *state)
{
    return *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
}

float *bench_uniform_values(int64_t count)
{
    float *values = bench_allocate(count, sizeof *values);
    uint64_t state = 1;
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(uint32_t)(bench_next_random(&state) >> 40) * 0x1p-24f;
    return values;
}

static int64_t parse_count(const char *text, const char *usage)
{
    char *end;
    long long count = strtoll(text, &end, 10);
    if (*end || count < 1 || count > largest_count)
        bench_refuse(usage, "not a count from 1 to 2^40", text);
    return count;
}

static double parse_seconds(const char *text, const char *usage)
{
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end || !isfinite(seconds) || seconds < 0)
        bench_refuse(usage, "not a number of seconds", text);
    return seconds;
}

bench_options bench_parse_options(int argc, char **argv, const char *usage)
{
    bench_options options = {.seconds = 3};
    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i];
        bool has_value = i + 1 < argc;
        if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0) {
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        } else if (strcmp(argument, "--rows") == 0 && has_value) {
            options.rows = parse_count(argv[++i], usage);
        } else if (strcmp(argument, "--values") == 0 && has_value) {
            options.values = parse_count(argv[++i], usage);
        } else if (strcmp(argument, "--seconds") == 0 && has_value) {
            options.seconds = parse_seconds(argv[++i], usage);
        } else if (strcmp(argument, "--reproducible") == 0) {
            options.is_reproducible = true;
        } else if (strcmp(argument, "--first-step") == 0) {
            options.first_step_only = true;
        } else if (strcmp(argument, "--mpi") == 0) {
            options.uses_mpi = true;
        } else if (argument[0] == '-') {
            bench_refuse(usage, "an unknown option, or one without its value", argument);
        } else if (options.workload) {
            bench_refuse(usage, "a second workload", argument);
        } else {
            options.workload = argument;
        }
    }
    if (!options.workload)
        bench_refuse(usage, "missing", "WORKLOAD");
    return options;
}

void bench_refuse_training_options(const bench_options *options, const char *usage)
{
    if (options->is_reproducible)
        bench_refuse(usage, "--reproducible does not apply to", options->workload);
    if (options->first_step_only)
        bench_refuse(usage, "--first-step does not apply to", options->workload);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static struct {
    bool (*decide)(void *context, bool goes_on);
    void *context;
} referee;

void bench_set_referee(bool (*decide)(void *context, bool goes_on), void *context)
{
    referee.decide = decide;
    referee.context = context;
}

static bool goes_on(bool wish)
{
    return referee.decide ? referee.decide(referee.context, wish) : wish;
}

double bench_rate(void (*step)(void *context), void *context, double work, double seconds)
{
    for (int i = 0; i < WARM_UP_CALLS; i++)
        step(context);

    double *times = NULL, end = now() + seconds;
    size_t count = 0, capacity = 0;
    while (count < FEWEST_CALLS || goes_on(now() < end)) {
        if (count == capacity) {
            capacity = 2 * capacity + 64;
            double *grown = realloc(times, capacity * sizeof *times);
            if (!grown)
                bench_fail("too little memory for the times");
            times = grown;
        }
        double start = now();
        step(context);
        times[count++] = now() - start;
    }

    qsort(times, count, sizeof *times, ascending);
    double median = (times[(count - 1) / 2] + times[count / 2]) / 2;
    free(times);
    return work / median;
}

double bench_rate_once(void (*step)(void *context), void *context, double work)
{
    const double start = now();
    step(context);
    return work / (now() - start);
}

void bench_report(const char *workload, const char *peer, double value, const char *unit)
{
    if (printf("{\"workload\": \"%s\", \"peer\": \"%s\", \"value\": %.6g, \"unit\": \"%s\"}\n",
               workload, peer, value, unit) < 0 ||
        fflush(stdout) != 0)
        bench_fail("cannot write the result: %s", strerror(errno));
}
