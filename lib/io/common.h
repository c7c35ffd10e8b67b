/* What every part of libdim0-io shares: failures, limits and sizes. Functions that are not static
 * start with d0io_. A `name` is what messages call the thing at hand, such as a path. */
#ifndef D0IO_COMMON_H
#define D0IO_COMMON_H

#include "addon.h"

#include <dim0/io.h>

/* "NAME: cannot ACTION: " and the text of errno. */
#define FAIL_SYSTEM(name, action) (d0io_set_system_error((name), (action)), D0_ERR_IO)
#define FAIL_MEMORY(name) FAIL(D0_ERR_MEMORY, "%s: out of memory", (name))

/* Of the values in files that dim0 writes: what OpenCL asks of memory that a device uses in place.
 */
enum { DATA_ALIGNMENT = 128 };

/* Each is checked before anything is allocated for it, and stated in docs/files.md. */
enum {
    MAX_NPY_HEADER_BYTES = 65535, /* NumPy itself refuses more than 10,000 */
    MAX_JSON_BYTES = 16 * MIB,    /* safetensors allows 100 MB, whose tree could take gigabytes */
    MAX_JSON_DEPTH = 32,
    MAX_MEMBERS = 1 << 20,
    MAX_CHUNK_BYTES = 1024 * MIB, /* decoded */
};

void d0io_set_system_error(const char *name, const char *action);

/* What messages call a member; as d0a_format. */
char *d0io_member_name(const char *path, const char *key);

/* D0_ERR_FORMAT if an extent is negative or the size overflows. As in NumPy, an extent of 0 does
 * not excuse the others. */
d0_status d0io_shape_bytes(int64_t *bytes, d0_shape shape, size_t element_bytes, const char *name);

/* Adds an axis; D0_ERR_FORMAT if there is no room for it. */
d0_status d0io_shape_append(d0_shape *shape, int64_t extent, const char *name);

static inline bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

static inline uint64_t load_little_endian(const void *bytes, size_t count)
{
    uint64_t value = 0;
    for (size_t i = 0; i < count; i++)
        value |= (uint64_t)((const unsigned char *)bytes)[i] << (8 * i);
    return value;
}

static inline void store_little_endian(void *bytes, size_t count, uint64_t value)
{
    for (size_t i = 0; i < count; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)(value >> (8 * i));
}

#endif
