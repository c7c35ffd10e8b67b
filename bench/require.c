#include "require.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef WITH_MPI
#include <dim0/mpi.h>
#endif

static void warn(void *context, const char *message)
{
    (void)context;
    fprintf(stderr, "bench: warning: %s\n", message);
}

static bool ask_rank_0(void *runtime, bool goes_on)
{
    bool *wishes = bench_allocate(d0_runtime_rank_count(runtime), sizeof *wishes);
    require(d0_runtime_gather(wishes, runtime, &goes_on, sizeof goes_on));
    goes_on = wishes[0];
    free(wishes);
    return goes_on;
}

d0_runtime *open_runtime(const bench_options *asked)
{
    d0_options options = D0_INIT(d0_options);
    options.log = warn;
    d0_runtime *runtime = NULL;
    if (!asked->uses_mpi)
        require(d0_runtime_open(&runtime, &options));
#ifdef WITH_MPI
    else
        require(d0_mpi_open(&runtime, MPI_COMM_WORLD, &options));
#endif
    if (!runtime)
        bench_fail("--mpi needs libdim0-mpi, which this build lacks");
    if (d0_runtime_rank_count(runtime) > 1)
        bench_set_referee(ask_rank_0, runtime);
    return runtime;
}

void require(d0_status status)
{
    if (status != D0_OK)
        bench_fail("%s", d0_error_message());
}

void require_close(double value, double expected, double tolerance)
{
    require_within(value, expected, tolerance * fabs(expected));
}

void require_within(double value, double expected, double distance)
{
    if (!(fabs(value - expected) <= distance))
        bench_fail("wrong result: %.17g, where the host has %.17g", value, expected);
}
