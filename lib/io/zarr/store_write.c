/* A store as an output: one array, or a group of them. All metadata is written after all chunks. */
#include "document.h"
#include "draft.h"
#include "edges.h"
#include "folder.h"
#include "metadata.h"
#include "surroundings.h"
#include "writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_KEY_BYTES = 1024, MAX_KEY_PART_BYTES = 255 };

typedef struct new_store {
    draft draft;
    crew workers;
    json_t *nodes; /* by path, with a slash at the end: true for a group, false for an array */
} new_store;

typedef struct new_array {
    array_writer writer;
    char *name;
    char prefix[MAX_KEY_BYTES + 2], waiting_prefix[24];
} new_array;

/* `name` is NULL for a draft of its own. */
static d0_status start_store(destination *output, const draft_name *name)
{
    new_store *store = calloc(1, sizeof *store);
    if (!store)
        return FAIL_MEMORY(output->path);
    output->state = store;
    store->workers.pool = output->pool;
    TRY(name ? d0io_zarr_draft_attach(&store->draft, output->path, name->chars)
             : d0io_zarr_draft_open(&store->draft, output->path));
    TRY(d0io_zarr_check_surroundings(store->draft.parent, output->options.format, output->path));
    store->nodes = json_object();
    return store->nodes ? D0_OK : FAIL_MEMORY(output->path);
}

static d0_status open_store(destination *output)
{
    return start_store(output, NULL);
}

/* Where locks do not reach across hosts, another rank has taken the first draft for a leftover. */
static d0_status publish_store(draft_name *name, destination *output)
{
    draft *fresh = &((new_store *)output->state)->draft;
    d0io_zarr_draft_close(fresh);
    TRY(d0io_zarr_draft_open(fresh, output->path));
    snprintf(name->chars, sizeof name->chars, "%s", fresh->hidden_entry);
    return D0_OK;
}

/* ---- Keys ---- */

static bool is_reserved(const char *part, size_t length)
{
    static const char *const files[] = {V3_NODE, V2_ARRAY, V2_GROUP, V2_ATTRIBUTES,
                                        V2_CONSOLIDATED};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strlen(files[i]) == length && memcmp(part, files[i], length) == 0)
            return true;
    return strspn(part, ".") == length || strncmp(part, "__", 2) == 0;
}

/* NULL if it has none. */
static const char *fault_of_key(const char *key)
{
    if (strlen(key) > MAX_KEY_BYTES)
        return "it is too long";
    if (strchr(key, '\\'))
        return "zarr-python takes a backslash for a slash";
    for (int depth = 0; depth < MAX_GROUP_DEPTH; depth++) {
        const size_t length = strcspn(key, "/");
        if (length == 0 || length > MAX_KEY_PART_BYTES)
            return "a part of it is empty or too long";
        if (is_reserved(key, length))
            return "a part of it is a name that Zarr reserves";
        if (!key[length])
            return NULL;
        key += length + 1;
    }
    return "its groups nest too deeply";
}

/* Checks, or with `record` records, the array at `prefix` and the groups above it. */
static d0_status place_in_groups(json_t *nodes, const char *prefix, bool record, const char *name)
{
    char path[MAX_KEY_BYTES + 2];
    for (const char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(path, sizeof path, "%.*s", (int)(slash + 1 - prefix), prefix);
        json_t *is_group = json_boolean(slash[1]);
        const json_t *known = json_object_get(nodes, path);
        if (known && known != is_group)
            return FAIL(D0_ERR_ARGUMENT, "%s: '%.*s' cannot be both an array and a group", name,
                        (int)(slash - prefix), prefix);
        if (record && json_object_set_new(nodes, path, is_group) != 0)
            return FAIL_MEMORY(name);
    }
    return D0_OK;
}

/* ---- Arrays ---- */

static void free_array(new_array *array)
{
    if (!array)
        return;
    d0io_zarr_array_writer_free(&array->writer);
    free(array->name);
    free(array);
}

static d0_status set_up_array(new_array *array, destination *output, const written_member *added)
{
    new_store *store = output->state;
    array->name = added->key ? d0a_format("%s:%s", output->path, added->key) : strdup(output->path);
    if (!array->name)
        return FAIL_MEMORY(output->path);
    if (added->key)
        snprintf(array->prefix, sizeof array->prefix, "%s/", added->key);
    snprintf(array->waiting_prefix, sizeof array->waiting_prefix, "%" PRId64 "-",
             output->member_count);
    array->writer = (array_writer){
        .chunks = {.folder = store->draft.store, .prefix = array->prefix, .name = array->name},
        .waiting = {.folder = store->draft.scratch,
                    .prefix = array->waiting_prefix,
                    .name = array->name},
        .workers = &store->workers,
        .in_order = added->in_order,
    };
    TRY(place_in_groups(store->nodes, array->prefix, false, output->path));
    TRY(d0io_zarr_plan_array(&array->writer, added->type, added->shape, &output->options));
    return place_in_groups(store->nodes, array->prefix, true, output->path);
}

