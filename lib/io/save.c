/* d0_writer: checks arguments, and passes rows between the core and a format_writer. */
#include "joint.h"
#include "zarr/surroundings.h"

#include <dim0/ragged.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct member_link {
    written_member base;
    d0_writer *writer;
    d0_array *array; /* the writer's own handle */
    bool is_created;
    uint64_t scalar; /* a created member of rank 0, on a rank that does not write it */
} member_link;

/* The arrays of d0_writer_create keep it in memory after it is closed, as their work may go on. */
struct d0_writer {
    atomic_int references;
    pthread_mutex_t lock; /* never held while waiting for the core */
    const format_writer *format;
    destination output;
    joint ranks;
    int64_t member_room;
    json_t *keys; /* as a set */
    bool begun, closed;
    d0_status failure; /* the format's first, after which its output is not to be trusted */
    char *failure_message;
    char path[];
};

/* ---- Calls into the format ---- */

static d0_status note_failure(d0_writer *writer, d0_status status)
{
    if (status) {
        writer->failure = status;
        writer->failure_message = strdup(d0_error_message());
    }
    return status;
}

/* Called with the lock. */
static d0_status make_ready(d0_writer *writer)
{
    if (writer->closed)
        return FAIL(D0_ERR_CANCELLED, "%s: its writer has been committed or discarded",
                    writer->path);
    if (writer->failure)
        return FAIL(writer->failure, "%s",
                    writer->failure_message ? writer->failure_message : "out of memory");
    if (writer->begun)
        return D0_OK;
    writer->begun = true;
    return writer->ranks.is_idle ? D0_OK
                                 : note_failure(writer, writer->format->begin(&writer->output));
}

static bool has_bytes(const member_link *link, int64_t rows)
{
    return rows > 0 && row_elements(link->base.shape) > 0;
}

/* Of the members that every rank holds whole, only a created scalar passes through these. */
static bool is_left_to_rank_0(const member_link *link)
{
    return link->writer->output.is_guest && link->base.shape.rank == 0;
}

static d0_status write_window(void *context, int64_t first_row, int64_t rows, const void *data)
{
    member_link *link = context;
    d0_writer *writer = link->writer;
    destination *output = &writer->output;
    pthread_mutex_lock(&writer->lock);
    d0_status status = make_ready(writer);
    if (is_left_to_rank_0(link))
        memcpy(&link->scalar, data, d0_type_size(link->base.type));
    else if (!status && has_bytes(link, rows))
        status =
            note_failure(writer, writer->format->write(output, &link->base, first_row, rows, data));
    if (!status && output->options.progress)
        status = output->options.progress(output->options.progress_context, rows);
    pthread_mutex_unlock(&writer->lock);
    return status;
}

static d0_status read_window(void *context, int64_t first_row, int64_t rows, void *data)
{
    member_link *link = context;
    d0_writer *writer = link->writer;
    pthread_mutex_lock(&writer->lock);
    d0_status status = make_ready(writer);
    if (is_left_to_rank_0(link))
        memcpy(data, &link->scalar, d0_type_size(link->base.type));
    else if (!status && has_bytes(link, rows))
        status = note_failure(
            writer, writer->format->read(&writer->output, &link->base, first_row, rows, data));
    pthread_mutex_unlock(&writer->lock);
    return status;
}

/* ---- Opening and closing ---- */

static member_link *link_at(const d0_writer *writer, int64_t index)
{
    return (member_link *)writer->output.members[index];
}

static void free_link(member_link *link)
{
    free((char *)link->base.key);
    free(link);
}

static void release_writer(d0_writer *writer)
{
    if (--writer->references > 0)
        return;
    for (int64_t i = 0; i < writer->output.member_count; i++)
        free_link(link_at(writer, i));
    free(writer->output.members);
    json_decref(writer->output.metadata);
    json_decref(writer->keys);
    free(writer->failure_message);
    d0io_joint_destroy(&writer->ranks);
    pthread_mutex_destroy(&writer->lock);
    free(writer);
}

void d0_writer_discard(d0_writer **writer)
{
    if (!writer || !*writer)
        return;
    d0_writer *closed = *writer;
    *writer = NULL;
    pthread_mutex_lock(&closed->lock);
    closed->closed = true;
    if (!closed->ranks.is_idle)
        closed->format->release(&closed->output);
    d0io_pool_free(&closed->output.pool);
    pthread_mutex_unlock(&closed->lock);
    for (int64_t i = 0; i < closed->output.member_count; i++)
        d0_array_free(&link_at(closed, i)->array);
    release_writer(closed);
}

