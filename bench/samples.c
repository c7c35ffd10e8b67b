/* sample-grads: per-sample gradients of a linear model, written to a Zarr store under TMPDIR. */
#include "../examples/sampler.h"
#include "workloads.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 1000000, CHUNK_ROWS = 1000, WEIGHTS = SAMPLER_OUTPUTS * SAMPLER_INPUTS };

/* For the clean-up at the exit, which a failure takes too. */
static char folder[PATH_MAX];

typedef struct sampling {
    char store[sizeof folder + sizeof "/gradients.zarr"];
    d0_model *model;
    d0_array *x, *y;
} sampling;

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_tree(const char *path)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0)
        fprintf(stderr, "bench: cannot remove %s: %s\n", path, strerror(errno));
}

static void remove_folder(void)
{
    remove_tree(folder);
}

static void make_folder(void)
{
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    if (snprintf(folder, sizeof folder, "%s/dim0-bench-XXXXXX", parent) >= (int)sizeof folder)
        bench_fail("TMPDIR is too long");
    if (!mkdtemp(folder))
        bench_fail("cannot make a folder in %s: %s", parent, strerror(errno));
    (void)atexit(remove_folder);
}

static void write_store(sampling *self)
{
    d0_writer *writer;
    d0_save_options options = D0_INIT(d0_save_options);
    options.compression = D0_COMPRESSION_NONE;
    options.chunk_rows = CHUNK_ROWS;
    require(d0_writer_open(&writer, self->store, &options));
    require(sampler_write(writer, NULL, self->model, self->x, self->y));
    require(d0_writer_commit(&writer));
}

/* As the peers do, within their time. */
static void write_and_delete(void *context)
{
    sampling *self = context;
    write_store(self);
    remove_tree(self->store);
}

static void check_row(sampling *self, d0_file *file, const float *parameters, int64_t row)
{
    float x[SAMPLER_INPUTS], y[SAMPLER_OUTPUTS], found[WEIGHTS + SAMPLER_OUTPUTS];
    require(d0_array_read_rows(self->x, row, 1, x, sizeof x));
    require(d0_array_read_rows(self->y, row, 1, y, sizeof y));
    require(d0_file_read_rows(file, NULL, row, 1, found, sizeof found));
    for (int o = 0; o < SAMPLER_OUTPUTS; o++) {
        double error = (double)parameters[WEIGHTS + o] - y[o];
        for (int i = 0; i < SAMPLER_INPUTS; i++)
            error += (double)parameters[o * SAMPLER_INPUTS + i] * x[i];
        const double slope = 2 * error / SAMPLER_OUTPUTS;
        for (int i = 0; i < SAMPLER_INPUTS; i++)
            require_within(found[o * SAMPLER_INPUTS + i], slope * x[i], 1e-5);
        require_within(found[WEIGHTS + o], slope, 1e-5);
    }
}

/* A row of each chunk, from the last row back. */
static void check(sampling *self, int64_t rows)
{
    float parameters[WEIGHTS + SAMPLER_OUTPUTS];
    d0_file *file;
    require(d0_model_read(self->model, "weight", parameters, WEIGHTS * sizeof(float)));
    require(
        d0_model_read(self->model, "bias", parameters + WEIGHTS, SAMPLER_OUTPUTS * sizeof(float)));
    require(d0_file_open(&file, self->store));
    for (int64_t row = rows - 1; row >= 0; row -= CHUNK_ROWS - 1)
        check_row(self, file, parameters, row);
    d0_file_close(&file);
}

double measure_sample_grads(d0_runtime *runtime, const bench_options *options)
{
    const int64_t rows = options->rows ? options->rows : ROWS;
    sampling work;
    make_folder();
    (void)snprintf(work.store, sizeof work.store, "%s/gradients.zarr", folder);
    require(sampler_model(&work.model, runtime, SAMPLER_INPUTS, SAMPLER_OUTPUTS));
    require(sampler_random_data(&work.x, &work.y, runtime, rows));

    write_store(&work);
    check(&work, rows);
    remove_tree(work.store);
    const double rate = bench_rate(write_and_delete, &work, (double)rows, options->seconds);

    d0_model_free(&work.model);
    return rate;
}
