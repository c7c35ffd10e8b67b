/* What it costs to train across ranks, and to send them the data. The trials are in ways.c. */
#include "../tools/common/console.h"
#include "../tools/common/world.h"
#include "arguments.h"
#include "bars.h"
#include "program.h"
#include "try.h"
#include "ways.h"

#include <dim0/dim0.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: mpirun overhead --model convnet|resnet18 [--data DIR | --images N] [--batch N] -o "
    "FILE\n"
    "Times 1, 2, 3, 5 and 10 epochs of training in three ways, and draws them as bars:\n"
    "on rank 0 alone; on all ranks, which are sent the images for each epoch; and on all\n"
    "ranks, which keep them. Each way is one run, after an epoch that compiles its kernels.\n"
    "\n"
    "  --data DIR  CIFAR-10's binary batches, or IDX files, which rank 0 alone reads\n"
    "  --images N  so many random images instead (50000)\n"
    "  --batch N   images a step (1024; 256 for resnet18)\n"
    "  -o FILE     the chart, as SVG; the seconds also go to standard output\n";

enum { COUNTS = 5, MOST_EPOCHS = 10 };
static const int epoch_counts[COUNTS] = {1, 2, 3, 5, MOST_EPOCHS};
static const char *const way_names[WAY_COUNT] = {"local", "ranks, data sent each epoch",
                                                 "ranks, data resident"};

typedef struct settings {
    bool wants_help;
    const network *kind;
    const char *data, *output;
    int64_t image_count, batch_rows;
} settings;

/* Returns what is wrong with the command line, or NULL. */
static const char *parse_settings(settings *result, int argc, char **argv)
{
    static const struct option options[] = {
        {"model", required_argument, NULL, 'M'},  {"data", required_argument, NULL, 'D'},
        {"images", required_argument, NULL, 'N'}, {"batch", required_argument, NULL, 'B'},
        {"help", no_argument, NULL, 'h'},         {NULL, 0, NULL, 0}};
    *result = (settings){.kind = NULL};
    for (int option = 0; (option = getopt_long(argc, argv, "ho:", options, NULL)) != -1;) {
        if (option == '?')
            return "wrong usage"; /* getopt has given the details */
        if (option == 'N' && !parse_count(&result->image_count, optarg, 1, INT32_MAX))
            return "--images takes an integer from 1 to 2^31 - 1";
        if (option == 'B' && !parse_count(&result->batch_rows, optarg, 1, INT64_MAX / 2))
            return "--batch takes a positive integer";
        result->kind = option == 'M' ? network_named(optarg) : result->kind;
        result->data = option == 'D' ? optarg : result->data;
        result->output = option == 'o' ? optarg : result->output;
        result->wants_help |= option == 'h';
    }
    if (optind < argc)
        return "it takes options only";
    if (!result->kind)
        return "--model takes convnet or resnet18";
    if (result->data && result->image_count)
        return "give --data or --images, not both";
    result->image_count = result->image_count ? result->image_count : 50000;
    result->batch_rows = result->batch_rows ? result->batch_rows : result->kind->batch_rows;
    return result->output ? NULL : "name the chart with -o FILE";
}

typedef struct run {
    d0_runtime *runtime;
    image_set images;
    double seconds[WAY_COUNT][COUNTS];
} run;

static d0_status refuse_chart(const char *path)
{
    return d0_error_set(D0_ERR_IO, "%s: cannot write it: %s", path, strerror(errno));
}

/* On rank 0. An old chart stays until the new one is ready. */
static d0_status prepare(run *self, const settings *asked)
{
    FILE *chart = fopen(asked->output, "a");
    if (!chart || fclose(chart) != 0)
        return refuse_chart(asked->output);
    if (!asked->data)
        return images_make_up(&self->images, asked->image_count);
    image_set unused = {0, NULL, NULL};
    const d0_status status = images_read(&self->images, &unused, asked->data);
    images_free(&unused);
    return status;
}

static d0_status measure(run *self, d0_runtime *runtime, const settings *asked, way how)
{
    const course of = {asked->kind, asked->batch_rows, &self->images};
    double seconds[MOST_EPOCHS];
    remark("timing: %s", way_names[how]);
    if (how != RESIDENT)
        TRY(time_epochs(seconds, 1, runtime, &of, how));
    TRY(time_epochs(seconds, MOST_EPOCHS, runtime, &of, how));
    for (int i = 0; i < COUNTS; i++)
        self->seconds[how][i] = seconds[epoch_counts[i] - 1];
    return D0_OK;
}

/* With whatever devices rank 0 sees, while the other ranks sleep. */
static d0_status measure_locally(run *self, const settings *asked)
{
    d0_runtime *local = NULL;
    TRY(d0_runtime_open(&local, NULL));
    const d0_status status = measure(self, local, asked, LOCAL);
    const d0_status closed = d0_runtime_close(&local);
    return status ? status : closed;
}

static d0_status report(const run *self, const settings *asked)
{
    printf("%-28s", "epochs");
    for (int i = 0; i < COUNTS; i++)
        printf(" %9d", epoch_counts[i]);
    for (int how = 0; how < WAY_COUNT; how++) {
        printf("\n%-28s", way_names[how]);
        for (int i = 0; i < COUNTS; i++)
            printf(" %9.3f", self->seconds[how][i]);
    }
    putchar('\n');
    TRY(flush_output());
    char title[128];
    (void)snprintf(title, sizeof title, "Training %s on %lld images, locally and on %d ranks",
                   asked->kind->name, (long long)self->images.count,
                   d0_runtime_rank_count(self->runtime));
    FILE *file = fopen(asked->output, "w");
    if (!file)
        return refuse_chart(asked->output);
    bars_draw(file, &(bar_chart){title, "epochs", "seconds", WAY_COUNT, COUNTS, way_names,
                                 epoch_counts, (const double *)self->seconds});
    const bool is_spoilt = ferror(file);
    return fclose(file) != 0 || is_spoilt ? refuse_chart(asked->output) : D0_OK;
}

static d0_status compare(run *self, const settings *asked)
{
    TRY(program_join(&self->runtime, true));
    const bool leads = d0_runtime_rank(self->runtime) == 0;
    TRY(d0_runtime_agree(self->runtime, leads ? prepare(self, asked) : D0_OK));
    TRY(program_show_devices(self->runtime, NULL));
    TRY(d0_runtime_agree(self->runtime, leads ? measure_locally(self, asked) : D0_OK));
    TRY(measure(self, self->runtime, asked, SENT_EACH_EPOCH));
    TRY(measure(self, self->runtime, asked, RESIDENT));
    return leads ? report(self, asked) : D0_OK;
}

int main(int argc, char **argv)
{
    settings asked;
    program_start("overhead");
    const char *mistake = parse_settings(&asked, argc, argv);
    if (asked.wants_help || mistake)
        return explain_usage(asked.wants_help, help, mistake);
    run self = {.runtime = NULL};
    const d0_status status = compare(&self, &asked);
    const bool failed = has_failed(world_agree(self.runtime, status));
    images_free(&self.images);
    return program_close(&self.runtime, failed);
}
