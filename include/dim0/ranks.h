/* Ranks: runtimes in several processes that split dimension 0 over all their devices. d0_mpi_open
 * makes them, and so does a d0_transport. Any other runtime is rank 0 of 1.
 *
 * Every rank makes the same calls in the same order, with the same global shapes, and a read gives
 * every rank the same values. Of host data that is passed for a split array, a rank touches its own
 * rows only; so do sources and sinks. Each rank holds all of a shared array. docs/clusters.md says
 * how a failure on one rank reaches the others. */
#ifndef DIM0_RANKS_H
#define DIM0_RANKS_H

#include <dim0/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* This process's rank, from 0, and the number of ranks. */
D0_API int d0_runtime_rank(const d0_runtime *runtime);
D0_API int d0_runtime_rank_count(const d0_runtime *runtime);

/* Waits for all ranks to call it. If any passes a failure, with this thread's message, or has alone
 * had a call fail since the last agreement, all return that failure, which names the rank. The
 * runtime stays usable, unless some rank had gone on to exchange data instead. A lone rank, and a
 * NULL runtime, return `status`. */
D0_API d0_status d0_runtime_agree(d0_runtime *runtime, d0_status status);

/* Returns `status` at once. A failure, with this thread's message, counts as a call that has failed
 * on this rank, of which the others hear at the next agreement or exchange. */
D0_API d0_status d0_runtime_note_failure(d0_runtime *runtime, d0_status status);

/* Waits for all ranks to call it, and fills `all` with `bytes` from each, in rank order. */
D0_API d0_status d0_runtime_gather(void *all, d0_runtime *runtime, const void *own, size_t bytes);

/* A split array of each rank's own rows, in rank order. `local_shape` differs between ranks in
 * dimension 0 alone. */
D0_API d0_status d0_array_from_local_rows(d0_array **array, d0_runtime *runtime, d0_type type,
                                          d0_shape local_shape, const void *data);

/* The rows of `array` that this rank holds. */
D0_API d0_status d0_array_local_rows(int64_t *first_row, int64_t *rows, const d0_array *array);

/* ---- A transport of your own, for d0_options. backing.h has the rules for its function. ---- */

/* What passes between this rank and one peer. Either size may be 0. */
typedef struct d0_parcel {
    const void *send;
    size_t send_bytes;
    void *receive;
    size_t receive_bytes;
} d0_parcel;

/* Start it with D0_INIT(d0_transport). It is copied. */
typedef struct d0_transport {
    size_t size;
    int rank;
    int rank_count;
    /* An all-to-all exchange, with a parcel for each rank; this rank's own is empty. Returns once
     * all are sent and received. It is called in the same order on every rank: by the thread that
     * opens the runtime, and from then on by one library thread. */
    d0_status (*exchange)(void *context, const d0_parcel *parcels);
    d0_release_fn release; /* may be NULL; d0_runtime_close calls it, and a failed open does not */
    void *context;
    /* Ranks with the same number here share out their machine's devices. 0 shares nothing. */
    uint64_t machine;
} d0_transport;

#ifdef __cplusplus
}
#endif

#endif
