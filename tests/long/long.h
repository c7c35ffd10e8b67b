#ifndef TESTS_LONG_H
#define TESTS_LONG_H

#include "harness.h"
#include "sweep.h"

void add_endurance_tests(Suite *suite);
void add_large_tests(Suite *suite);
void add_property_tests(Suite *suite);
void add_streaming_tests(Suite *suite);

#endif
