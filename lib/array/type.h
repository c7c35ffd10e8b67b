/* Facts about element types and shapes. */
#ifndef D0I_ARRAY_TYPE_H
#define D0I_ARRAY_TYPE_H

#include "base/error.h"

typedef struct type_facts {
    const char *name;
    const char *variable; /* in OpenCL C */
    const char *stored;   /* the same, behind a pointer */
    const char *lowest, *highest;
    size_t size;
    bool is_float, is_signed;
} type_facts;

/* Those of D0_NO_TYPE for a value that is no type. */
const type_facts *d0i_type(d0_type type);
d0_status d0i_check_type(d0_type type);

/* Also that the size in bytes does not overflow. */
d0_status d0i_check_shape(d0_shape shape, size_t element_bytes);
bool d0i_shapes_equal(d0_shape a, d0_shape b);

/* Rank 0 counts as one row of one element. */
static inline int64_t shape_rows(d0_shape shape)
{
    return shape.rank > 0 ? shape.dims[0] : 1;
}

int64_t d0i_shape_row_length(d0_shape shape);

typedef struct shape_text {
    char chars[192];
} shape_text;

/* "(2, 3)". */
shape_text d0i_shape_text(d0_shape shape);

#endif