static d0_status add_array(destination *output, written_member *added)
{
    const char *fault = added->key ? fault_of_key(added->key) : NULL;
    if (fault)
        return FAIL(D0_ERR_ARGUMENT, "%s: '%.100s' is no key for Zarr: %s", output->path,
                    added->key, fault);
    new_array *array = calloc(1, sizeof *array);
    d0_status status = array ? set_up_array(array, output, added) : FAIL_MEMORY(output->path);
    if (status) {
        free_array(array);
        return status;
    }
    added->state = array;
    added->grain = array->writer.grain;
    return D0_OK;
}

static d0_status begin_store(destination *output)
{
    (void)output;
    return D0_OK;
}

static row_range own_rows(const written_member *of)
{
    return (row_range){of->first_row, of->rows};
}

static d0_status write_array(destination *output, written_member *target, int64_t first_row,
                             int64_t rows, const void *data)
{
    (void)output;
    new_array *array = target->state;
    return d0io_zarr_put_own_rows(&array->writer, own_rows(target), (row_range){first_row, rows},
                                  data);
}

static d0_status read_array(destination *output, written_member *source, int64_t first_row,
                            int64_t rows, void *data)
{
    (void)output;
    new_array *array = source->state;
    return d0io_zarr_get_own_rows(&array->writer, own_rows(source), (row_range){first_row, rows},
                                  data);
}

static d0_status finish_arrays(destination *output)
{
    for (int64_t i = 0; i < output->member_count; i++) {
        new_array *array = output->members[i]->state;
        TRY(d0io_zarr_finish_own_bands(&array->writer, own_rows(output->members[i]),
                                       output->options.sync));
    }
    return D0_OK;
}

/* ---- Metadata ---- */

/* Takes over `object`. */
static d0_status write_document(const destination *output, const char *prefix, const char *file,
                                json_t *object)
{
    const new_store *store = output->state;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", prefix, file);
    d0_status status = d0io_zarr_make_parents(store->draft.store, path, output->path);
    if (status) {
        json_decref(object);
        return status;
    }
    return d0io_zarr_write_document(object, store->draft.store, path, output->options.sync,
                                    output->path);
}

/* Of an array, or of a group if `array` is NULL. The root gets the attributes. */
static d0_status write_node(const destination *output, const char *prefix, const layout *array)
{
    const d0_format format = output->options.format;
    json_t *attributes = prefix[0] || !json_object_size(output->metadata) ? NULL : output->metadata;
    if (format == D0_FORMAT_ZARR2) {
        if (attributes)
            TRY(write_document(output, prefix, V2_ATTRIBUTES, json_incref(attributes)));
        return array
                   ? write_document(output, prefix, V2_ARRAY,
                                    d0io_zarr_array_metadata(array, format, WRITTEN_ZSTD_LEVEL))
                   : write_document(output, prefix, V2_GROUP, json_pack("{si}", "zarr_format", 2));
    }
    json_t *node = array ? d0io_zarr_array_metadata(array, format, WRITTEN_ZSTD_LEVEL)
                         : json_pack("{si ss}", "zarr_format", 3, "node_type", "group");
    if (json_object_set_new(node, "attributes",
                            attributes ? json_incref(attributes) : json_object())) {
        json_decref(node);
        return FAIL_MEMORY(output->path);
    }
    return write_document(output, prefix, V3_NODE, node);
}

static d0_status write_metadata(const destination *output)
{
    json_t *nodes = ((new_store *)output->state)->nodes;
    for (int64_t i = 0; i < output->member_count; i++) {
        const new_array *array = output->members[i]->state;
        TRY(write_node(output, array->prefix, &array->writer.chunks.layout));
    }
    for (void *at = json_object_iter(nodes); at; at = json_object_iter_next(nodes, at))
        if (json_is_true(json_object_iter_value(at)))
            TRY(write_node(output, json_object_iter_key(at), NULL));
    const bool is_group = output->member_count == 0 || output->members[0]->key;
    return is_group ? write_node(output, "", NULL) : D0_OK;
}

static d0_status commit_store(destination *output)
{
    new_store *store = output->state;
    const bool sync = output->options.sync;
    TRY(write_metadata(output));
    if (sync)
        TRY(d0io_zarr_sync_folders(store->draft.store, ".", output->path));
    return d0io_zarr_draft_commit(&store->draft, sync);
}

static void release_store(destination *output)
{
    new_store *store = output->state;
    if (!store)
        return;
    for (int64_t i = 0; i < output->member_count; i++)
        free_array(output->members[i]->state);
    d0io_zarr_crew_free(&store->workers);
    d0io_zarr_draft_close(&store->draft);
    json_decref(store->nodes);
    free(store);
}

const format_writer d0io_zarr_writer = {
    .takes_metadata = true,
    .open = open_store,
    .publish = publish_store,
    .attach = start_store,
    .add = add_array,
    .begin = begin_store,
    .write = write_array,
    .read = read_array,
    .finish = finish_arrays,
    .commit = commit_store,
    .release = release_store,
};
