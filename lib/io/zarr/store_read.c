/* A store as a container: its arrays, its attributes, and their rows. */
#include "document.h"
#include "folder.h"
#include "group.h"
#include "metadata.h"
#include "reader.h"
#include "row_cache.h"

#include <pthread.h>
#include <stdlib.h>

/* The arrays take turns, so that memory and descriptors do not grow with their number. */
typedef struct store {
    int folder;
    struct timespec opened;
    pthread_mutex_t turn;
    crew workers;
    row_cache cache;
} store;

typedef struct stored_array {
    store *owner;
    char *prefix, *metadata_path;
    watch watch;
    chunk_set chunks;
} stored_array;

/* ---- Arrays ---- */

static d0_status read_array(const member *self, int64_t first_row, int64_t rows, void *data)
{
    const stored_array *array = self->state;
    store *owner = array->owner;
    pthread_mutex_lock(&owner->turn);
    d0_status status = d0io_zarr_read_cached(&owner->cache, &owner->workers, &array->chunks,
                                             (row_range){first_row, rows}, data);
    pthread_mutex_unlock(&owner->turn);
    /* Afterwards, for the rows may have been another array's. That also explains a failure best. */
    TRY(d0io_zarr_check_unchanged(&array->watch, self->name));
    return status;
}

static void release_array(void *state)
{
    stored_array *array = state;
    free(array->prefix);
    free(array->metadata_path);
    free(array);
}

/* Stops the listing at the first entry that tells. */
static d0_status note_separator(void *separator, int folder, const char *entry, bool is_folder)
{
    (void)folder;
    const char *after = entry + strspn(entry, "0123456789");
    const bool is_nested = *after == '\0';
    const bool is_flat = after > entry && *after == '.' && !is_folder;
    if (is_nested)
        *(char *)separator = '/';
    return is_nested || is_flat ? D0_ERR_CANCELLED : D0_OK;
}

/* Old stores with nested keys do not say so, and would read as nothing but fill values. */
static d0_status find_separator(stored_array *array)
{
    layout *form = &array->chunks.layout;
    form->separator = '.';
    if (form->shape.rank == 1)
        return D0_OK;
    d0_status status =
        d0io_zarr_each_entry(array->chunks.folder, array->prefix[0] ? array->prefix : ".",
                             note_separator, &form->separator, array->chunks.name);
    return status == D0_ERR_CANCELLED ? D0_OK : status;
}

static d0_status read_layout(stored_array *array, d0_format format)
{
    const char *name = array->chunks.name;
    json_t *metadata = NULL;
    TRY(d0io_zarr_read_document(&metadata, &array->watch.metadata, array->chunks.folder,
                                array->metadata_path, name));
    if (!metadata)
        return FAIL(D0_ERR_IO, "%s: its metadata is gone: the store was replaced or deleted", name);
    d0_status status = d0io_zarr_parse_array(&array->chunks.layout, metadata, format, name);
    json_decref(metadata);
    return status || array->chunks.layout.separator ? status : find_separator(array);
}

static d0_status open_array(member *opened, container *file, int64_t index, const char *key)
{
    (void)index;
    store *owner = file->state;
    stored_array *array = calloc(1, sizeof *array);
    if (!array)
        return FAIL_MEMORY(opened->name);
    opened->state = array;
    opened->release = release_array;
    array->owner = owner;
    array->prefix = d0a_format("%s%s", key, key[0] ? "/" : "");
    if (array->prefix)
        array->metadata_path =
            d0a_format("%s%s", array->prefix, file->format == D0_FORMAT_ZARR2 ? V2_ARRAY : V3_NODE);
    if (!array->metadata_path)
        return FAIL_MEMORY(opened->name);
    array->watch = (watch){
        .folder = owner->folder, .opened = owner->opened, .metadata_path = array->metadata_path};
    array->chunks = (chunk_set){.folder = owner->folder,
                                .prefix = array->prefix,
                                .name = opened->name,
                                .watch = &array->watch};
    TRY(read_layout(array, file->format));

    const layout *form = &array->chunks.layout;
    opened->element = form->element;
    opened->shape = form->scalar ? D0_SCALAR : form->shape;
    opened->grain = d0io_zarr_grain(form, d0io_pool_width(file->pool));
    opened->read = read_array;
    d0io_zarr_describe(opened->layout, sizeof opened->layout, form);
    return D0_OK;
}

