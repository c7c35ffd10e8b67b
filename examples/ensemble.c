/* Trains many small models in one step. They are in pairs.c, and the outer loop in backfitting.c.
 */
#include "../tools/common/interrupt.h"
#include "backfitting.h"
#include "program.h"
#include "trainer.h"

#include <dim0/io.h>
#include <stdio.h>

enum { MOST_PAIRS = 1000, LARGEST_COUNT = 1000000000 };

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
    bool wants_help, has_seed;
    int64_t pairs, rounds, steps;
    uint64_t seed;
    run_files files;
} settings;

/* Returns what is wrong with the command line, or NULL. */
static const char *parse_settings(settings *result, int argc, char **argv)
{
    static const struct option options[] = {{"pairs", required_argument, NULL, 'P'},
                                            {"rounds", required_argument, NULL, 'R'},
                                            {"steps", required_argument, NULL, 'S'},
                                            {"seed", required_argument, NULL, 'E'},
                                            FILE_OPTIONS_AND_HELP};
    *result = (settings){.pairs = USUAL_PAIRS, .rounds = 10, .steps = 20};
    for (int option = 0; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        const char *mistake = parse_file_option(&result->files, option, optarg);
        if (mistake)
            return mistake;
        if (option == 'P' && !parse_count(&result->pairs, optarg, 1, MOST_PAIRS))
            return "--pairs takes an integer from 1 to 1000";
        if (option == 'R' && !parse_count(&result->rounds, optarg, 0, LARGEST_COUNT))
            return "--rounds takes an integer from 0 to 10^9";
        if (option == 'S' && !parse_count(&result->steps, optarg, 1, LARGEST_COUNT))
            return "--steps takes an integer from 1 to 10^9";
        if (option == 'E' && !parse_seed(&result->seed, optarg))
            return "--seed takes an integer from 0 to 2^64 - 1";
        result->has_seed |= option == 'E';
        result->wants_help |= option == 'h';
    }
    return optind < argc ? "it takes options only" : check_file_options(&result->files);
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
    d0_status status = d0_file_open(&file, asked->files.checkpoint);
    if (!status)
        status =
            d0_file_read_rows(file, "optimizer.model.seed", 0, 1, &self->seed, sizeof self->seed);
    d0_file_close(&file);
    if (!status && asked->has_seed && asked->seed != self->seed)
        return d0_error_set(D0_ERR_ARGUMENT, "%s was saved with --seed %llu",
                            asked->files.checkpoint, (unsigned long long)self->seed);
    return status;
}

static d0_status look_at_checkpoint(run *self, const settings *asked)
{
    const d0_status status = check_writable(asked->files.checkpoint);
    if (status)
        return status;
    self->is_resumed = decide_to_resume(&asked->files, may_exist(asked->files.checkpoint));
    return self->is_resumed ? read_seed(self, asked) : D0_OK;
}

static d0_status resume(run *self, const settings *asked)
{
    const d0_status status = d0_ensemble_load(asked->files.checkpoint, self->fit.ensemble);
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
    remark("resuming %s at round %lld", asked->files.checkpoint, (long long)self->round);
    return D0_OK;
}

static d0_status set_up(run *self, const settings *asked)
{
    self->seed = asked->seed;
    d0_status status = asked->files.checkpoint ? look_at_checkpoint(self, asked) : D0_OK;
    status = program_open(&self->runtime, status);
    if (!status)
        status = backfitting_create(&self->fit, self->runtime, asked->pairs, self->seed);
    if (!status && self->is_resumed)
        return resume(self, asked);
    return !status && asked->files.init
               ? d0_ensemble_load_weights(asked->files.init, self->fit.ensemble)
               : status;
}

/* ---- Rounds ---- */

/* A signal waits for the save, and at any other time ends the program. */
static d0_status save(run *self, const settings *asked)
{
    if (!asked->files.checkpoint)
        return D0_OK;
    interrupt_defer(asked->files.checkpoint);
    const d0_status status = d0_ensemble_save(asked->files.checkpoint, self->fit.ensemble);
    interrupt_note_outcome(status);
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
    status = flush_output();
    return status ? status : save(self, asked);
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

static int run_and_clean_up(const settings *asked)
{
    run self = {.runtime = NULL};
    const bool failed = has_failed(set_up(&self, asked)) || has_failed(train(&self, asked));
    backfitting_destroy(&self.fit);
    return program_close(&self.runtime, failed);
}

int main(int argc, char **argv)
{
    settings asked;
    program_start("ensemble");
    const char *mistake = parse_settings(&asked, argc, argv);
    if (asked.wants_help || mistake)
        return explain_usage(asked.wants_help, help, mistake);
    return run_and_clean_up(&asked);
}
