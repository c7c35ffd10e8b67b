#include "base/containers.h"

#include <stdlib.h>
#include <string.h>

bool d0i_grow(void *items, size_t *capacity, size_t needed, size_t item_bytes)
{
    if (needed <= *capacity)
        return true;
    size_t wanted = needed > 2 * *capacity ? needed : 2 * *capacity;
    size_t bytes = 0;
    if (wanted < 4)
        wanted = 4;
    if (__builtin_mul_overflow(wanted, item_bytes, &bytes))
        return false;
    void *block = NULL;
    memcpy(&block, items, sizeof block);
    block = realloc(block, bytes);
    if (!block)
        return false;
    memcpy(items, &block, sizeof block);
    *capacity = wanted;
    return true;
}
