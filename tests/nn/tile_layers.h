/* Convolutions that, on a device of one compute unit, take every tile of the GPU shape in every
 * stage, with and without loads of four values. None fills its last tiles. */
#ifndef TESTS_NN_TILE_LAYERS_H
#define TESTS_NN_TILE_LAYERS_H

#include <dim0/nn.h>

typedef struct tile_layer {
    int64_t rows, channels, height, width, features;
    d0_window window;
} tile_layer;

static const tile_layer TILE_LAYERS[] = {
    {2, 100, 6, 9, 104, {{1, 1}, {1, 1}, {0, 0}}},
    {2, 24, 10, 11, 28, {{3, 3}, {1, 1}, {1, 1}}},
    {2, 27, 10, 11, 25, {{3, 3}, {1, 1}, {1, 1}}},
    {1, 28, 5, 5, 24, {{1, 1}, {1, 1}, {0, 0}}},
    {1, 29, 5, 5, 30, {{1, 1}, {1, 1}, {0, 0}}},
    {3, 12, 9, 8, 12, {{5, 4}, {1, 1}, {2, 2}}},
    {3, 9, 9, 8, 11, {{5, 5}, {1, 1}, {2, 2}}},
    /* In segments: the filter's gradient, and then the other two stages. */
    {2, 3, 41, 39, 8, {{3, 3}, {2, 2}, {1, 1}}},
    {1, 12, 5, 4, 12, {{7, 7}, {1, 1}, {3, 3}}},
};

#endif
