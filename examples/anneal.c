/* Fits w to b = a * w by simulated annealing. The steps themselves are in annealer.c. */
#include "../tools/common/console.h"
#include "../tools/common/interrupt.h"
#include "../tools/common/operand.h"
#include "../tools/common/recovery.h"
#include "../tools/common/world.h"
#include "annealer.h"
#include "arguments.h"
#include "checkpoint.h"
#include "program.h"
#include "progress.h"
#include "snapshot.h"

#include <dim0/dim0.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double update_seconds = 0.1;
static const double checkpoint_seconds = 2;

static const char help[] =
    "Usage: anneal [--shape N,J,K | A.npy B.npy] [--iterations N] [--seed N] [-o FILE]\n"
    "              [--checkpoint FILE] [--resume] [--mpi]\n"
    "Minimises E(w) = sum |a * w - b| by simulated annealing; w goes with the last axis.\n"
    "Without files, it plants a random w in random data and recovers it.\n"
    "\n"
    "  --shape N,J,K   the shape of the random data (200,10,100)\n"
    "  A.npy B.npy     a and b, of one shape, in any format; FILE:KEY picks a member\n"
    "  --iterations N  steps, each of which moves one entry of w; resumed ones count (25000)\n"
    "  --seed N        keys the random data and the moves (0)\n"
    "  -o FILE         writes w: .npz, .zarr or .safetensors by the extension, else .npy\n"
    "  --checkpoint FILE  saves there every few seconds, at the end, and on Ctrl-C or SIGUSR1\n"
    "  --resume        goes on from that file, if it exists, to the same result\n"
    "  --mpi           spans the ranks that mpirun or srun starts\n"
    "\n"
    "It ends with the line 'energy: VALUE', which is the same for any DIM0_DEVICES.\n"
    "If a device is lost, it goes on with the others, to the same result.\n";

/* ---- The command line ---- */

typedef struct settings {
    bool wants_help;
    d0_shape shape;
    char **paths; /* of a and b, or NULL */
    char *output, *checkpoint;
    bool resumes, uses_mpi;
    int64_t iterations;
    uint64_t seed;
} settings;

static bool parse_shape(d0_shape *shape, const char *text)
{
    shape->rank = 3;
    for (int axis = 0; axis < shape->rank; axis++) {
        uint64_t extent = 0;
        if (!take_number(&extent, &text, 1, INT64_MAX) ||
            *text++ != (axis < shape->rank - 1 ? ',' : '\0'))
            return false;
        shape->dims[axis] = (int64_t)extent;
    }
    return true;
}

/* Returns what is wrong with the command line, or NULL. */
static const char *parse_settings(settings *result, int argc, char **argv)
{
    static const struct option options[] = {
        {"shape", required_argument, NULL, 'S'}, {"iterations", required_argument, NULL, 'I'},
        {"seed", required_argument, NULL, 'R'},  {"checkpoint", required_argument, NULL, 'C'},
        {"resume", no_argument, NULL, 'U'},      {"mpi", no_argument, NULL, 'W'},
        {"help", no_argument, NULL, 'h'},        {NULL, 0, NULL, 0}};
    *result = (settings){.shape = D0_SHAPE(200, 10, 100), .iterations = 25000};
    bool shape_given = false;
    for (int option = 0; (option = getopt_long(argc, argv, "ho:", options, NULL)) != -1;) {
        if (option == '?')
            return "wrong usage"; /* getopt has given the details */
        if (option == 'S' && !parse_shape(&result->shape, optarg))
            return "--shape takes three positive integers, such as 2000,1000,100";
        if (option == 'I' && !parse_count(&result->iterations, optarg, 0, INT64_MAX / 2))
            return "--iterations takes an integer, 0 or more";
        if (option == 'R' && !parse_seed(&result->seed, optarg))
            return "--seed takes an integer from 0 to 2^64 - 1";
        if (option == 'o')
            result->output = optarg;
        if (option == 'C')
            result->checkpoint = optarg;
        result->resumes |= option == 'U';
        result->uses_mpi |= option == 'W';
        result->wants_help |= option == 'h';
        shape_given |= option == 'S';
    }
    if (result->resumes && !result->checkpoint)
        return "--resume needs --checkpoint FILE";
    if (result->checkpoint && result->output && strcmp(result->checkpoint, result->output) == 0)
        return "--checkpoint and -o need different files";
    if (optind == argc)
        return NULL;
    result->paths = argv + optind;
    if (argc - optind != 2)
        return "give two files, A.npy and B.npy, or none";
    return shape_given ? "give --shape or files, not both" : NULL;
}

