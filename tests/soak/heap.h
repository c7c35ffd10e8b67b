/* The heap of dim0 and of the test, apart from the driver's: it is counted, and can run out. The
 * program is linked with COUNTED_HEAP_FLAGS. */
#ifndef TESTS_SOAK_HEAP_H
#define TESTS_SOAK_HEAP_H

#include <stddef.h>
#include <stdint.h>

typedef struct heap_counters {
    int64_t blocks, bytes; /* in use */
    int64_t refusals;
} heap_counters;

heap_counters count_heap(void);

/* The nth allocation from now fails, with the `count` - 1 after it. nth = 0 withdraws that. */
void refuse_allocations(int64_t nth, int64_t count);

/* Zeroed memory for the test itself, which is never refused. */
void *allocate(int64_t count, size_t size);

#endif
