/* d0_file: the members and metadata of any format, behind checked arguments and locks. */
#include "file.h"

#include "formats.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* Keys in the order of their arrival, each with something that is freed with it. */
typedef struct entry {
    char *key;
    void *value;
} entry;

typedef struct table {
    entry *entries;
    int64_t count, room;
    json_t *indices; /* by key */
} table;

struct d0_file {
    container base;
    atomic_int references;
    input bytes;
    pthread_mutex_t opening;
    table members; /* a shared_member once it is open */
    table metadata;
    char path[];
};

const char *d0_format_name(d0_format format)
{
    static const char *const names[] = {
        [D0_FORMAT_NPY] = "npy",
        [D0_FORMAT_NPZ] = "npz",
        [D0_FORMAT_ZARR2] = "zarr2",
        [D0_FORMAT_ZARR3] = "zarr3",
        [D0_FORMAT_SAFETENSORS] = "safetensors",
        [D0_FORMAT_IDX] = "idx",
        [D0_FORMAT_CIFAR10] = "cifar10",
    };
    return format > D0_NO_FORMAT && (size_t)format < COUNT_OF(names) ? names[format] : "no format";
}

/* ---- Tables ---- */

/* -1 if the key is not there. */
static int64_t table_find(const table *list, const char *key)
{
    const json_t *index = json_object_get(list->indices, key);
    return index ? json_integer_value(index) : -1;
}

static const char *table_key(const table *list, int64_t index)
{
    return index >= 0 && index < list->count ? list->entries[index].key : NULL;
}

/* `what` is a plural. */
static d0_status table_add(table *list, const char *key, const char *what, const char *path)
{
    if (table_find(list, key) >= 0)
        return FAIL(D0_ERR_FORMAT, "%s: two %s have the duplicate name \"%s\"", path, what, key);
    if (list->count == MAX_MEMBERS)
        return FAIL(D0_ERR_FORMAT, "%s: it has more %s than the limit of %d", path, what,
                    MAX_MEMBERS);
    if (list->count == list->room) {
        int64_t room = 2 * list->room + 4;
        entry *entries = realloc(list->entries, (size_t)room * sizeof *entries);
        if (!entries)
            return FAIL_MEMORY(path);
        list->entries = entries;
        list->room = room;
    }
    if (!list->indices)
        list->indices = json_object();
    char *copy = strdup(key);
    if (!copy || json_object_set_new_nocheck(list->indices, key, json_integer(list->count)) != 0) {
        free(copy);
        return FAIL_MEMORY(path);
    }
    list->entries[list->count++] = (entry){copy, NULL};
    return D0_OK;
}

static void table_destroy(table *list, void (*free_value)(void *))
{
    for (int64_t i = 0; i < list->count; i++) {
        free_value(list->entries[i].value);
        free(list->entries[i].key);
    }
    free(list->entries);
    json_decref(list->indices);
}

d0_status d0io_add_member(container *file, const char *key)
{
    return table_add(&((d0_file *)file)->members, key, "members", file->path);
}

d0_status d0io_add_metadata(container *file, const char *key, const char *value)
{
    table *metadata = &((d0_file *)file)->metadata;
    TRY(table_add(metadata, key, "metadata entries", file->path));
    entry *added = &metadata->entries[metadata->count - 1];
    added->value = strdup(value);
    return added->value ? D0_OK : FAIL_MEMORY(file->path);
}

/* ---- Members ---- */

static void free_member(void *value)
{
    shared_member *freed = value;
    if (!freed)
        return;
    if (freed->base.release)
        freed->base.release(freed->base.state);
    pthread_mutex_destroy(&freed->lock);
    free((char *)freed->base.name);
    free(freed);
}

static d0_status open_member(d0_file *file, entry *listed)
{
    shared_member *opened = calloc(1, sizeof *opened);
    if (!opened)
        return FAIL_MEMORY(file->path);
    pthread_mutex_init(&opened->lock, NULL);
    member *base = &opened->base;
    base->name = d0io_member_name(file->path, listed->key);
    d0_status status = base->name ? D0_OK : FAIL_MEMORY(file->path);
    if (!status)
        status =
            file->base.open_member(base, &file->base, listed - file->members.entries, listed->key);
    int64_t bytes = 0;
    if (!status)
        status =
            d0io_shape_bytes(&bytes, base->shape, d0_type_size(base->element.type), base->name);
    if (status) {
        free_member(opened);
        return status;
    }
    opened->row_bytes = row_elements(base->shape) * (int64_t)d0_type_size(base->element.type);
    listed->value = opened;
    return D0_OK;
}

static void explain_missing_key(const d0_file *file, const char *key)
{
    enum { MAX_LISTED = 8, MAX_KEY_BYTES = 60 };
    const table *members = &file->members;
    char list[MAX_LISTED * (MAX_KEY_BYTES + 4) + 1] = "";
    for (int64_t i = 0; i < smaller(members->count, MAX_LISTED); i++)
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s\"%.*s\"", i ? ", " : "",
                 MAX_KEY_BYTES, members->entries[i].key);
    const char *more = members->count > MAX_LISTED ? ", ..." : "";
    if (key)
        d0_error_set(D0_ERR_ARGUMENT, "%s: it has no member \"%s\", but %s%s", file->path, key,
                     strcmp(list, "\"\"") == 0 ? "one array without a name" : list, more);
    else
        d0_error_set(D0_ERR_ARGUMENT, "%s: it has %" PRId64 " members; name one of %s%s",
                     file->path, members->count, list, more);
}

