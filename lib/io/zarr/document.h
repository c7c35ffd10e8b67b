/* The JSON documents of a store. */
#ifndef D0IO_ZARR_DOCUMENT_H
#define D0IO_ZARR_DOCUMENT_H

#include "json.h"

#include <string.h>
#include <sys/stat.h>

#define V3_NODE "zarr.json"
#define V2_ARRAY ".zarray"
#define V2_GROUP ".zgroup"
#define V2_ATTRIBUTES ".zattrs"
#define V2_CONSOLIDATED ".zmetadata"

/* As d0io_json_parse, but what Python writes and Jansson refuses becomes a string: NaN, Infinity,
 * -Infinity, and integers beyond int64. In a string, a NUL or half a surrogate pair becomes U+FFFD.
 */
d0_status d0io_zarr_parse_document(json_t **object, const char *text, size_t bytes,
                                   const char *name);

/* Gives NULL if there is no such file. `identity`, which may be NULL, gets the file's status. */
d0_status d0io_zarr_read_document(json_t **object, struct stat *identity, int folder,
                                  const char *path, const char *name);

/* Takes over `object`, where NULL stands for a lack of memory. */
d0_status d0io_zarr_write_document(json_t *object, int folder, const char *path, bool sync,
                                   const char *name);

/* A string as it is, and any other value as JSON, for the caller to free. NULL without memory. */
char *d0io_zarr_attribute_text(const json_t *value);

static inline bool text_is(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static inline bool is_absent(const json_t *value)
{
    return !value || json_is_null(value);
}

#endif
