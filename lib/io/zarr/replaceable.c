#include "replaceable.h"

#include "descriptor.h"
#include "document.h"
#include "folder.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

typedef struct inventory {
    const char *name;
    bool keys_prefixed;
    int depth;
} inventory;

static bool is_numbers(const char *text)
{
    return text[0] >= '0' && text[0] <= '9' && text[strspn(text, "0123456789.")] == '\0';
}

static bool belongs(const inventory *array, const char *entry, bool is_folder)
{
    if (array->depth > 0)
        return array->depth <= D0_MAX_RANK && is_numbers(entry);
    if (!strcmp(entry, V3_NODE) || !strcmp(entry, V2_ARRAY) || !strcmp(entry, V2_ATTRIBUTES))
        return !is_folder;
    if (!array->keys_prefixed)
        return is_numbers(entry);
    return entry[0] == 'c' && (!entry[1] || (entry[1] == '.' && is_numbers(entry + 2)));
}

static d0_status check_entry(void *context, int folder, const char *entry, bool is_folder)
{
    inventory array = *(const inventory *)context;
    if (!belongs(&array, entry, is_folder))
        return FAIL(D0_ERR_IO,
                    "%s: will not replace it: it holds '%s', which is no part of a Zarr array",
                    array.name, entry);
    /* Its chunks could not be removed, and would stay behind in the hidden directory. */
    if (is_folder && faccessat(folder, entry, W_OK, AT_EACCESS) != 0)
        return FAIL_SYSTEM(array.name, "remove its old chunks");
    array.depth++;
    return is_folder ? d0io_zarr_each_entry(folder, entry, check_entry, &array, array.name) : D0_OK;
}

static d0_status check_array(int folder, const char *name)
{
    const bool is_v3 = d0io_zarr_exists(folder, V3_NODE);
    json_t *metadata = NULL;
    d0io_zarr_read_document(&metadata, NULL, folder, is_v3 ? V3_NODE : V2_ARRAY, name);
    const bool is_array = json_object_get(metadata, "zarr_format") &&
                          json_is_array(json_object_get(metadata, "shape"));
    const bool is_group = text_is(json_object_get(metadata, "node_type"), "group") ||
                          d0io_zarr_exists(folder, V2_GROUP);
    const json_t *keys = json_object_get(metadata, "chunk_key_encoding");
    inventory array = {.name = name,
                       .keys_prefixed = is_v3 && !text_is(keys, "v2") &&
                                        !text_is(json_object_get(keys, "name"), "v2")};
    json_decref(metadata);
    if (is_group || !is_array)
        return FAIL(D0_ERR_IO,
                    "%s: will not replace it: it is %s, not a Zarr array; remove it first", name,
                    is_group ? "a group" : "a directory");
    return d0io_zarr_each_entry(folder, ".", check_entry, &array, name);
}

d0_status d0io_zarr_check_replaceable(struct stat *old, int folder, const char *entry,
                                      const char *name)
{
    if (fstatat(folder, entry, old, AT_SYMLINK_NOFOLLOW) != 0) {
        old->st_mode = 0;
        return errno == ENOENT ? D0_OK : FAIL_SYSTEM(name, "write it");
    }
    if (!S_ISREG(old->st_mode) && !S_ISDIR(old->st_mode))
        return FAIL(D0_ERR_IO, "%s: will not replace it: it is neither a file nor a Zarr array",
                    name);
    if (faccessat(folder, entry, W_OK, AT_EACCESS) != 0)
        return FAIL_SYSTEM(name, "replace it");
    if (S_ISREG(old->st_mode))
        return D0_OK;
    const int fd = d0io_open_at(folder, entry, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    if (fd < 0)
        return FAIL_SYSTEM(name, "look into it");
    d0_status status = check_array(fd, name);
    close(fd);
    return status;
}
