/* Using dim0 in a benchmark, where any failure ends the program. */
#ifndef BENCH_REQUIRE_H
#define BENCH_REQUIRE_H

#include "measure.h"

#include <dim0/dim0.h>

/* On the devices of DIM0_DEVICES, with warnings printed. */
d0_runtime *open_runtime(const bench_options *asked);

/* Exits with the library's message unless `status` is D0_OK. */
void require(d0_status status);

/* Exits unless `value` is within `tolerance` of `expected`, relative to it. */
void require_close(double value, double expected, double tolerance);

/* The same for an absolute distance. */
void require_within(double value, double expected, double distance);

#endif
