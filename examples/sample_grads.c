/* Writes the gradient of each row's loss to a file. The work itself is in sampler.c. */
#include "../tools/common/console.h"
#include "../tools/common/interrupt.h"
#include "../tools/common/operand.h"
#include "../tools/common/world.h"
#include "arguments.h"
#include "program.h"
#include "sampler.h"

#include <dim0/dim0.h>
#include <stdatomic.h>
#include <stdio.h>

static const char help[] =
    "Usage: sample_grads [--rows N | X.npy Y.npy] [--init FILE] [--chunk N] [--mpi] -o FILE\n"
    "Writes the gradient of each row's loss, for a linear model under mean squared error.\n"
    "A row of the output is the gradient of `weight`, flat, and then that of `bias`.\n"
    "\n"
    "  --rows N     random rows for Linear(200, 2), which give 402 columns (10000)\n"
    "  X.npy Y.npy  float32 inputs and targets, (rows, I) and (rows, O), for Linear(I, O),\n"
    "               in any format; FILE:KEY picks a member\n"
    "  --init FILE  safetensors with PyTorch's `weight` and `bias`; else they are random\n"
    "  --chunk N    rows in a chunk of Zarr (1000)\n"
    "  --mpi        spans the ranks that mpirun or srun starts\n"
    "  -o FILE      .npz, .safetensors or uncompressed .zarr by the extension, else .npy\n"
    "\n"
    "After a failure or Ctrl-C, FILE has what it had before.\n";

/* ---- The command line ---- */

typedef struct settings {
    bool wants_help, uses_mpi;
    int64_t rows, chunk_rows;
    char **paths; /* of x and y, or NULL */
    char *init, *output;
} settings;

/* Returns what is wrong with the command line, or NULL. */
static const char *parse_settings(settings *result, int argc, char **argv)
{
    static const struct option options[] = {
        {"rows", required_argument, NULL, 'R'},  {"init", required_argument, NULL, 'I'},
        {"chunk", required_argument, NULL, 'C'}, {"mpi", no_argument, NULL, 'W'},
        {"help", no_argument, NULL, 'h'},        {NULL, 0, NULL, 0}};
    *result = (settings){.rows = 10000, .chunk_rows = 1000};
    bool rows_given = false;
    for (int option = 0; (option = getopt_long(argc, argv, "ho:", options, NULL)) != -1;) {
        if (option == '?')
            return "wrong usage"; /* getopt has given the details */
        if (option == 'R' && !parse_count(&result->rows, optarg, 1, INT64_MAX))
            return "--rows takes a positive integer";
        if (option == 'C' && !parse_count(&result->chunk_rows, optarg, 1, INT64_MAX))
            return "--chunk takes a positive integer";
        if (option == 'I')
            result->init = optarg;
        if (option == 'o')
            result->output = optarg;
        result->uses_mpi |= option == 'W';
        result->wants_help |= option == 'h';
        rows_given |= option == 'R';
    }
    if (!result->output)
        return "name the output with -o FILE";
    if (optind == argc)
        return NULL;
    result->paths = argv + optind;
    if (argc - optind != 2)
        return "give two files, X.npy and Y.npy, or none";
    return rows_given ? "give --rows or files, not both" : NULL;
}

/* ---- The run. Arrays last until the runtime closes. ---- */

typedef struct input {
    operand named;
    d0_file *file;
    d0_shape shape;
    d0_array *array;
} input;

typedef struct run {
    input x, y;
    d0_writer *writer;
    const char *output_key;
    d0_runtime *runtime;
    d0_model *model;
    double started;
    _Atomic int64_t rows_written;
} run;

static d0_status open_input(input *self, char *word)
{
    d0_member_info info = D0_INIT(d0_member_info);
    self->named = input_operand(word);
    d0_status status = d0_file_open(&self->file, self->named.path);
    if (!status)
        status = d0_file_describe(&info, self->file, self->named.key);
    if (status)
        return status;
    self->shape = info.shape;
    if (info.type != D0_F32)
        return d0_error_set(D0_ERR_ARGUMENT,
                            "%s holds %s, not float32; convert it with: dim0 map '(float)x' "
                            "x=FILE -o NEW",
                            self->named.path, d0_type_name(info.type));
    if (info.shape.rank != 2)
        return d0_error_set(D0_ERR_SHAPE, "%s has a rank of %d, not the shape (rows, columns)",
                            self->named.path, info.shape.rank);
    if (info.shape.dims[0] == 0 || info.shape.dims[1] == 0)
        return d0_error_set(D0_ERR_SHAPE, "%s is empty", self->named.path);
    return D0_OK;
}