/* ---- The run. Arrays last until the runtime closes. ---- */

typedef struct input {
    d0_file *file;
    const char *key;
} input;

typedef struct run {
    input a_input, b_input;
    d0_writer *writer;
    const char *output_key;
    d0_runtime *runtime;
    d0_array *a, *b, *planted;
    annealer *annealer;
    progress shown;
    checkpoint saved; /* without a path if there is none */
    double saved_at;
    int working_devices;
    snapshot safe; /* the last whole step, to go on from if a device is lost */
    double energy; /* at the end */
    d0_array *weights;
} run;

static d0_status open_input(input *result, char *word)
{
    operand named = input_operand(word);
    result->key = named.key;
    return d0_file_open(&result->file, named.path);
}

/* One step over files that must be streamed may be long. It ends only for a checkpoint's sake. */
static d0_status stop_if_interrupted(void *context, int64_t rows)
{
    (void)context;
    (void)rows;
    return interrupt_check();
}

static d0_status load(d0_array **array, d0_runtime *runtime, input from, const settings *asked)
{
    d0_load_options options = D0_INIT(d0_load_options);
    options.progress = asked->checkpoint ? NULL : stop_if_interrupted;
    return d0_file_load(array, runtime, from.file, from.key, D0_SPLIT, &options);
}

static d0_status set_up(run *self, const settings *asked)
{
    d0_status status = program_join(&self->runtime, asked->uses_mpi);
    if (!status && asked->paths)
        status = open_input(&self->a_input, asked->paths[0]);
    if (!status && asked->paths)
        status = open_input(&self->b_input, asked->paths[1]);
    if (!status && asked->output)
        status = output_open(&self->writer, &self->output_key, asked->output, NULL);
    return program_open(&self->runtime, status);
}

/* A lost device takes its share of the data with it, so each attempt makes all anew. */
static d0_status make_data(run *self, const settings *asked)
{
    annealer_free(&self->annealer);
    d0_array_free(&self->a);
    d0_array_free(&self->b);
    d0_array_free(&self->planted);
    if (!asked->paths)
        return annealer_plant(&self->a, &self->b, &self->planted, self->runtime, asked->shape,
                              asked->seed);
    d0_status status = load(&self->a, self->runtime, self->a_input, asked);
    return status ? status : load(&self->b, self->runtime, self->b_input, asked);
}

static d0_status save(run *self)
{
    d0_status status = checkpoint_save(&self->saved);
    self->saved_at = seconds_now();
    return status;
}

/* Only a survivor could use it. */
static d0_status keep_safe(run *self)
{
    return self->working_devices > 1 ? snapshot_take(&self->safe, self->annealer) : D0_OK;
}

/* The first save shows at once whether the file can be written. */
static d0_status find_start(run *self, const settings *asked)
{
    d0_status status = D0_OK;
    if (self->safe.values) {
        self->saved.state = self->annealer;
        status = snapshot_restore(&self->safe, self->annealer);
    } else if (asked->checkpoint) {
        status = checkpoint_open(&self->saved, asked->checkpoint, self->annealer, asked->seed,
                                 asked->resumes);
        interrupt_defer(asked->checkpoint);
    }
    if (!status)
        status = keep_safe(self);
    return !status && asked->checkpoint ? save(self) : status;
}

/* By any rank's clock. */
static d0_status save_if_due(run *self)
{
    int64_t can_wait = seconds_now() - self->saved_at < checkpoint_seconds;
    const d0_status status = world_least(&can_wait, self->runtime);
    return status || can_wait ? status : save(self);
}

/* The loop's callback: no step is under way. */
static d0_status between_steps(void *context, int64_t done, bool *stop)
{
    run *self = context;
    double energy = 0;
    d0_status status = world_share_interrupt(self->runtime);
    *stop = world_is_interrupted();
    if (!status)
        status = annealer_energy(self->annealer, &energy);
    if (!status)
        progress_update(&self->shown, done, "energy", energy);
    if (!status)
        status = keep_safe(self);
    return !status && self->saved.path ? save_if_due(self) : status;
}

static d0_status run_steps(run *self, int64_t done, int64_t iterations)
{
    d0_loop_options options = D0_INIT(d0_loop_options);
    d0_event *event = NULL;
    self->shown = progress_start(done, iterations);
    options.callback = between_steps;
    options.context = self;
    options.every = progress_steps_a_line(&self->shown);
    options.every_seconds = update_seconds;
    d0_status status =
        d0_loop_run(annealer_loop(self->annealer), iterations - done, &options, &event);
    if (!status)
        status = d0_event_wait(event, D0_FOREVER);
    d0_event_free(&event);
    progress_end();
    return status;
}

