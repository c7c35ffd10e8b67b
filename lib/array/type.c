#include "array/type.h"

#include <dim0/ragged.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const type_facts *d0i_type(d0_type type)
{
    static const type_facts table[] = {
        [D0_NO_TYPE] = {"no type", "", "", "", "", 0, false, false},
        [D0_BOOL] = {"bool", "bool", "uchar", "0", "1", 1, false, false},
        [D0_I8] = {"int8", "char", "char", "CHAR_MIN", "CHAR_MAX", 1, false, true},
        [D0_U8] = {"uint8", "uchar", "uchar", "0", "UCHAR_MAX", 1, false, false},
        [D0_I16] = {"int16", "short", "short", "SHRT_MIN", "SHRT_MAX", 2, false, true},
        [D0_U16] = {"uint16", "ushort", "ushort", "0", "USHRT_MAX", 2, false, false},
        [D0_I32] = {"int32", "int", "int", "INT_MIN", "INT_MAX", 4, false, true},
        [D0_U32] = {"uint32", "uint", "uint", "0", "UINT_MAX", 4, false, false},
        [D0_I64] = {"int64", "long", "long", "LONG_MIN", "LONG_MAX", 8, false, true},
        [D0_U64] = {"uint64", "ulong", "ulong", "0", "ULONG_MAX", 8, false, false},
        [D0_F32] = {"float32", "float", "float", "-INFINITY", "INFINITY", 4, true, true},
        [D0_F64] = {"float64", "double", "double", "-INFINITY", "INFINITY", 8, true, true},
    };
    return &table[(size_t)type < sizeof table / sizeof *table ? type : D0_NO_TYPE];
}

size_t d0_type_size(d0_type type)
{
    return d0i_type(type)->size;
}

const char *d0_type_name(d0_type type)
{
    return d0i_type(type)->name;
}

d0_status d0i_check_type(d0_type type)
{
    return d0_type_size(type) ? D0_OK : FAIL(D0_ERR_ARGUMENT, "%d is no element type", (int)type);
}

d0_shape d0_shape_of(int rank, const int64_t *dims)
{
    d0_shape shape = {.rank = rank > 0 && !dims ? -1 : rank};
    for (int axis = 0; axis < shape.rank && axis < D0_MAX_RANK; axis++)
        shape.dims[axis] = dims[axis];
    return shape;
}

d0_status d0i_check_shape(d0_shape shape, size_t element_bytes)
{
    /* Half the range, so that a sum of two sizes or indices cannot overflow either. */
    const int64_t largest = PTRDIFF_MAX / 2;
    if (shape.rank < 0 || shape.rank > D0_MAX_RANK)
        return FAIL(D0_ERR_SHAPE, "a shape has rank %d, but must have 0 to %d dimensions",
                    shape.rank, D0_MAX_RANK);
    int64_t bytes = (int64_t)element_bytes;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] == D0_RAGGED)
            return FAIL(D0_ERR_SHAPE,
                        "the shape %s is ragged, but this takes a dense one; ragged arrays come "
                        "from d0_ragged_create and its like",
                        d0i_shape_text(shape).chars);
        if (shape.dims[axis] < 0)
            return FAIL(D0_ERR_SHAPE, "the shape %s has a negative extent",
                        d0i_shape_text(shape).chars);
        /* Zero extents are left out, as the other axes' products are still formed. */
        if (shape.dims[axis] > 0 &&
            (__builtin_mul_overflow(bytes, shape.dims[axis], &bytes) || bytes > largest))
            return FAIL(D0_ERR_SHAPE, "the size of the shape %s overflows",
                        d0i_shape_text(shape).chars);
    }
    return D0_OK;
}

bool d0i_shapes_equal(d0_shape a, d0_shape b)
{
    return a.rank == b.rank && memcmp(a.dims, b.dims, (size_t)a.rank * sizeof *a.dims) == 0;
}

int64_t d0i_shape_row_length(d0_shape shape)
{
    int64_t length = 1;
    for (int axis = 1; axis < shape.rank; axis++)
        length *= shape.dims[axis];
    return length;
}

shape_text d0i_shape_text(d0_shape shape)
{
    shape_text result = {"("};
    size_t used = 1;
    for (int axis = 0; axis < shape.rank && axis < D0_MAX_RANK; axis++) {
        char extent[24] = "ragged";
        if (shape.dims[axis] != D0_RAGGED)
            snprintf(extent, sizeof extent, "%" PRId64, shape.dims[axis]);
        used += (size_t)snprintf(result.chars + used, sizeof result.chars - used, "%s%s",
                                 axis > 0 ? ", " : "", extent);
    }
    result.chars[used] = ')';
    return result;
}
