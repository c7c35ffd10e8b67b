/* Times the common ways of going through memory, all in one process. */
#include "measure.h"
#include "pattern_kinds.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: patterns KIND:WIDTH[,KIND:WIDTH...] [--values N] [--seconds S]\n"
    "\n"
    "For each, lays out random float32 as rows of WIDTH, checks the result, times the call until\n"
    "its work has ended, and prints one JSON line: the bytes read and written a second.\n"
    "\n"
    "  add, scale                        x + y; x times a shared row\n"
    "  sum, sum-rows, sum-columns        over everything, within rows, over dimension 0\n"
    "  argmax, argmax-rows, argmax-columns\n"
    "  softmax, scan                     of each row: a team's work, and a serial running sum\n"
    "  random, copy, take                uniform numbers; a copy; the rows, shuffled\n"
    "  upload, download, stream          from the host; to it; a sum of rows from a source\n"
    "\n"
    "  --values N     about how many values (2^28)\n"
    "  --seconds S    how long to time each for (3)\n"
    "\n"
    "DIM0_DEVICES chooses the devices.\n";

static const pattern_kind *parse_pattern(const char *word, int64_t *width)
{
    const char *colon = strchr(word, ':');
    char *end = NULL;
    *width = colon ? strtoll(colon + 1, &end, 10) : 0;
    if (*width < 1 || *end)
        bench_refuse(usage, "not KIND:WIDTH", word);
    const pattern_kind *kind = find_pattern_kind(word, (size_t)(colon - word));
    if (!kind)
        bench_refuse(usage, "an unknown kind", word);
    return kind;
}

static void run_once(void *context)
{
    pattern *self = context;
    d0_array_free(&self->result);
    self->kind->run(self);
    require(d0_runtime_wait(self->runtime, D0_FOREVER));
}

static void measure(d0_runtime *runtime, const char *word, const float *values, int64_t count,
                    double seconds)
{
    pattern self = {.runtime = runtime, .values = values};
    self.kind = parse_pattern(word, &self.width);
    self.rows = count / self.width;
    if (self.rows < 1)
        bench_fail("%s: too few values for one row", word);
    pattern_open(&self);
    run_once(&self);
    self.kind->check(&self);
    const double bytes = (double)(self.kind->passes * self.rows * self.width) * sizeof *values;
    bench_report(word, "dim0", bench_rate(run_once, &self, 1e-9 * bytes, seconds), "GB/s");
    pattern_close(&self);
}

int main(int argc, char **argv)
{
    const bench_options options = bench_parse_options(argc, argv, usage);
    bench_refuse_training_options(&options, usage);
    if (options.rows)
        bench_refuse(usage, "WIDTH decides this", "--rows");
    const int64_t count = options.values ? options.values : INT64_C(1) << 28;
    float *values = bench_uniform_values(count);
    d0_runtime *runtime = open_runtime(&options);
    char *words = strdup(options.workload), *rest = NULL;
    if (!words)
        bench_fail("too little memory");
    for (char *word = strtok_r(words, ",", &rest); word; word = strtok_r(NULL, ",", &rest))
        measure(runtime, word, values, count, options.seconds);
    require(d0_runtime_close(&runtime));
    free(words);
    free(values);
    return 0;
}
