/* The CRC-32 of bytes that pass in any order, as they do when each device has its own position. */
#ifndef D0IO_CHECKSUM_H
#define D0IO_CHECKSUM_H

#include "source.h"

#include <pthread.h>

enum { MAX_CHECKSUM_SPANS = 96 };

typedef struct checksum_state {
    bool complete; /* `crc` is that of the whole, with the bytes first given for each offset */
    bool lost;     /* there were too many gaps, so it never will be */
    uint32_t crc;
    int64_t bytes_given;
} checksum_state;

typedef struct span {
    int64_t first, end;
    uint32_t crc;
} span;

typedef struct checksum {
    pthread_mutex_t lock;
    int64_t size;
    checksum_state state;
    int span_count;
    span spans[MAX_CHECKSUM_SPANS]; /* in order, and with gaps between them */
} checksum;

void d0io_checksum_init(checksum *sum, int64_t size);
void d0io_checksum_destroy(checksum *sum);

/* Threads may add at once, if their ranges lie apart. */
checksum_state d0io_checksum_add(checksum *sum, const void *data, size_t bytes, int64_t offset);

d0_status d0io_crc_of_range(uint32_t *crc, file_range range);
d0_status d0io_crc_mismatch(const char *name);

#endif