static d0_status iterate(run *self, int64_t iterations)
{
    d0_loop *loop = annealer_loop(self->annealer);
    int64_t done = 0;
    d0_status status = d0_loop_tell(&done, loop);
    if (!status && done > iterations)
        return d0_error_set(D0_ERR_ARGUMENT,
                            "the checkpoint is at step %lld, past --iterations %lld, which counts "
                            "resumed steps too",
                            (long long)done, (long long)iterations);
    if (!status && done < iterations)
        status = run_steps(self, done, iterations);
    if (!status && self->saved.path)
        status = save(self);
    if (!status)
        status = d0_loop_tell(&done, loop);
    if (!status && self->saved.path && done < iterations)
        remark("saved step %lld in %s; go on with --resume", (long long)done, self->saved.path);
    return status || !world_is_interrupted() ? status : interrupt_check();
}

static d0_status show_error(d0_array *planted, const double *w, size_t width, double *scratch)
{
    d0_status status = d0_array_read(planted, scratch, width * sizeof *scratch);
    if (status)
        return status;
    double largest = 0;
    for (size_t k = 0; k < width; k++)
        largest = fmax(largest, fabs(w[k] - scratch[k]));
    console_note("largest error in w: %.3g\n", largest);
    return D0_OK;
}

/* The weights stay on the host, so that writing them needs no device. */
static d0_status collect_result(run *self)
{
    int64_t width = annealer_width(self->annealer);
    double *w = calloc(2 * (size_t)width, sizeof *w);
    if (!w)
        return d0_error_set(D0_ERR_MEMORY, "out of memory");
    d0_status status = annealer_energy(self->annealer, &self->energy);
    if (!status)
        status = annealer_weights(self->annealer, w);
    if (!status && self->planted)
        status = show_error(self->planted, w, (size_t)width, w + width);
    if (!status)
        status = d0_array_borrow(&self->weights, self->runtime, D0_F64, D0_SHAPE(width), D0_SHARED,
                                 w, D0_READ, free, w);
    if (status)
        free(w);
    return status;
}

static d0_status attempt(run *self, const settings *asked)
{
    d0_status status = make_data(self, asked);
    if (!status)
        status = annealer_create(&self->annealer, self->a, self->b, asked->seed, NULL);
    if (!status)
        status = program_show_devices(self->runtime, self->a);
    if (!status)
        status = find_start(self, asked);
    if (!status)
        status = iterate(self, asked->iterations);
    return status ? status : collect_result(self);
}

static d0_status attempt_while_devices_last(run *self, const settings *asked)
{
    self->working_devices = count_working_devices(self->runtime);
    d0_status status = attempt(self, asked);
    while (can_try_again(self->runtime, &status, &self->working_devices)) {
        if (self->safe.values)
            remark("going on from step %lld on the remaining devices", (long long)self->safe.steps);
        else
            remark("starting again on the remaining devices");
        status = attempt(self, asked);
    }
    return status;
}

static d0_status anneal(run *self, const settings *asked)
{
    d0_status status = set_up(self, asked);
    if (!status)
        status = attempt_while_devices_last(self, asked);
    if (!status && self->writer)
        status = d0_writer_add(self->writer, self->output_key, self->weights);
    if (!status && self->writer)
        status = d0_writer_commit(&self->writer);
    if (!status)
        printf("energy: %.17g\n", self->energy);
    return status;
}

static int run_and_clean_up(const settings *asked)
{
    run self = {.runtime = NULL};
    d0_status status = anneal(&self, asked);
    status = world_agree(self.runtime, status);
    d0_writer_discard(&self.writer);
    /* Ctrl-C must not hide that its checkpoint could not be saved. */
    const bool is_reported = status != D0_ERR_CANCELLED && has_failed(status);
    world_allow_interrupt(&self.runtime, status);
    const bool failed = is_reported || has_failed(status) || has_failed(flush_output());
    annealer_free(&self.annealer);
    snapshot_free(&self.safe);
    const int exit_status = program_close(&self.runtime, failed);
    d0_file_close(&self.a_input.file);
    d0_file_close(&self.b_input.file);
    return exit_status;
}

int main(int argc, char **argv)
{
    settings asked;
    program_start("anneal");
    const char *mistake = parse_settings(&asked, argc, argv);
    if (asked.wants_help || mistake)
        return explain_usage(asked.wants_help, help, mistake);
    return run_and_clean_up(&asked);
}
