/* The bytes that hold a member, read at any offset: a range of a file, checked or not, or what such
 * a range inflates to. A source borrows its descriptor and its name. */
#ifndef D0IO_SOURCE_H
#define D0IO_SOURCE_H

#include "common.h"

typedef struct file_range {
    int fd;
    int64_t offset;
    int64_t size;
    const char *name;
} file_range;

typedef struct source {
    file_range stored;
    int64_t size;
    /* One thread at a time reads it, and it cannot be mapped. Others may be read in several places
     * at once. */
    bool compressed;
    d0_status (*read)(struct source *self, void *data, size_t bytes, int64_t offset);
    d0_status (*verify)(struct source *self); /* may be NULL; for use without `read` */
    void (*release)(struct source *self);     /* may be NULL; frees what the struct points to */
} source;

d0_status d0io_plain_source(source **made, file_range stored);

/* The read that completes the range fails if the CRC-32 is another, and so do all later ones. */
d0_status d0io_checked_source(source **made, file_range stored, uint32_t crc);

/* `stored` holds a bare deflate stream, or gzip members. The read that reaches `size` checks the
 * CRC, and that the stream ends there. */
d0_status d0io_deflated_source(source **made, file_range stored, int64_t size, uint32_t crc);
d0_status d0io_gzip_source(source **made, file_range stored, int64_t size);

/* Gives fewer than `wanted` of the first inflated bytes only if there are no more. */
d0_status d0io_gzip_start(size_t *count, file_range stored, void *start, size_t wanted);

void d0io_source_free(source **freed);

#endif
