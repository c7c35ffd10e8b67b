/* Cutting a product into tiles that CLBlast can index, and that end before a GPU's watchdog bites.
 */
#ifndef D0B_TILES_H
#define D0B_TILES_H

#include "product.h"

typedef struct tile_limits {
    int64_t unit;   /* extents count as multiples of this, and are cut there if they can be */
    int64_t extent; /* m, n and k */
    int64_t batches;
    int64_t work;     /* multiplications; at least the cube of `unit` */
    int64_t elements; /* of one a, b and c together; at least three squares of `unit` */
    int64_t span;     /* of a, b or c; at least `extent` */
} tile_limits;

typedef d0_status (*tile_fn)(void *context, const d0_product *tile);

/* Hands out tiles which, in that order, amount to the product. It has no bias, and no extent of 0.
 * How a matrix is cut depends on m, n and k alone, unless its rows lie too far apart for `span`. */
d0_status d0b_for_tiles(const d0_product *product, const tile_limits *limits, tile_fn visit,
                        void *context);

/* Moves the matrix into a new sub-buffer, which the caller releases. It starts less than a page or
 * so before the matrix, and ends with its `span`. */
cl_int d0b_rebase(d0_piece_matrix *matrix, d0_type type, int64_t span, cl_device_id device);

#endif
