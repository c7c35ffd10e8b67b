/* Cuts rows of an array into boxes that are long at both ends, and finds a box's runs in either
 * order. Everything counts elements. */
#ifndef D0IO_TILES_H
#define D0IO_TILES_H

#include "common.h"

typedef enum order { C_ORDER, FORTRAN_ORDER } order;

typedef struct box {
    int64_t start[D0_MAX_RANK];
    d0_shape extent;
} box;

typedef struct tiling {
    box region;
    d0_shape tile;
    int64_t count;
} tiling;

/* Tiles of at most `volume` elements, of which about `width` lie along the last axes. The shape has
 * a rank of at least 2, and no extent of 0. */
tiling d0io_tiling(d0_shape shape, int64_t first_row, int64_t rows, int64_t volume, int64_t width);
box d0io_tile(const tiling *tiles, int64_t index);

int64_t d0io_volume(d0_shape extent);

/* How many elements of the box follow each other in an array that is stored in that order. */
int64_t d0io_run_length(const box *part, d0_shape whole, order stored);

/* Where in the array element `index` of the box lies, both counted in that order. */
int64_t d0io_position(const box *part, d0_shape whole, order stored, int64_t index);

#endif
