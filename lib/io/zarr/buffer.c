#include "buffer.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { CACHE_LINE_BYTES = 64, HUGE_PAGE_BYTES = 2 * MIB };

d0_status d0io_zarr_reserve(buffer *memory, int64_t bytes, const char *name)
{
    if (memory->data && bytes <= memory->capacity)
        return D0_OK;
    d0io_zarr_buffer_free(memory);
    const bool huge = bytes >= 2 * HUGE_PAGE_BYTES;
    void *data = NULL;
    if ((uint64_t)bytes > PTRDIFF_MAX ||
        posix_memalign(&data, huge ? HUGE_PAGE_BYTES : CACHE_LINE_BYTES, (size_t)larger(bytes, 1)))
        return FAIL_MEMORY(name);
#ifdef MADV_HUGEPAGE
    if (huge)
        madvise(data, (size_t)bytes, MADV_HUGEPAGE);
#endif
    *memory = (buffer){data, bytes};
    return D0_OK;
}

void d0io_zarr_buffer_free(buffer *memory)
{
    free(memory->data);
    *memory = (buffer){0};
}