static d0_format format_of_path(const char *path)
{
    if (ends_with(path, ".npz"))
        return D0_FORMAT_NPZ;
    if (ends_with(path, ".safetensors"))
        return D0_FORMAT_SAFETENSORS;
    if (ends_with(path, ".npy"))
        return D0_FORMAT_NPY;
    const d0_format by_place = d0io_zarr_format_at(path);
    if (by_place != D0_NO_FORMAT)
        return by_place;
    return ends_with(path, ".zarr") || ends_with(path, ".zarr/") ? D0_FORMAT_ZARR3 : D0_FORMAT_NPY;
}

static d0_status settle_options(const format_writer **format, d0_save_options *options,
                                const char *path)
{
    static const format_writer *const writers[] = {
        [D0_FORMAT_NPY] = &d0io_npy_writer,
        [D0_FORMAT_NPZ] = &d0io_npz_writer,
        [D0_FORMAT_ZARR2] = &d0io_zarr_writer,
        [D0_FORMAT_ZARR3] = &d0io_zarr_writer,
        [D0_FORMAT_SAFETENSORS] = &d0io_safetensors_writer,
    };
    if (options->format == D0_NO_FORMAT)
        options->format = format_of_path(path);
    if ((unsigned)options->format > D0_FORMAT_SAFETENSORS)
        return FAIL(D0_ERR_ARGUMENT,
                    "%s: dim0 writes npy, npz, zarr2, zarr3 and safetensors, not %s", path,
                    d0_format_name(options->format));
    if ((unsigned)options->compression > D0_COMPRESSION_ZSTD)
        return FAIL(D0_ERR_ARGUMENT, "%s: %d is no compression", path, (int)options->compression);
    if (options->chunk_rows < 0)
        return FAIL(D0_ERR_ARGUMENT, "%s: chunk_rows is %" PRId64, path, options->chunk_rows);
    *format = writers[options->format];
    return D0_OK;
}

d0_status d0_writer_open(d0_writer **writer, const char *path, const d0_save_options *options)
{
    REQUIRE(writer);
    *writer = NULL;
    REQUIRE(path);
    d0_save_options chosen;
    const format_writer *format = NULL;
    TRY(read_sized(&chosen, sizeof chosen, options, "d0_save_options"));
    TRY(settle_options(&format, &chosen, path));

    d0_writer *opened = calloc(1, sizeof *opened + strlen(path) + 1);
    if (!opened)
        return FAIL_MEMORY(path);
    memcpy(opened->path, path, strlen(path) + 1);
    atomic_init(&opened->references, 1);
    pthread_mutex_init(&opened->lock, NULL);
    opened->format = format;
    opened->keys = json_object();
    destination *output = &opened->output;
    *output = (destination){.path = opened->path,
                            .options = chosen,
                            .pool = d0io_pool_create(),
                            .metadata = json_object()};
    if (!opened->keys || !output->pool || !output->metadata) {
        d0io_pool_free(&output->pool);
        release_writer(opened);
        return FAIL_MEMORY(path);
    }
    d0_status status = format->open(output);
    if (status)
        d0_writer_discard(&opened);
    *writer = opened;
    return status;
}

/* ---- Members and metadata ---- */

static d0_status check_not_begun(const d0_writer *writer)
{
    if (writer->begun)
        return FAIL(D0_ERR_STATE,
                    "%s: rows have been written already; give all members and metadata first",
                    writer->path);
    return D0_OK;
}

static d0_status check_utf8(const d0_writer *writer, const char *text, const char *what)
{
    json_t *string = json_string(text);
    json_decref(string);
    return string ? D0_OK : FAIL(D0_ERR_ARGUMENT, "%s: %s is not UTF-8", writer->path, what);
}

d0_status d0_writer_set_metadata(d0_writer *writer, const char *key, const char *value)
{
    REQUIRE(writer);
    REQUIRE(key);
    REQUIRE(value);
    if (!writer->format->takes_metadata)
        return FAIL(D0_ERR_ARGUMENT, "%s: the format %s has no metadata; safetensors and Zarr have",
                    writer->path, d0_format_name(writer->output.options.format));
    TRY(check_utf8(writer, key, "a metadata key"));
    TRY(check_utf8(writer, value, "a metadata value"));
    pthread_mutex_lock(&writer->lock);
    d0_status status = check_not_begun(writer);
    if (!status && json_object_set_new(writer->output.metadata, key, json_string(value)) != 0)
        status = FAIL_MEMORY(writer->path);
    pthread_mutex_unlock(&writer->lock);
    return status;
}