static void release_store(void *state)
{
    store *closed = state;
    d0io_zarr_cache_free(&closed->cache);
    d0io_zarr_crew_free(&closed->workers);
    pthread_mutex_destroy(&closed->turn);
    free(closed);
}

/* ---- The root ---- */

static d0_status add_attributes(container *file, json_t *attributes)
{
    for (void *at = json_object_iter(attributes); at; at = json_object_iter_next(attributes, at)) {
        char *text = d0io_zarr_attribute_text(json_object_iter_value(at));
        d0_status status = text ? d0io_add_metadata(file, json_object_iter_key(at), text)
                                : FAIL_MEMORY(file->path);
        free(text);
        TRY(status);
    }
    return D0_OK;
}

static d0_status read_v3_root(bool *is_group, container *file, const json_t *root)
{
    file->format = D0_FORMAT_ZARR3;
    if (json_integer_value(json_object_get(root, "zarr_format")) != 3)
        return FAIL(D0_ERR_FORMAT, "%s: its \"zarr_format\" is not 3", file->path);
    *is_group = text_is(json_object_get(root, "node_type"), "group");
    return add_attributes(file, json_object_get(root, "attributes"));
}

static d0_status read_v2_root(bool *is_group, container *file, int folder)
{
    file->format = D0_FORMAT_ZARR2;
    *is_group = !d0io_zarr_exists(folder, V2_ARRAY);
    json_t *attributes = NULL;
    TRY(d0io_zarr_read_document(&attributes, NULL, folder, V2_ATTRIBUTES, file->path));
    d0_status status = add_attributes(file, attributes);
    json_decref(attributes);
    return status;
}

/* Version 3 once let a group go without metadata. Only its name tells it from a folder of stores.
 */
static d0_status open_bare_root(container *file, int folder)
{
    int64_t arrays = 0;
    file->format = D0_FORMAT_ZARR3;
    if (ends_with(file->path, ".zarr") || ends_with(file->path, ".zarr/"))
        TRY(d0io_zarr_add_arrays(&arrays, file, folder));
    if (arrays == 0)
        return FAIL(D0_ERR_FORMAT,
                    "%s: it is a directory, but not a Zarr store: it has no " V3_NODE ", " V2_ARRAY
                    " or " V2_GROUP,
                    file->path);
    return D0_OK;
}

d0_status d0io_zarr_open(container *file, int folder)
{
    store *opened = calloc(1, sizeof *opened);
    if (!opened)
        return FAIL_MEMORY(file->path);
    opened->folder = folder;
    opened->opened = d0io_zarr_dividing_time();
    opened->workers.pool = file->pool;
    pthread_mutex_init(&opened->turn, NULL);
    file->state = opened;
    file->release = release_store;
    file->open_member = open_array;

    json_t *root = NULL;
    bool is_group = false;
    TRY(d0io_zarr_read_document(&root, NULL, folder, V3_NODE, file->path));
    if (!root && !d0io_zarr_exists(folder, V2_ARRAY) && !d0io_zarr_exists(folder, V2_GROUP))
        return open_bare_root(file, folder);
    d0_status status =
        root ? read_v3_root(&is_group, file, root) : read_v2_root(&is_group, file, folder);
    json_decref(root);
    TRY(status);
    int64_t arrays = 0;
    return is_group ? d0io_zarr_add_arrays(&arrays, file, folder) : d0io_add_member(file, "");
}
