#include "group.h"

#include "document.h"
#include "folder.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct search {
    const container *file;
    char **keys;
    size_t count, capacity;
    int64_t groups;
} search;

typedef struct open_group {
    search *found;
    const struct open_group *parent;
    const char *key;
    int depth;
    struct stat identity;
} open_group;

typedef enum node_kind { NO_NODE, ARRAY_NODE, GROUP_NODE } node_kind;

static bool has_file(char path[PATH_MAX], int folder, const char *entry, const char *file)
{
    snprintf(path, PATH_MAX, "%s/%s", entry, file);
    return d0io_zarr_exists(folder, path);
}

/* Metadata that cannot be read counts as an array's, so that its use is refused with the cause. */
static node_kind kind_of(int folder, const char *entry, const container *file)
{
    char path[PATH_MAX];
    if (file->format == D0_FORMAT_ZARR2) {
        if (has_file(path, folder, entry, V2_ARRAY))
            return ARRAY_NODE;
        return has_file(path, folder, entry, V2_GROUP) ? GROUP_NODE : NO_NODE;
    }
    if (!has_file(path, folder, entry, V3_NODE))
        return NO_NODE;
    json_t *metadata = NULL;
    d0io_zarr_read_document(&metadata, NULL, folder, path, file->path);
    const bool is_group = text_is(json_object_get(metadata, "node_type"), "group");
    json_decref(metadata);
    return is_group ? GROUP_NODE : ARRAY_NODE;
}

/* Takes over the key. */
static d0_status keep_key(search *found, char *key)
{
    if (found->count == found->capacity) {
        found->capacity = 2 * found->capacity + 16;
        char **keys = realloc(found->keys, found->capacity * sizeof *keys);
        if (!keys) {
            free(key);
            return FAIL_MEMORY(found->file->path);
        }
        found->keys = keys;
    }
    found->keys[found->count++] = key;
    return D0_OK;
}

static d0_status visit_entry(void *context, int folder, const char *entry, bool is_folder);

static d0_status search_group(open_group *group, int folder, const char *entry)
{
    const char *name = group->found->file->path;
    if (fstatat(folder, entry, &group->identity, 0) != 0)
        return FAIL_SYSTEM(name, "list a group");
    for (const open_group *above = group->parent; above; above = above->parent)
        if (above->identity.st_ino == group->identity.st_ino &&
            above->identity.st_dev == group->identity.st_dev)
            return D0_OK; /* a link back up */
    if (group->depth >= MAX_GROUP_DEPTH)
        return FAIL(D0_ERR_FORMAT, "%s: its groups nest deeper than the limit of %d", name,
                    MAX_GROUP_DEPTH);
    group->found->groups++;
    return d0io_zarr_each_entry(folder, entry, visit_entry, group, name);
}

static d0_status visit_entry(void *context, int folder, const char *entry, bool is_folder)
{
    (void)is_folder; /* a link to one will do */
    const open_group *group = context;
    search *found = group->found;
    const node_kind kind = kind_of(folder, entry, found->file);
    if (kind == NO_NODE)
        return D0_OK;
    if ((int64_t)found->count + found->groups > MAX_MEMBERS)
        return FAIL(D0_ERR_FORMAT, "%s: it has more arrays and groups than the limit of %d",
                    found->file->path, MAX_MEMBERS);
    char *key = d0a_format("%s%s%s", group->key, group->parent ? "/" : "", entry);
    if (!key)
        return FAIL_MEMORY(found->file->path);
    if (kind == ARRAY_NODE)
        return keep_key(found, key);
    open_group inner = {.found = found, .parent = group, .key = key, .depth = group->depth + 1};
    d0_status status = search_group(&inner, folder, entry);
    free(key);
    return status;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

d0_status d0io_zarr_add_arrays(int64_t *count, container *file, int folder)
{
    search found = {.file = file};
    d0_status status = search_group(&(open_group){.found = &found, .key = ""}, folder, ".");
    if (found.count)
        qsort(found.keys, found.count, sizeof *found.keys, compare_keys);
    for (size_t i = 0; i < found.count; i++) {
        if (!status)
            status = d0io_add_member(file, found.keys[i]);
        free(found.keys[i]);
    }
    free(found.keys);
    *count = (int64_t)found.count;
    return status;
}
