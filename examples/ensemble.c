/* Trains many small models in one step. They are in pairs.c, and the outer loop in backfitting.c.
 */
#include "../tools/common/console.h"
#include "../tools/common/interrupt.h"
#include "backfitting.h"

#include <dim0/extend.h>
#include <dim0/io.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, MOST_PAIRS = 1000, LARGEST_COUNT = 1000000000 };

static const char help[] =
    "Usage: ensemble [--pairs N] [--rounds N] [--steps N] [--seed N] [--init FILE]\n"
    "                [--checkpoint FILE] [--resume]\n"
    "Backfits pairs of unlike networks to made-up data, all in the same steps of Adam. The two\n"
    "of a pair add up to one response. Each round, their fitted values give them new targets.\n"
    "\n"
    "  --pairs N          each 32-64-64-1 and 16-24-1; pair j has 64 + 8j rows (40)\n"
    "  --rounds N         resumed ones count (10)\n"
    "  --steps N          steps in a round (20)\n"
    "  --seed N           keys the data and the initial weights (0, or the resumed one)\n"
    "  --init FILE        starts from these weights, in safetensors, unless it resumes\n"
    "  --checkpoint FILE  saves there after each round, or at once if there are none\n"
    "  --resume           goes on from that file, if it exists, to the same result\n"
    "\n"
    "It prints 'round: 0, loss: 23.1, residual: 56.8' for each round: the sum of the models'\n"
    "losses in its last step, and the sum of the pairs' mean squared residuals after it.\n";

/* ---- The command line ---- */

typedef struct settings {
    bool wants_help, resumes, has_seed;
    int64_t pairs, rounds, steps;
    uint64_t seed;
    const char *init, *checkpoint;
} settings;

static bool parse_number(uint64_t *number, const char *text)
{
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && errno == 0;
}

static bool parse_count(int64_t *count, const char *text, uint64_t lowest, uint64_t highest)
{
    uint64_t number = 0;
    if (!parse_number(&number, text) || number < lowest || number > highest)
        return false;
    *count = (int64_t)number;
    return true;
}

