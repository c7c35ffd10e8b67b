#ifndef TESTS_LAUNCHES_H
#define TESTS_LAUNCHES_H

#include "harness.h"
#include "spy.h"

void add_size_tests(Suite *suite);
void add_slice_tests(Suite *suite);
void add_geometry_tests(Suite *suite);

#endif
