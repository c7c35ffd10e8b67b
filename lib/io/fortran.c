/* Rows out of values in Fortran order, where a window of rows is one run in every column.
 *
 * Long runs are read where they are. Short ones cost a call and a page each, so once they would add
 * up to more than the whole, everything is transposed once into a scratch file. */
#include "box.h"
#include "dense.h"
#include "descriptor.h"
#include "tiles.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    SHORT_RUN_BYTES = KIB,
    SHORT_RUN_COST = 4 * KIB,
    FREE_SHORT_RUNS = 16 * KIB,
    MAX_GRAIN_BYTES = 16 * MIB,
    /* In elements. A tile for the scratch file is square, so that both sides have long runs. */
    WINDOW_TILE_VOLUME = 128 * KIB,
    WINDOW_TILE_WIDTH = 32,
    SCRATCH_TILE_WIDTH = 768,
};

typedef struct fortran {
    dense_values values; /* once there is a scratch file, its values */
    int scratch;
    int64_t short_runs;
} fortran;

typedef struct tile_job {
    const dense_values *values;
    tiling tiles;
    char *window; /* the target, unless it is `scratch` */
    int scratch;
} tile_job;

static d0_status gather(const dense_values *values, const box *part, char *data)
{
    size_t size = d0_type_size(values->element.type);
    int64_t run = d0io_run_length(part, values->shape, FORTRAN_ORDER);
    for (int64_t done = 0, volume = d0io_volume(part->extent); done < volume; done += run)
        TRY(d0io_dense_read(values, d0io_position(part, values->shape, FORTRAN_ORDER, done), run,
                            data + (size_t)done * size));
    return D0_OK;
}

static d0_status scatter(const tile_job *job, const box *part, const char *data)
{
    const dense_values *values = job->values;
    int64_t size = (int64_t)d0_type_size(values->element.type);
    int64_t run = d0io_run_length(part, values->shape, C_ORDER);
    for (int64_t done = 0, volume = d0io_volume(part->extent); done < volume; done += run)
        TRY(d0io_scratch_write(job->scratch, data + done * size, (size_t)(run * size),
                               d0io_position(part, values->shape, C_ORDER, done) * size,
                               values->bytes->stored.name));
    return D0_OK;
}

/* From just the box, in Fortran order, to `target`: its first element in a C array of `whole`. */
static void transpose(char *target, d0_shape whole, const char *source, d0_shape extent,
                      size_t size)
{
    int reversed[D0_MAX_RANK];
    for (int axis = 0; axis < extent.rank; axis++)
        reversed[axis] = extent.rank - 1 - axis;
    strides in_target = d0io_strides(whole.rank, whole.dims, NULL, size);
    strides in_source = d0io_strides(extent.rank, extent.dims, reversed, size);
    d0io_copy_box(target, &in_target, source, &in_source, &extent, size);
}

static d0_status transpose_tile(void *context, int64_t index, int worker)
{
    (void)worker;
    const tile_job *job = context;
    const dense_values *values = job->values;
    box part = d0io_tile(&job->tiles, index);
    size_t size = d0_type_size(values->element.type);
    size_t bytes = (size_t)d0io_volume(part.extent) * size;
    char *buffer = malloc(job->window ? bytes : 2 * bytes);
    if (!buffer)
        return FAIL_MEMORY(values->bytes->stored.name);

    d0_status status = gather(values, &part, buffer);
    if (!status && job->window) {
        part.start[0] -= job->tiles.region.start[0];
        char *corner = job->window + (size_t)d0io_position(&part, values->shape, C_ORDER, 0) * size;
        transpose(corner, values->shape, buffer, part.extent, size);
    } else if (!status) {
        transpose(buffer + bytes, part.extent, buffer, part.extent, size);
        status = scatter(job, &part, buffer + bytes);
    }
    free(buffer);
    return status;
}

static d0_status transpose_tiles(tile_job *job)
{
    if (!job->values->bytes->compressed)
        return d0io_parallel_for(job->values->pool, job->tiles.count, transpose_tile, job);
    for (int64_t index = 0; index < job->tiles.count; index++)
        TRY(transpose_tile(job, index, 0));
    return D0_OK;
}

static int64_t loaded_bytes(const dense_values *values)
{
    return d0io_volume(values->shape) * (int64_t)d0_type_size(values->element.type);
}

static d0_status transpose_to_scratch(fortran *self)
{
    dense_values *values = &self->values;
    file_range copy = {.size = loaded_bytes(values), .name = values->bytes->stored.name};
    TRY(d0io_scratch_open(&copy.fd, copy.size, copy.name));
    tile_job job = {.values = values,
                    .tiles =
                        d0io_tiling(values->shape, 0, values->shape.dims[0],
                                    SCRATCH_TILE_WIDTH * SCRATCH_TILE_WIDTH, SCRATCH_TILE_WIDTH),
                    .scratch = copy.fd};
    source *transposed = NULL;
    d0_status status = transpose_tiles(&job);
    if (!status)
        status = d0io_plain_source(&transposed, copy);
    if (status) {
        close(copy.fd);
        return status;
    }
    d0io_source_free(&values->bytes);
    *values = (dense_values){.bytes = transposed,
                             .element = {values->element.type, AS_LOADED, HOST_IS_BIG_ENDIAN},
                             .shape = values->shape,
                             .pool = values->pool};
    self->scratch = copy.fd;
    return D0_OK;
}

static int64_t count_short_runs(const dense_values *values, const tiling *tiles)
{
    box first = d0io_tile(tiles, 0);
    int64_t run = d0io_run_length(&first, values->shape, FORTRAN_ORDER);
    bool is_short = run * (int64_t)d0io_stored_size(values->element) < SHORT_RUN_BYTES;
    return is_short ? d0io_volume(tiles->region.extent) / run : 0;
}

static d0_status read_rows(const member *opened, int64_t first_row, int64_t rows, void *data)
{
    fortran *self = opened->state;
    const dense_values *values = &self->values;
    if (self->scratch < 0) {
        tile_job job = {.values = values,
                        .tiles = d0io_tiling(values->shape, first_row, rows, WINDOW_TILE_VOLUME,
                                             WINDOW_TILE_WIDTH),
                        .window = data};
        self->short_runs += count_short_runs(values, &job.tiles);
        if (self->short_runs <= FREE_SHORT_RUNS + loaded_bytes(values) / SHORT_RUN_COST)
            return transpose_tiles(&job);
        TRY(transpose_to_scratch(self));
    }
    int64_t per_row = row_elements(values->shape);
    return d0io_dense_read(values, first_row * per_row, rows * per_row, data);
}

static void release(void *state)
{
    fortran *self = state;
    d0io_source_free(&self->values.bytes);
    if (self->scratch >= 0)
        close(self->scratch);
    free(self);
}

d0_status d0io_fortran_open(member *opened, dense_values values)
{
    fortran *self = malloc(sizeof *self);
    if (!self) {
        d0io_source_free(&values.bytes);
        return FAIL_MEMORY(opened->name);
    }
    *self = (fortran){.values = values, .scratch = -1};
    opened->state = self;
    opened->read = read_rows;
    opened->release = release;
    if (row_elements(values.shape) <= MAX_GRAIN_BYTES / SHORT_RUN_BYTES)
        opened->grain = SHORT_RUN_BYTES / (int64_t)d0io_stored_size(values.element);
    return D0_OK;
}
