/* The memory, arrays and kernels of the check that is running. */
#include "trial.h"

#include <stdlib.h>
#include <string.h>

typedef struct belonging {
    struct belonging *older;
    void *memory;
    d0_array *array;
    d0_kernel *kernel;
} belonging;

static d0_runtime *current;
static belonging *newest;
static uint64_t random_state;

void belongings_begin(d0_runtime *runtime)
{
    current = runtime;
    random_state = 0;
}

/* From the newest back, so that a borrow ends before its memory goes. */
void belongings_end(void)
{
    while (newest) {
        belonging *each = newest;
        newest = each->older;
        d0_array_free(&each->array);
        d0_kernel_free(&each->kernel);
        free(each->memory);
        free(each);
    }
}

static belonging *add_belonging(void)
{
    belonging *added = calloc(1, sizeof *added);
    if (!added)
        fail("out of memory");
    added->older = newest;
    return newest = added;
}

void *zeros(int64_t count, size_t size)
{
    belonging *added = add_belonging();
    added->memory = calloc((size_t)count + 1, size);
    if (!added->memory)
        must(d0_error_set(D0_ERR_MEMORY, "the host has too little memory"), "calloc");
    return added->memory;
}

/* The high halves of a linear congruential generator's states. */
static uint64_t random_bits(void)
{
    uint64_t bits = 0;
    for (int half = 0; half < 2; half++) {
        random_state = random_state * 6364136223846793005U + 1442695040888963407U;
        bits = bits << 32 | random_state >> 32;
    }
    return bits;
}

void *random_values(d0_type type, int64_t count)
{
    const size_t size = d0_type_size(type);
    void *values = zeros(count, size);
    for (int64_t i = 0; i < count; i++) {
        const uint64_t bits = random_bits();
        const double real = (double)(int64_t)(bits | 16) * 0x1p-66 * (1 << (bits & 7));
        if (type == D0_F32)
            ((float *)values)[i] = (float)real;
        else if (type == D0_F64)
            ((double *)values)[i] = real;
        else if (type == D0_BOOL)
            ((uint8_t *)values)[i] = bits & 1;
        else
            memcpy((char *)values + (size_t)i * size, &bits, size);
    }
    return values;
}

d0_array **array_handle(void)
{
    return &add_belonging()->array;
}

static d0_array *placed_array(d0_type type, d0_shape shape, d0_placement placement,
                              const void *values)
{
    d0_array **array = array_handle();
    if (values)
        MUST(d0_array_from_host(array, current, type, shape, placement, values));
    else
        MUST(d0_array_create(array, current, type, shape, placement));
    return *array;
}

d0_array *split_array(d0_type type, d0_shape shape, const void *values)
{
    return placed_array(type, shape, D0_SPLIT, values);
}

d0_array *shared_array(d0_type type, d0_shape shape, const void *values)
{
    return placed_array(type, shape, D0_SHARED, values);
}

void *values_of(d0_array *array)
{
    const uint64_t bytes = d0_array_bytes(array);
    void *values = zeros((int64_t)bytes, 1);
    MUST(d0_array_read(array, values, bytes));
    return values;
}

d0_kernel *kernel_of(d0_form form, const char *code, const char *helpers)
{
    d0_kernel **kernel = &add_belonging()->kernel;
    MUST(d0_kernel_create(kernel, current, form, code, helpers));
    return *kernel;
}

int64_t element_count(d0_shape shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.dims[axis];
    return count;
}
