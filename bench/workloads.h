/* The workloads. Each checks its result on the host, then gives its rate; a failure exits. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "measure.h"

#include <dim0/dim0.h>

double measure_anneal_large(d0_runtime *runtime, const bench_options *options);
double measure_anneal_small(d0_runtime *runtime, const bench_options *options);
double measure_compute(d0_runtime *runtime, const bench_options *options);
double measure_sum_narrow(d0_runtime *runtime, const bench_options *options);

/* Exits with the library's message unless `status` is D0_OK. */
void require(d0_status status);

/* Exits unless `value` is within `tolerance` of `expected`, relative to it. */
void require_close(double value, double expected, double tolerance);

#endif
