/* libdim0-mpi: one runtime over the ranks of an MPI communicator. ranks.h has the rules. */
#ifndef DIM0_MPI_H
#define DIM0_MPI_H

#include <dim0/dim0.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As d0_runtime_open, on every rank of `communicator`, which it duplicates. Ranks on one machine
 * share out its devices. Close the runtime on every rank, before MPI_Finalize.
 *
 * A library thread communicates, so MPI needs MPI_THREAD_MULTIPLE. MPI_THREAD_SERIALIZED will do
 * for one runtime, if the program calls MPI only when d0_runtime_wait has left that idle.
 *
 * If MPI has not been initialised, this does so, and finalises it at exit. With a runtime still
 * open then, it does not, so that the launcher ends the other ranks. */
D0_API d0_status d0_mpi_open(d0_runtime **runtime, MPI_Comm communicator,
                             const d0_options *options);

#ifdef __cplusplus
}
#endif

#endif
