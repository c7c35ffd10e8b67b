/* The workloads. Each checks its result on the host, then gives its rate; a failure exits. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "measure.h"
#include "require.h"

double measure_anneal_large(d0_runtime *runtime, const bench_options *options);
double measure_anneal_small(d0_runtime *runtime, const bench_options *options);
double measure_anneal_compute(d0_runtime *runtime, const bench_options *options);
double measure_compute(d0_runtime *runtime, const bench_options *options);
double measure_ensemble(d0_runtime *runtime, const bench_options *options);
double measure_ensemble_mixed(d0_runtime *runtime, const bench_options *options);
double measure_ragged(d0_runtime *runtime, const bench_options *options);
double measure_sample_grads(d0_runtime *runtime, const bench_options *options);
double measure_sgemm(d0_runtime *runtime, const bench_options *options);
double measure_sum_narrow(d0_runtime *runtime, const bench_options *options);
double measure_sum_ranks(d0_runtime *runtime, const bench_options *options);
double measure_sum_small(d0_runtime *runtime, const bench_options *options);
double measure_tasks(d0_runtime *runtime, const bench_options *options);
double measure_tasks_launched(d0_runtime *runtime, const bench_options *options);
double measure_training(d0_runtime *runtime, const bench_options *options);

#endif