static d0_status check_key(const d0_writer *writer, const char *key)
{
    const destination *output = &writer->output;
    if (output->member_count > 0 && (!key || !output->members[0]->key))
        return FAIL(D0_ERR_ARGUMENT, "%s: a member without a key must be the only one",
                    writer->path);
    if (output->member_count == MAX_MEMBERS)
        return FAIL(D0_ERR_ARGUMENT, "%s: the limit is %d members", writer->path, MAX_MEMBERS);
    if (key && json_object_get(writer->keys, key))
        return FAIL(D0_ERR_ARGUMENT, "%s: it has a member \"%s\" already", writer->path, key);
    return key ? check_utf8(writer, key, "a member's key") : D0_OK;
}

/* Called with the lock. */
static d0_status enlist(d0_writer *writer, written_member *added)
{
    destination *output = &writer->output;
    TRY(check_not_begun(writer));
    TRY(check_key(writer, added->key));
    if (output->member_count == writer->member_room) {
        int64_t room = 2 * writer->member_room + 4;
        written_member **members =
            realloc(output->members, (size_t)room * sizeof(written_member *));
        if (!members)
            return FAIL_MEMORY(writer->path);
        output->members = members;
        writer->member_room = room;
    }
    if (added->key && json_object_set_new(writer->keys, added->key, json_true()) != 0)
        return FAIL_MEMORY(writer->path);
    d0_status status = writer->ranks.is_idle ? D0_OK : writer->format->add(output, added);
    if (!status)
        output->members[output->member_count++] = added;
    else if (added->key)
        json_object_del(writer->keys, added->key);
    return status;
}

/* The key "" is how reading names the member of a format without names. */
static d0_status add_link(member_link **made, d0_writer *writer, const char *key,
                          written_member description)
{
    member_link *link = calloc(1, sizeof *link);
    if (!link)
        return FAIL_MEMORY(writer->path);
    *link = (member_link){.base = description, .writer = writer};
    bool named = key && *key;
    link->base.key = named ? strdup(key) : NULL;
    pthread_mutex_lock(&writer->lock);
    d0_status status =
        named && !link->base.key ? FAIL_MEMORY(writer->path) : enlist(writer, &link->base);
    pthread_mutex_unlock(&writer->lock);
    if (status)
        free_link(link);
    else
        *made = link;
    return status;
}

/* Until the first member is added, nothing but the caller's thread uses the writer. */
static d0_status admit(d0_writer *writer, d0_runtime *runtime, bool is_split)
{
    return d0io_joint_admit(&writer->ranks, writer->format, &writer->output, runtime, is_split);
}

/* Rank 0 alone writes what every rank holds. */
static d0_status find_own_rows(member_link *link)
{
    d0_writer *writer = link->writer;
    if (writer->output.is_guest && d0_array_placement(link->array) == D0_SHARED)
        return D0_OK;
    pthread_mutex_lock(&writer->lock);
    const d0_status status =
        d0_array_local_rows(&link->base.first_row, &link->base.rows, link->array);
    pthread_mutex_unlock(&writer->lock);
    return status;
}

d0_status d0_writer_add(d0_writer *writer, const char *key, d0_array *array)
{
    REQUIRE(writer);
    REQUIRE(array);
    if (d0_array_is_ragged(array))
        return FAIL(D0_ERR_ARGUMENT,
                    "%s: files hold no ragged arrays; write d0_ragged_values and the offsets as "
                    "two members, or the result of d0_ragged_to_padded",
                    writer->path);
    const bool is_split = d0_array_placement(array) == D0_SPLIT;
    TRY(admit(writer, d0_array_runtime(array), is_split));
    written_member description = {.type = d0_array_type(array),
                                  .shape = d0_array_shape(array),
                                  .in_order = !is_split || !writer->ranks.runtime};
    d0_array *view = NULL;
    member_link *link = NULL;
    TRY(d0_array_reshape(&view, array, description.shape));
    d0_status status = add_link(&link, writer, key, description);
    if (status) {
        d0_array_free(&view);
        return status;
    }
    link->array = view;
    return find_own_rows(link);
}