/* Returns what is wrong with the command line, or NULL. */
static const char *parse_settings(settings *result, int argc, char **argv)
{
    static const struct option options[] = {{"pairs", required_argument, NULL, 'P'},
                                            {"rounds", required_argument, NULL, 'R'},
                                            {"steps", required_argument, NULL, 'S'},
                                            {"seed", required_argument, NULL, 'E'},
                                            {"init", required_argument, NULL, 'I'},
                                            {"checkpoint", required_argument, NULL, 'C'},
                                            {"resume", no_argument, NULL, 'U'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    *result = (settings){.pairs = USUAL_PAIRS, .rounds = 10, .steps = 20};
    for (int option = 0; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == '?')
            return "wrong usage"; /* getopt has given the details */
        if (option == 'P' && !parse_count(&result->pairs, optarg, 1, MOST_PAIRS))
            return "--pairs takes an integer from 1 to 1000";
        if (option == 'R' && !parse_count(&result->rounds, optarg, 0, LARGEST_COUNT))
            return "--rounds takes an integer from 0 to 10^9";
        if (option == 'S' && !parse_count(&result->steps, optarg, 1, LARGEST_COUNT))
            return "--steps takes an integer from 1 to 10^9";
        if (option == 'E' && !parse_number(&result->seed, optarg))
            return "--seed takes an integer from 0 to 2^64 - 1";
        if (option == 'I')
            result->init = optarg;
        if (option == 'C')
            result->checkpoint = optarg;
        result->has_seed |= option == 'E';
        result->resumes |= option == 'U';
        result->wants_help |= option == 'h';
    }
    if (optind < argc)
        return "it takes options only";
    return result->resumes && !result->checkpoint ? "--resume needs --checkpoint FILE" : NULL;
}

/* ---- Setting up ---- */

typedef struct run {
    bool is_resumed;
    uint64_t seed;
    int64_t round;
    d0_runtime *runtime;
    backfitting fit;
} run;

/* The data are not in the checkpoint, but follow from its seed. */
static d0_status read_seed(run *self, const settings *asked)
{
    d0_file *file = NULL;
    d0_status status = d0_file_open(&file, asked->checkpoint);
    if (!status)
        status =
            d0_file_read_rows(file, "optimizer.model.seed", 0, 1, &self->seed, sizeof self->seed);
    d0_file_close(&file);
    if (!status && asked->has_seed && asked->seed != self->seed)
        return d0_error_set(D0_ERR_ARGUMENT, "%s was saved with --seed %llu", asked->checkpoint,
                            (unsigned long long)self->seed);
    return status;
}

/* Finds out early whether it can be written, and leaves it as it is. */
static d0_status look_at_checkpoint(run *self, const settings *asked)
{
    d0_save_options options = D0_INIT(d0_save_options);
    options.format = D0_FORMAT_SAFETENSORS;
    d0_writer *writer = NULL;
    const d0_status status = d0_writer_open(&writer, asked->checkpoint, &options);
    d0_writer_discard(&writer);
    if (status)
        return status;
    const bool exists = access(asked->checkpoint, F_OK) == 0 || errno != ENOENT;
    if (asked->resumes && !exists)
        fprintf(stderr, "ensemble: there is no %s yet; starting afresh\n", asked->checkpoint);
    if (!asked->resumes && exists)
        fprintf(stderr, "ensemble: without --resume, the first save replaces %s\n",
                asked->checkpoint);
    self->is_resumed = asked->resumes && exists;
    return self->is_resumed ? read_seed(self, asked) : D0_OK;
}

static d0_status resume(run *self, const settings *asked)
{
    const d0_status status = d0_ensemble_load(asked->checkpoint, self->fit.ensemble);
    if (status)
        return status;
    const int64_t steps = d0_ensemble_steps(self->fit.ensemble);
    self->round = steps / asked->steps;
    if (steps % asked->steps != 0)
        return d0_error_set(D0_ERR_ARGUMENT,
                            "the checkpoint is at step %lld, where no round of --steps %lld ends",
                            (long long)steps, (long long)asked->steps);
    if (self->round > asked->rounds)
        return d0_error_set(D0_ERR_ARGUMENT,
                            "the checkpoint is past --rounds %lld, which counts resumed work too",
                            (long long)asked->rounds);
    fprintf(stderr, "ensemble: resuming %s at round %lld\n", asked->checkpoint,
            (long long)self->round);
    return D0_OK;
}

static d0_status set_up(run *self, const settings *asked)
{
    d0_options options = D0_INIT(d0_options);
    options.log = console_warning;
    options.log_context = "ensemble";
    self->seed = asked->seed;
    d0_status status = asked->checkpoint ? look_at_checkpoint(self, asked) : D0_OK;
    if (!status)
        status = d0_runtime_open(&self->runtime, &options);
    if (!status && d0_runtime_fallback(self->runtime))
        fprintf(stderr, "ensemble: %s\n", d0_runtime_fallback(self->runtime));
    if (!status)
        status = backfitting_create(&self->fit, self->runtime, asked->pairs, self->seed);
    if (!status && self->is_resumed)
        return resume(self, asked);
    return !status && asked->init ? d0_ensemble_load_weights(asked->init, self->fit.ensemble)
                                  : status;
}

/* ---- Rounds ---- */

/* A signal waits for the save, and at any other time ends the program. */
static d0_status save(run *self, const settings *asked)
{
    if (!asked->checkpoint)
        return D0_OK;
    interrupt_defer(asked->checkpoint);
    const d0_status status = d0_ensemble_save(asked->checkpoint, self->fit.ensemble);
    interrupt_allow();
    return status;
}

static d0_status play_round(run *self, const settings *asked)
{
    double loss = 0, residual = 0;
    d0_status status = D0_OK;
    for (int64_t step = 0; !status && step < asked->steps; step++)
        status = d0_ensemble_step(self->fit.ensemble);
    if (!status)
        status = d0_ensemble_loss(&loss, self->fit.ensemble, D0_ALL_SUBMODELS);
    if (!status)
        status = backfitting_retarget(&residual, &self->fit);
    if (status)
        return status;
    printf("round: %lld, loss: %.6g, residual: %.6g\n", (long long)self->round, loss, residual);
    if (fflush(stdout) != 0)
        return d0_error_set(D0_ERR_IO, "cannot write to standard output: %s", strerror(errno));
    return save(self, asked);
}

static d0_status train(run *self, const settings *asked)
{
    double residual = 0;
    if (asked->rounds == 0)
        return save(self, asked);
    d0_status status = backfitting_retarget(&residual, &self->fit);
    for (; !status && self->round < asked->rounds; self->round++)
        status = play_round(self, asked);
    return status;
}

static bool has_failed(d0_status status)
{
    if (status)
        console_error("ensemble", status);
    return status != D0_OK;
}

static int run_and_clean_up(const settings *asked)
{
    run self = {.runtime = NULL};
    const bool failed = has_failed(set_up(&self, asked)) || has_failed(train(&self, asked));
    backfitting_destroy(&self.fit);
    const d0_status closed = self.runtime ? d0_runtime_close(&self.runtime) : D0_OK;
    return failed || has_failed(closed) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    interrupt_watch();

    settings asked;
    const char *mistake = parse_settings(&asked, argc, argv);
    if (asked.wants_help) {
        if (fputs(help, stdout) != EOF && fflush(stdout) == 0)
            return EXIT_SUCCESS;
        fprintf(stderr, "ensemble: cannot write to standard output: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }
    if (mistake) {
        fprintf(stderr, "ensemble: %s\nTry 'ensemble --help'.\n", mistake);
        return EXIT_USAGE;
    }
    return run_and_clean_up(&asked);
}
