#ifndef TESTS_NN_TILE_PLANS_H
#define TESTS_NN_TILE_PLANS_H

#include <check.h>
#include <dim0/dim0.h>

/* Those of tile_layers.h, which also have segments in every stage. */
void assert_tile_layers_take_every_tile(const d0_device_info *device);

void add_tile_plan_tests(Suite *suite);

#endif