static d0_status check_array(const d0_writer *writer, d0_type type, d0_shape shape)
{
    int64_t bytes = 0;
    if (d0_type_size(type) == 0)
        return FAIL(D0_ERR_ARGUMENT, "%s: %d is no element type", writer->path, (int)type);
    if (shape.rank < 0 || shape.rank > D0_MAX_RANK)
        return FAIL(D0_ERR_SHAPE, "%s: a rank lies between 0 and %d", writer->path, D0_MAX_RANK);
    return d0io_shape_bytes(&bytes, shape, d0_type_size(type), writer->path) ? D0_ERR_SHAPE : D0_OK;
}

static void release_backing(void *context)
{
    release_writer(((member_link *)context)->writer);
}

static d0_status make_backed_array(member_link *link, d0_runtime *runtime)
{
    d0_backing backing = D0_INIT(d0_backing);
    backing.source = read_window;
    backing.sink = write_window;
    backing.release = release_backing;
    backing.context = link;
    backing.grain = link->base.grain;
    backing.flags = D0_STREAM_ONLY | D0_STARTS_EMPTY;
    link->writer->references++;
    d0_status status = d0_array_from_backing(&link->array, runtime, link->base.type,
                                             link->base.shape, D0_SPLIT, &backing);
    if (status)
        link->writer->references--;
    return status;
}

d0_status d0_writer_create(d0_array **array, d0_writer *writer, const char *key,
                           d0_runtime *runtime, d0_type type, d0_shape shape)
{
    REQUIRE(array);
    *array = NULL;
    REQUIRE(writer);
    REQUIRE(runtime);
    member_link *link = NULL;
    TRY(check_array(writer, type, shape));
    TRY(admit(writer, runtime, shape.rank > 0));
    TRY(add_link(&link, writer, key, (written_member){.type = type, .shape = shape}));
    link->is_created = true;
    d0_status status = make_backed_array(link, runtime);
    if (!status)
        status = find_own_rows(link);
    if (!status)
        status = d0_array_reshape(array, link->array, shape);
    /* The format has counted on the member, which nobody can fill now. */
    pthread_mutex_lock(&writer->lock);
    if (!writer->failure)
        note_failure(writer, status);
    pthread_mutex_unlock(&writer->lock);
    return status;
}

/* ---- Committing ---- */

static d0_status write_member(member_link *link)
{
    if (link->is_created)
        return d0_array_flush(link->array);
    if (link->base.rows == 0 && link->writer->ranks.runtime)
        return d0_array_wait(link->array, D0_FOREVER);
    d0_event *written = NULL;
    TRY(d0_array_to_sink(&written, link->array, write_window, link));
    d0_status status = d0_event_wait(written, D0_FOREVER);
    d0_event_free(&written);
    return status;
}

/* `stage` may be NULL. */
static d0_status take_stage(d0_writer *writer, d0_status (*stage)(destination *output))
{
    pthread_mutex_lock(&writer->lock);
    d0_status status = make_ready(writer);
    if (!status && stage && !writer->ranks.is_idle)
        status = stage(&writer->output);
    writer->closed |= stage == writer->format->commit;
    pthread_mutex_unlock(&writer->lock);
    return status;
}

static d0_status write_all(d0_writer *writer)
{
    d0_runtime *ranks = writer->ranks.runtime;
    d0_status status = take_stage(writer, NULL);
    for (int64_t i = 0; !status && i < writer->output.member_count; i++)
        status = write_member(link_at(writer, i));
    TRY(d0io_joint_check_written(&writer->ranks, &writer->output, status));
    TRY(d0_runtime_agree(ranks, take_stage(writer, writer->format->finish)));
    return d0_runtime_agree(
        ranks, writer->output.is_guest ? D0_OK : take_stage(writer, writer->format->commit));
}

d0_status d0_writer_commit(d0_writer **writer)
{
    REQUIRE(writer);
    REQUIRE(*writer);
    d0_status status = write_all(*writer);
    d0_writer_discard(writer);
    return status;
}

d0_status d0_save(const char *path, d0_array *array, const d0_save_options *options)
{
    REQUIRE(array);
    d0_writer *writer = NULL;
    d0_runtime *ranks = d0_array_runtime(array);
    d0_status status = d0_runtime_agree(ranks, d0_writer_open(&writer, path, options));
    if (!status)
        status = d0_runtime_agree(ranks, d0_writer_add(writer, NULL, array));
    if (!status)
        return d0_writer_commit(&writer);
    d0_writer_discard(&writer);
    return status;
}