static d0_status open_inputs(run *self, const settings *asked)
{
    self->x.shape = D0_SHAPE(asked->rows, SAMPLER_INPUTS);
    self->y.shape = D0_SHAPE(asked->rows, SAMPLER_OUTPUTS);
    if (!asked->paths)
        return D0_OK;
    d0_status status = open_input(&self->x, asked->paths[0]);
    if (!status)
        status = open_input(&self->y, asked->paths[1]);
    if (!status && self->x.shape.dims[0] != self->y.shape.dims[0])
        return d0_error_set(D0_ERR_SHAPE, "%s has %lld rows, but %s has %lld", self->x.named.path,
                            (long long)self->x.shape.dims[0], self->y.named.path,
                            (long long)self->y.shape.dims[0]);
    return status;
}

/* Each row is read once, so none need stay, and a file may exceed the memory. */
static d0_status load(input *self, d0_runtime *runtime)
{
    d0_load_options options = D0_INIT(d0_load_options);
    options.stream = true;
    return d0_file_load(&self->array, runtime, self->file, self->named.key, D0_SPLIT, &options);
}

static d0_status make_data(run *self, const settings *asked)
{
    if (!asked->paths)
        return sampler_random_data(&self->x.array, &self->y.array, self->runtime, asked->rows);
    const d0_status status = load(&self->x, self->runtime);
    return status ? status : load(&self->y, self->runtime);
}

static d0_status show_progress(void *context, int64_t rows)
{
    run *self = context;
    const double written = (double)(atomic_fetch_add(&self->rows_written, rows) + rows) *
                           d0_runtime_rank_count(self->runtime); /* if all are as far */
    char note[48];
    (void)snprintf(note, sizeof note, "%9.0f rows/s", written / (seconds_now() - self->started));
    bar_show(written / (double)self->x.shape.dims[0], note);
    return interrupt_check();
}

static d0_status set_up(run *self, const settings *asked)
{
    d0_save_options saving = D0_INIT(d0_save_options);
    saving.compression = D0_COMPRESSION_NONE;
    saving.chunk_rows = asked->chunk_rows;
    saving.progress = show_progress;
    saving.progress_context = self;

    d0_status status = program_join(&self->runtime, asked->uses_mpi);
    if (!status)
        status = open_inputs(self, asked);
    if (!status)
        status = output_open(&self->writer, &self->output_key, asked->output, &saving);
    status = program_open(&self->runtime, status);
    if (!status)
        status = sampler_model(&self->model, self->runtime, self->x.shape.dims[1],
                               self->y.shape.dims[1]);
    if (!status && asked->init)
        status = d0_checkpoint_load(asked->init, self->model, NULL, NULL);
    return status ? status : make_data(self, asked);
}

static d0_status write_gradients(run *self, const settings *asked)
{
    d0_status status = set_up(self, asked);
    if (status)
        return status;
    self->started = seconds_now();
    (void)bar_start();
    status =
        sampler_write(self->writer, self->output_key, self->model, self->x.array, self->y.array);
    if (!status)
        status = interrupt_check();
    if (!status)
        status = d0_writer_commit(&self->writer);
    bar_end();
    if (!status)
        console_note("wrote %lld rows of %lld columns\n", (long long)self->x.shape.dims[0],
                     (long long)d0_model_parameter_count(self->model));
    return status;
}

static int run_and_clean_up(const settings *asked)
{
    run self = {.runtime = NULL};
    d0_status status = write_gradients(&self, asked);
    status = world_agree(self.runtime, status);
    d0_writer_discard(&self.writer);
    world_allow_interrupt(&self.runtime, status);
    const bool failed = has_failed(status);
    d0_model_free(&self.model);
    const int exit_status = program_close(&self.runtime, failed);
    d0_file_close(&self.x.file);
    d0_file_close(&self.y.file);
    return exit_status;
}

int main(int argc, char **argv)
{
    settings asked;
    program_start("sample_grads");
    const char *mistake = parse_settings(&asked, argc, argv);
    if (asked.wants_help || mistake)
        return explain_usage(asked.wants_help, help, mistake);
    return run_and_clean_up(&asked);
}
