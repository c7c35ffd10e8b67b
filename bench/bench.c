/* Times one workload on dim0. */
#include "workloads.h"

#include <stdio.h>
#include <string.h>

static const char usage[] =
    "usage: bench WORKLOAD [--rows N] [--values N] [--seconds S] [--reproducible] [--first-step]\n"
    "             [--mpi]\n"
    "\n"
    "Checks a workload's result, times it, and prints one JSON line. Higher is better.\n"
    "\n"
    "  anneal-large   annealing steps on two float64 arrays of 2000 x 1000 x 100\n"
    "  anneal-small   the same on 64 x 10 x 100\n"
    "  anneal-compute the same on 256 x 10 x 100, with 32 divisions an element\n"
    "  compute        100000 serial rows of 10000 dependent multiply-adds, summed\n"
    "  convnet        training steps of a small convolutional network, on 1024 images\n"
    "  resnet18       the same for ResNet-18, on 256\n"
    "  oddnet         the same for 5 x 5 filters of 24, 40 and 100 channels, on 256 of 28 x 28\n"
    "  ensemble       training steps of 40 like perceptrons together, on 256 rows each\n"
    "  ensemble-mixed the same for 40 pairs of unlike ones, on 64, 72 and more rows\n"
    "  ragged         training steps with attention, on 256 items of 1 to 49 entries\n"
    "  sample-grads   a million per-sample gradients of 402 columns, into Zarr under TMPDIR\n"
    "  sgemm          the product of two float32 matrices of 1536 x 1536\n"
    "  sum-narrow     the sum of 10^9 float32 in one dimension\n"
    "  sum-ranks      the sum over dimension 0 of one row a rank, of one float32\n"
    "  sum-small      the misfit of anneal-small's arrays with 2 rows, launched and read\n"
    "  tasks          40 jobs of 100 annealing steps, on 8 to 47 x 10 x 100\n"
    "  tasks-launched 40 jobs of 10 maps and a sum on such arrays, without loops\n"
    "\n"
    "  --rows N       the extent of dimension 0; sum-narrow lays the same values out as N rows\n"
    "  --values N     how many values sum-narrow sums, or a row of sum-ranks has\n"
    "  --seconds S    how long to time for (3)\n"
    "  --mpi          spans the ranks that mpirun or srun starts\n"
    "\n"
    "For convnet, resnet18 and oddnet:\n"
    "  --reproducible trains in the reproducible mode, as examples/train does\n"
    "  --first-step   takes one step and exits, with no check or warm-up\n"
    "\n"
    "DIM0_DEVICES chooses the devices.\n";

typedef struct workload {
    const char *name;
    const char *unit;
    double (*measure)(d0_runtime *runtime, const bench_options *options);
    bool takes_values;
    bool is_classifier;
    const char *lacks; /* the library without which it cannot run, in a build that has none */
} workload;

#ifdef BENCH_HAS_BLAS
#define WITH_BLAS(function) .measure = (function)
#else
#define WITH_BLAS(function) .lacks = "libdim0-blas"
#endif

#ifdef BENCH_HAS_NN
#define WITH_NN(function) .measure = (function)
#else
#define WITH_NN(function) .lacks = "libdim0-nn"
#endif

static const workload workloads[] = {
    {"anneal-large", "iterations/s", .measure = measure_anneal_large},
    {"anneal-small", "iterations/s", .measure = measure_anneal_small},
    {"anneal-compute", "iterations/s", .measure = measure_anneal_compute},
    {"compute", "rows/s", .measure = measure_compute},
    {"convnet", "images/s", WITH_NN(measure_training), .is_classifier = true},
    {"resnet18", "images/s", WITH_NN(measure_training), .is_classifier = true},
    {"oddnet", "images/s", WITH_NN(measure_training), .is_classifier = true},
    {"ensemble", "steps/s", WITH_NN(measure_ensemble)},
    {"ensemble-mixed", "steps/s", WITH_NN(measure_ensemble_mixed)},
    {"ragged", "items/s", WITH_NN(measure_ragged)},
    {"sample-grads", "rows/s", WITH_NN(measure_sample_grads)},
    {"sgemm", "GFLOP/s", WITH_BLAS(measure_sgemm)},
    {"sum-narrow", "GB/s", .measure = measure_sum_narrow, .takes_values = true},
    {"sum-ranks", "sums/s", .measure = measure_sum_ranks, .takes_values = true},
    {"sum-small", "sums/s", .measure = measure_sum_small},
    {"tasks", "jobs/s", .measure = measure_tasks},
    {"tasks-launched", "jobs/s", .measure = measure_tasks_launched},
};

static const workload *find_workload(const char *name)
{
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        if (strcmp(workloads[i].name, name) == 0)
            return &workloads[i];
    bench_refuse(usage, "an unknown workload", name);
}

int main(int argc, char **argv)
{
    bench_options options = bench_parse_options(argc, argv, usage);
    const workload *chosen = find_workload(options.workload);
    if (options.values && !chosen->takes_values)
        bench_refuse(usage, "--values does not apply to", chosen->name);
    if (!chosen->is_classifier)
        bench_refuse_training_options(&options, usage);
    if (chosen->lacks)
        bench_fail("%s needs %s, which this build lacks", chosen->name, chosen->lacks);

    d0_runtime *runtime = open_runtime(&options);
    double rate = chosen->measure(runtime, &options);
    const bool reports = d0_runtime_rank(runtime) == 0;
    char name[32] = "dim0";
    if (options.uses_mpi)
        (void)snprintf(name, sizeof name, "dim0 on %d ranks", d0_runtime_rank_count(runtime));
    require(d0_runtime_close(&runtime));
    if (reports)
        bench_report(chosen->name, name, rate, chosen->unit);
    return 0;
}
