/* What the benchmark and its native peer share: the command line, the timing and the report. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stdbool.h>
#include <stdint.h>

enum { EXIT_USAGE = 2 };

typedef struct bench_options {
    const char *workload;
    int64_t rows;   /* 0 for the workload's own */
    int64_t values; /* the same */
    double seconds;
    bool is_reproducible;
    bool first_step_only;
    bool uses_mpi;
} bench_options;

/* Exits after --help or wrong usage, having printed `usage`. */
bench_options bench_parse_options(int argc, char **argv, const char *usage);

/* Refuses the options that only a classifier's training takes. */
void bench_refuse_training_options(const bench_options *options, const char *usage);

/* Prints the problem and `usage`, and exits. */
_Noreturn void bench_refuse(const char *usage, const char *problem, const char *argument);

/* Prints the cause and exits. */
_Noreturn void bench_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Exits if there is too little memory. */
void *bench_allocate(int64_t count, int64_t size);

/* Knuth's MMIX generator, whose high bits are the good ones. */
uint64_t bench_next_random(uint64_t *state);

/* The same multiples of 2^-24 in [0, 1) at every call. The caller frees them. */
float *bench_uniform_values(int64_t count);

/* Calls `step` twice to warm up, then for `seconds` and at least three times. Gives `work` divided
 * by the median time of a call. */
double bench_rate(void (*step)(void *context), void *context, double work, double seconds);

/* Ranks must make equally many calls. So `decide`, unless it is NULL, turns this one's wish to go
 * on into the decision of all. */
void bench_set_referee(bool (*decide)(void *context, bool goes_on), void *context);

/* Gives `work` divided by the time of one call of `step`. */
double bench_rate_once(void (*step)(void *context), void *context, double work);

/* Prints the JSON line. */
void bench_report(const char *workload, const char *peer, double value, const char *unit);

#endif