d0_status d0io_file_member(shared_member **found, d0_file *file, const char *key)
{
    if (file->members.count == 0)
        return FAIL(D0_ERR_FORMAT, "%s: it holds no array", file->path);
    int64_t only = file->members.count == 1 ? 0 : -1;
    int64_t index = key ? table_find(&file->members, key) : only;
    if (index < 0) {
        explain_missing_key(file, key);
        return D0_ERR_ARGUMENT;
    }
    entry *listed = &file->members.entries[index];
    pthread_mutex_lock(&file->opening);
    d0_status status = listed->value ? D0_OK : open_member(file, listed);
    *found = listed->value;
    pthread_mutex_unlock(&file->opening);
    return status;
}

d0_status d0io_member_read(shared_member *from, int64_t first_row, int64_t rows, void *data)
{
    if (rows == 0 || from->row_bytes == 0)
        return D0_OK;
    pthread_mutex_lock(&from->lock);
    d0_status status = from->base.read(&from->base, first_row, rows, data);
    pthread_mutex_unlock(&from->lock);
    return status;
}

d0_status d0_file_describe(d0_member_info *info, d0_file *file, const char *key)
{
    REQUIRE(info);
    REQUIRE(file);
    shared_member *found = NULL;
    TRY(d0io_file_member(&found, file, key));

    const member *base = &found->base;
    d0_member_info ours = {.type = base->element.type, .shape = base->shape};
    snprintf(ours.stored_type, sizeof ours.stored_type, "%s", d0io_stored_name(base->element));
    snprintf(ours.layout, sizeof ours.layout, "%s", base->layout);
    return write_sized(info, &ours, sizeof ours, "d0_member_info");
}

d0_status d0_file_read_rows(d0_file *file, const char *key, int64_t first_row, int64_t rows,
                            void *data, size_t bytes)
{
    REQUIRE(file);
    shared_member *found = NULL;
    TRY(d0io_file_member(&found, file, key));
    const char *name = found->base.name;
    int64_t available = row_count(found->base.shape);
    if (first_row < 0 || rows < 0 || rows > available - first_row)
        return FAIL(D0_ERR_SHAPE,
                    "%s: %" PRId64 " rows from row %" PRId64 " are not among its %" PRId64, name,
                    rows, first_row, available);
    if (bytes != (uint64_t)(rows * found->row_bytes))
        return FAIL(D0_ERR_SHAPE, "%s: %" PRId64 " rows take %" PRId64 " bytes, not %zu", name,
                    rows, rows * found->row_bytes, bytes);
    if (bytes)
        REQUIRE(data);
    return d0io_member_read(found, first_row, rows, data);
}

/* ---- Files ---- */

static d0_status open_container(d0_file *file)
{
    TRY(d0io_input_open(&file->bytes, file->path));
    file->base.path = file->path;
    file->base.pool = d0io_pool_create();
    if (!file->base.pool)
        return FAIL_MEMORY(file->path);
    return d0io_recognise_and_open(&file->base, &file->bytes);
}

d0_status d0_file_open(d0_file **file, const char *path)
{
    REQUIRE(file);
    *file = NULL;
    REQUIRE(path);
    d0_file *opened = calloc(1, sizeof *opened + strlen(path) + 1);
    if (!opened)
        return FAIL_MEMORY(path);
    memcpy(opened->path, path, strlen(path) + 1);
    atomic_init(&opened->references, 1);
    pthread_mutex_init(&opened->opening, NULL);
    d0_status status = open_container(opened);
    if (status)
        d0_file_close(&opened);
    *file = opened;
    return status;
}

d0_file *d0io_file_retain(d0_file *file)
{
    file->references++;
    return file;
}

void d0_file_close(d0_file **file)
{
    if (!file || !*file)
        return;
    d0_file *closed = *file;
    *file = NULL;
    if (--closed->references > 0)
        return;
    table_destroy(&closed->members, free_member);
    table_destroy(&closed->metadata, free);
    if (closed->base.release)
        closed->base.release(closed->base.state);
    d0io_pool_free(&closed->base.pool);
    d0io_input_close(&closed->bytes);
    pthread_mutex_destroy(&closed->opening);
    free(closed);
}

d0_format d0_file_format(const d0_file *file)
{
    return file ? file->base.format : D0_NO_FORMAT;
}

int64_t d0_file_member_count(const d0_file *file)
{
    return file ? file->members.count : 0;
}

const char *d0_file_member_key(const d0_file *file, int64_t index)
{
    return file ? table_key(&file->members, index) : NULL;
}

int64_t d0_file_metadata_count(const d0_file *file)
{
    return file ? file->metadata.count : 0;
}

const char *d0_file_metadata_key(const d0_file *file, int64_t index)
{
    return file ? table_key(&file->metadata, index) : NULL;
}

const char *d0_file_metadata(const d0_file *file, const char *key)
{
    int64_t index = file && key ? table_find(&file->metadata, key) : -1;
    return index >= 0 ? file->metadata.entries[index].value : NULL;
}
