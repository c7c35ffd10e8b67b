/* What the libraries on top of the core share. It uses the installed headers alone. Each library
 * links its own hidden copy of the functions, which start with d0a_. */
#ifndef D0A_ADDON_H
#define D0A_ADDON_H

#include "../base/checks.h"
#include "../base/sized.h"

#include <dim0/blas_pieces.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { KIB = 1024, MIB = 1024 * KIB };

/* Puts "NAME: " before this thread's message, and returns `status`. */
d0_status d0a_error_prefix(d0_status status, const char *name);

/* As printf, into memory that the caller frees; NULL if there is none. */
__attribute__((format(printf, 1, 2))) char *d0a_format(const char *format, ...);

/* Collective. Sets *rank to the first whose bytes differ from rank 0's, or else to 0. `pair`, which
 * may be NULL, gets rank 0's bytes and then that rank's. */
d0_status d0a_compare_ranks(int *rank, void *pair, d0_runtime *runtime, const void *own,
                            size_t bytes);

/* Adds to a hash that starts as 0, for comparing ranks. */
uint64_t d0a_hash(uint64_t hash, const void *data, size_t bytes);

/* "(3, 32, 32)", for messages. */
typedef struct shape_text {
    char chars[24 * D0_MAX_RANK];
} shape_text;

shape_text d0a_shape_text(d0_shape shape);
bool d0a_shapes_equal(d0_shape a, d0_shape b);

/* A host function's argument. `offset` is in elements, and has the size of a kernel's long. */
typedef struct piece_array {
    cl_mem buffer;
    int64_t offset;
} piece_array;

d0_status d0a_piece_array(piece_array *found, const d0_piece *piece, const char *name);

/* The same for a matrix, whose strides stay as they are. */
d0_status d0a_piece_matrix(d0_piece_matrix *matrix, const d0_piece *piece, const char *name);

/* PIECE_VALUES(VALUE(x.buffer), VALUE(x.offset)) are the last two arguments of d0_piece_enqueue. */
#define VALUE(variable)                                                                            \
    {                                                                                              \
        &(variable), sizeof(__typeof__(variable))                                                  \
    }
#define PIECE_VALUES(...)                                                                          \
    (const d0_piece_value[]){__VA_ARGS__}, COUNT_OF(((const d0_piece_value[]){__VA_ARGS__}))

/* The floats in a register that the CPU shape's tiles are made for. */
static inline int64_t register_floats(const d0_device_info *device)
{
    return device->vector_width >= 16 ? 16 : device->vector_width >= 8 ? 8 : 4;
}

/* The registers across a tile. Processors with 16 floats a register have 32 registers, and the
 * others may have only 16. */
static inline int64_t tile_registers(const d0_device_info *device)
{
    return register_floats(device) == 16 ? 4 : 2;
}

/* Rank 0 counts as one row of one element. */
static inline int64_t row_count(d0_shape shape)
{
    return shape.rank ? shape.dims[0] : 1;
}

static inline int64_t row_elements(d0_shape shape)
{
    int64_t elements = 1;
    for (int axis = 1; axis < shape.rank; axis++)
        elements *= shape.dims[axis];
    return elements;
}

static inline int64_t element_count(d0_shape shape)
{
    return row_count(shape) * row_elements(shape);
}

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

#endif
