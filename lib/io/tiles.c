#include "tiles.h"

/* The axis that varies `speed`-th fastest. */
static int axis_by_speed(int rank, order stored, int speed)
{
    return stored == FORTRAN_ORDER ? speed : rank - 1 - speed;
}

int64_t d0io_volume(d0_shape extent)
{
    return row_count(extent) * row_elements(extent);
}

/* Lengthens the tile's runs in that order, up to `volume` in all. */
static void grow(d0_shape *tile, d0_shape region, order stored, int64_t volume)
{
    for (int speed = 0; speed < region.rank; speed++) {
        int axis = axis_by_speed(region.rank, stored, speed);
        int64_t others = d0io_volume(*tile) / tile->dims[axis];
        tile->dims[axis] = smaller(region.dims[axis], larger(tile->dims[axis], volume / others));
        if (tile->dims[axis] < region.dims[axis])
            return;
    }
}

tiling d0io_tiling(d0_shape shape, int64_t first_row, int64_t rows, int64_t volume, int64_t width)
{
    tiling tiles = {.region = {{first_row}, shape}, .tile = shape, .count = 1};
    tiles.region.extent.dims[0] = rows;
    for (int axis = 0; axis < shape.rank; axis++)
        tiles.tile.dims[axis] = 1;
    grow(&tiles.tile, tiles.region.extent, C_ORDER, width);
    grow(&tiles.tile, tiles.region.extent, FORTRAN_ORDER, volume);
    for (int axis = 0; axis < shape.rank; axis++)
        tiles.count *= divide_up(tiles.region.extent.dims[axis], tiles.tile.dims[axis]);
    return tiles;
}

box d0io_tile(const tiling *tiles, int64_t index)
{
    box part = tiles->region;
    for (int axis = 0; axis < part.extent.rank; axis++) {
        int64_t step = tiles->tile.dims[axis], across = divide_up(part.extent.dims[axis], step);
        int64_t before = index % across * step;
        part.start[axis] += before;
        part.extent.dims[axis] = smaller(step, part.extent.dims[axis] - before);
        index /= across;
    }
    return part;
}

int64_t d0io_run_length(const box *part, d0_shape whole, order stored)
{
    int64_t length = 1;
    for (int speed = 0; speed < whole.rank; speed++) {
        int axis = axis_by_speed(whole.rank, stored, speed);
        length *= part->extent.dims[axis];
        if (part->extent.dims[axis] < whole.dims[axis])
            break;
    }
    return length;
}

int64_t d0io_position(const box *part, d0_shape whole, order stored, int64_t index)
{
    int64_t position = 0, stride = 1;
    for (int speed = 0; speed < whole.rank; speed++) {
        int axis = axis_by_speed(whole.rank, stored, speed);
        position += (part->start[axis] + index % part->extent.dims[axis]) * stride;
        index /= part->extent.dims[axis];
        stride *= whole.dims[axis];
    }
    return position;
}
