/* Members as arrays: a mapping that the array borrows, or a backing that reads windows. */
#include "file.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* ---- Mapped ---- */

typedef struct mapping {
    void *start;
    size_t bytes;
} mapping;

static void unmap(void *context)
{
    mapping *mapped = context;
    munmap(mapped->start, mapped->bytes);
    free(mapped);
}

/* Pages of a mapping count as the process's memory, so what must be streamed is read instead. */
static d0_status fits_devices(bool *fits, d0_runtime *runtime, int64_t bytes,
                              d0_placement placement)
{
    double total_weight = 0, most_per_weight = -1;
    *fits = true;
    for (int device = 0; device < d0_runtime_device_count(runtime); device++) {
        d0_device_info info = D0_INIT(d0_device_info);
        TRY(d0_runtime_describe(&info, runtime, device));
        if (info.lost || info.weight <= 0)
            continue;
        double room = (double)info.memory - (double)info.memory_used;
        if (most_per_weight < 0 || room / info.weight < most_per_weight)
            most_per_weight = room > 0 ? room / info.weight : 0;
        total_weight += info.weight;
        if (placement == D0_SHARED && room < (double)bytes)
            *fits = false;
    }
    *fits = *fits && (double)bytes <= most_per_weight * total_weight;
    return D0_OK;
}

/* Leaves *array NULL if the member is not to be mapped, or its file system cannot. */
static d0_status load_mapped(d0_array **array, d0_runtime *runtime, shared_member *from,
                             d0_placement placement)
{
    const member *base = &from->base;
    int64_t bytes = row_count(base->shape) * from->row_bytes, offset = 0;
    if (bytes == 0 || !base->locate || !d0io_element_is_native(base->element))
        return D0_OK;
    bool fits = false;
    const int sharers = placement == D0_SPLIT ? d0_runtime_rank_count(runtime) : 1;
    TRY(fits_devices(&fits, runtime, bytes / sharers, placement));
    if (!fits)
        return D0_OK;
    int fd = -1;
    pthread_mutex_lock(&from->lock);
    d0_status status = base->locate(base, &fd, &offset);
    pthread_mutex_unlock(&from->lock);
    if (status || fd < 0)
        return status;

    mapping *mapped = malloc(sizeof *mapped);
    if (!mapped)
        return FAIL_MEMORY(base->name);
    int64_t lead = offset % sysconf(_SC_PAGESIZE);
    mapped->bytes = (size_t)(lead + bytes);
    mapped->start = mmap(NULL, mapped->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                         fd, offset - lead);
    if (mapped->start == MAP_FAILED) {
        free(mapped);
        return D0_OK;
    }
    status = d0_array_borrow(array, runtime, base->element.type, base->shape, placement,
                             (char *)mapped->start + lead, D0_READ_WRITE, unmap, mapped);
    if (status)
        unmap(mapped);
    return status;
}

/* ---- Read by windows ---- */

typedef struct window_reader {
    d0_file *file;
    shared_member *from;
    d0_load_options options;
} window_reader;

static d0_status read_window(void *context, int64_t first_row, int64_t rows, void *data)
{
    const window_reader *reader = context;
    TRY(d0io_member_read(reader->from, first_row, rows, data));
    const d0_load_options *options = &reader->options;
    return options->progress ? options->progress(options->progress_context, rows) : D0_OK;
}

static void free_reader(void *context)
{
    window_reader *reader = context;
    d0_file_close(&reader->file);
    free(reader);
}

static d0_status load_backed(d0_array **array, d0_runtime *runtime, d0_file *file,
                             shared_member *from, d0_placement placement, d0_load_options options)
{
    const member *base = &from->base;
    window_reader *reader = malloc(sizeof *reader);
    if (!reader)
        return FAIL_MEMORY(base->name);
    *reader = (window_reader){d0io_file_retain(file), from, options};
    d0_backing backing = D0_INIT(d0_backing);
    backing.source = read_window;
    backing.release = free_reader;
    backing.context = reader;
    backing.grain = base->grain;
    backing.flags = options.stream ? D0_STREAM_ONLY : 0;
    d0_status status =
        d0_array_from_backing(array, runtime, base->element.type, base->shape, placement, &backing);
    if (status)
        free_reader(reader);
    return status;
}

/* ---- Either ---- */

/* Each rank may see another file at the same path. */
static d0_status check_ranks_agree(d0_runtime *runtime, const member *own)
{
    struct sight {
        int64_t type, rank, dims[D0_MAX_RANK];
    } seen = {own->element.type, own->shape.rank, {0}}, pair[2];
    int other = 0;
    memcpy(seen.dims, own->shape.dims, (size_t)seen.rank * sizeof *seen.dims);
    TRY(d0a_compare_ranks(&other, pair, runtime, &seen, sizeof seen));
    if (other == 0)
        return D0_OK;
    return FAIL(D0_ERR_SHAPE, "%s: it is %s %s on rank 0, but %s %s on rank %d", own->name,
                d0_type_name((d0_type)pair[0].type),
                d0a_shape_text(d0_shape_of((int)pair[0].rank, pair[0].dims)).chars,
                d0_type_name((d0_type)pair[1].type),
                d0a_shape_text(d0_shape_of((int)pair[1].rank, pair[1].dims)).chars, other);
}

/* A thread that records cannot wait for the other ranks. */
static d0_runtime *ranks_to_ask(d0_runtime *runtime)
{
    return d0_runtime_rank_count(runtime) > 1 && !d0_loop_is_recording(runtime) ? runtime : NULL;
}

static d0_status load_member(d0_array **array, d0_runtime *runtime, d0_file *file,
                             shared_member *from, d0_placement placement, d0_load_options options)
{
    if (!options.stream)
        TRY(load_mapped(array, runtime, from, placement));
    return *array ? D0_OK : load_backed(array, runtime, file, from, placement, options);
}

d0_status d0_file_load(d0_array **array, d0_runtime *runtime, d0_file *file, const char *key,
                       d0_placement placement, const d0_load_options *options)
{
    REQUIRE(array);
    *array = NULL;
    REQUIRE(runtime);
    REQUIRE(file);
    d0_load_options chosen;
    shared_member *from = NULL;
    d0_runtime *ranks = ranks_to_ask(runtime);
    d0_status status = read_sized(&chosen, sizeof chosen, options, "d0_load_options");
    TRY(d0_runtime_agree(ranks, status ? status : d0io_file_member(&from, file, key)));
    if (ranks)
        TRY(check_ranks_agree(ranks, &from->base));
    status = d0_runtime_agree(ranks, load_member(array, runtime, file, from, placement, chosen));
    if (status)
        d0_array_free(array);
    return status;
}

d0_status d0_load(d0_array **array, d0_runtime *runtime, const char *path, d0_placement placement)
{
    REQUIRE(array);
    *array = NULL;
    d0_file *file = NULL;
    d0_status status = d0_file_open(&file, path);
    /* Ranks that have the file agree within d0_file_load. */
    status = status ? d0_runtime_agree(ranks_to_ask(runtime), status)
                    : d0_file_load(array, runtime, file, NULL, placement, NULL);
    d0_file_close(&file);
    return status;
}
