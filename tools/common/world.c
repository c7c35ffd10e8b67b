#include "world.h"

#include "console.h"
#include "interrupt.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_MPI
#include <dim0/mpi.h>
#endif

static bool has_ranks;
static atomic_bool all_are_interrupted;

#ifdef WITH_MPI
static d0_status open_ranks(d0_runtime **runtime, const d0_options *options)
{
    const d0_status status = d0_mpi_open(runtime, MPI_COMM_WORLD, options);
    int rank = 0, is_initialised = 0;
    MPI_Initialized(&is_initialised);
    has_ranks = is_initialised;
    if (has_ranks)
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    console_set_rank(rank);
    if (rank > 0)
        (void)!freopen("/dev/null", "w", stdout);
    return status;
}

static void leave_ranks(void)
{
    MPI_Finalize();
}
#else
static d0_status open_ranks(d0_runtime **runtime, const d0_options *options)
{
    (void)runtime;
    (void)options;
    return d0_error_set(D0_ERR_UNSUPPORTED, "--mpi needs MPI, and this was built without it");
}

static void leave_ranks(void)
{
}
#endif

d0_status world_open(d0_runtime **runtime, char *program, bool uses_mpi)
{
    d0_options options = D0_INIT(d0_options);
    options.log = console_warning;
    options.log_context = program;
    return uses_mpi ? open_ranks(runtime, &options) : d0_runtime_open(runtime, &options);
}

/* The caller frees *all. */
static d0_status gather(void **all, d0_runtime *runtime, const void *own, size_t bytes)
{
    *all = calloc((size_t)d0_runtime_rank_count(runtime), bytes);
    return *all ? d0_runtime_gather(*all, runtime, own, bytes)
                : d0_error_set(D0_ERR_MEMORY, "out of memory");
}

d0_status world_least(int64_t *value, d0_runtime *runtime)
{
    void *gathered = NULL;
    const d0_status status = gather(&gathered, runtime, value, sizeof *value);
    const int64_t *all = gathered;
    for (int rank = 0; all && rank < d0_runtime_rank_count(runtime) && !status; rank++)
        *value = all[rank] < *value ? all[rank] : *value;
    free(gathered);
    return status;
}

d0_status world_check_same(d0_runtime *runtime, int64_t value, const char *what)
{
    void *gathered = NULL;
    d0_status status = gather(&gathered, runtime, &value, sizeof value);
    const int64_t *all = gathered;
    for (int rank = 1; all && rank < d0_runtime_rank_count(runtime) && !status; rank++)
        if (all[rank] != all[0])
            status = d0_error_set(D0_ERR_IO,
                                  "the ranks differ in %s: %lld on rank 0, but %lld on rank %d",
                                  what, (long long)all[0], (long long)all[rank], rank);
    free(gathered);
    return status;
}

d0_status world_print(d0_runtime *runtime, const char *lines, bool once)
{
    char own[4096] = "";
    void *all = NULL;
    if (d0_runtime_rank_count(runtime) == 1) {
        console_note("%s", lines);
        return D0_OK;
    }
    snprintf(own, sizeof own, "%s", lines);
    const d0_status status = gather(&all, runtime, own, sizeof own);
    for (int rank = 0; all && rank < d0_runtime_rank_count(runtime) && !status; rank++) {
        const char *theirs = (char *)all + (size_t)rank * sizeof own;
        if (once && rank > 0 && strcmp(theirs, theirs - sizeof own) == 0)
            continue;
        char *rest = memcpy(own, theirs, sizeof own);
        for (const char *line = NULL; (line = strsep(&rest, "\n")) && *line;)
            console_note("rank %d: %s\n", rank, line);
    }
    free(all);
    return status;
}

d0_status world_share_interrupt(d0_runtime *runtime)
{
    int64_t negated = -interrupt_signal();
    const d0_status status = world_least(&negated, runtime);
    if (!status && negated != 0) {
        interrupt_adopt((int)-negated);
        all_are_interrupted = true;
    }
    return status;
}

bool world_is_interrupted(void)
{
    return has_ranks ? all_are_interrupted : interrupt_signal() != 0;
}

d0_status world_agree(d0_runtime *runtime, d0_status status)
{
    status = d0_runtime_agree(runtime, status);
    if (!status)
        console_tell_own_errors();
    return status;
}

void world_allow_interrupt(d0_runtime **runtime, d0_status outcome)
{
    interrupt_note_outcome(outcome);
    /* The first rank to die would have the launcher kill the others, before they have tidied up. */
    if (has_ranks && interrupt_signal()) {
        if (*runtime)
            (void)d0_runtime_cancel(*runtime);
        (void)d0_runtime_close(runtime);
        leave_ranks();
    }
    interrupt_allow();
}
