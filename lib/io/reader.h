/* What a format implements to be read. Arguments have been checked by the time they get here. */
#ifndef D0IO_READER_H
#define D0IO_READER_H

#include "element.h"
#include "pool.h"

/* An open member. Its functions are called one at a time, though different members of a file are
 * used at once. */
typedef struct member {
    const char *name; /* set beforehand: the path, with the key if there is one */
    element element;
    d0_shape shape; /* its size is checked afterwards, with d0io_shape_bytes */
    int64_t grain;  /* rows that are best read together; 0 if any will do */
    char layout[256];
    void *state;
    /* Gives loaded values, row-major. It is never asked for no bytes, and may be asked for all. */
    d0_status (*read)(const struct member *self, int64_t first_row, int64_t rows, void *data);
    /* May be NULL. Called only where the element is native, it gives the place of the row-major
     * values in a file, aligned to their size, or leaves *fd at -1. */
    d0_status (*locate)(const struct member *self, int *fd, int64_t *offset);
    /* May be NULL. Called even if opening failed after it was set. */
    void (*release)(void *state);
} member;

/* An open file. It outlives its members. */
typedef struct container {
    const char *path; /* set beforehand, as is the pool */
    pool *pool;
    d0_format format;
    void *state;
    /* Fills in a member when it is first used; `index` counts the calls of d0io_add_member. Calls
     * come one at a time. */
    d0_status (*open_member)(member *opened, struct container *self, int64_t index,
                             const char *key);
    /* May be NULL. Called even if opening failed after it was set. */
    void (*release)(void *state);
} container;

/* For a format's open function. Both copy their strings, and refuse a repeated key. */
d0_status d0io_add_member(container *file, const char *key);
d0_status d0io_add_metadata(container *file, const char *key, const char *value);

/* Opens any path that is a directory. `folder` stays open as long as the container. */
d0_status d0io_zarr_open(container *file, int folder);

#endif
