#include "surroundings.h"

#include "document.h"
#include "folder.h"
#include "metadata.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

typedef struct group {
    d0_format format; /* D0_NO_FORMAT if it is no group */
    bool consolidated;
} group;

/* Leaves the file's path in `path`. */
static bool has_file(char path[PATH_MAX], int folder, const char *node, const char *file)
{
    struct stat found;
    return snprintf(path, PATH_MAX, "%s/%s", node, file) < PATH_MAX &&
           fstatat(folder, path, &found, 0) == 0;
}

static group group_at(int folder, const char *node)
{
    char path[PATH_MAX];
    if (!has_file(path, folder, node, V3_NODE)) {
        if (!has_file(path, folder, node, V2_GROUP))
            return (group){D0_NO_FORMAT, false};
        return (group){D0_FORMAT_ZARR2, has_file(path, folder, node, V2_CONSOLIDATED)};
    }
    json_t *metadata = NULL;
    d0io_zarr_read_document(&metadata, NULL, folder, path, node);
    const group found = {text_is(json_object_get(metadata, "node_type"), "group") ? D0_FORMAT_ZARR3
                                                                                  : D0_NO_FORMAT,
                         !is_absent(json_object_get(metadata, "consolidated_metadata"))};
    json_decref(metadata);
    return found;
}

d0_format d0io_zarr_format_at(const char *path)
{
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/')
        end--;
    while (end > 0 && path[end - 1] != '/')
        end--;
    char other[PATH_MAX];
    snprintf(other, sizeof other, "%.*s.", (int)end, path);
    const d0_format around = group_at(AT_FDCWD, other).format;
    if (around != D0_NO_FORMAT)
        return around;
    return has_file(other, AT_FDCWD, path, V3_NODE) || has_file(other, AT_FDCWD, path, V2_ARRAY)
               ? D0_FORMAT_ZARR3
               : D0_NO_FORMAT;
}

d0_status d0io_zarr_check_surroundings(int folder, d0_format format, const char *name)
{
    char node[sizeof "." + MAX_GROUP_DEPTH * sizeof "/.."] = ".";
    for (int depth = 0; depth < MAX_GROUP_DEPTH; depth++) {
        const group around = group_at(folder, node);
        if (around.format == D0_NO_FORMAT)
            break;
        if (depth == 0 && around.format != format)
            return FAIL(D0_ERR_ARGUMENT, "%s: it lies in a %s group, whose readers would miss %s",
                        name, d0_format_name(around.format), d0_format_name(format));
        if (around.consolidated)
            return FAIL(D0_ERR_IO,
                        "%s: will not write it: it lies in a group with consolidated metadata, "
                        "which would no longer be true; choose a path outside the group",
                        name);
        snprintf(node + strlen(node), sizeof node - strlen(node), "/..");
    }
    return D0_OK;
}
