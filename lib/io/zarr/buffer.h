/* Memory that is kept from one chunk to the next. */
#ifndef D0IO_ZARR_BUFFER_H
#define D0IO_ZARR_BUFFER_H

#include "common.h"

typedef struct buffer {
    char *data;
    int64_t capacity;
} buffer;

/* The contents are lost if it grows. */
d0_status d0io_zarr_reserve(buffer *memory, int64_t bytes, const char *name);
void d0io_zarr_buffer_free(buffer *memory);

#endif
