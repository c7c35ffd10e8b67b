#include "channel.h"

#include <sched.h>
#include <time.h>

/* MPI counts in int, so a parcel goes in pieces. */
static const size_t PIECE_BYTES = (size_t)1 << 30;

/* MPI's own waits spin, on a core that a CPU device may need. So this one yields, and after a while
 * sleeps. Large messages get longer, since some move only while both ends poll. */
static const double POLLING_SECONDS = 1e-3, POLLING_SECONDS_A_BYTE = 4e-9;
static const double LONGEST_NAP_SECONDS = 2e-3, NAP_SHARE = 0.05;

d0_status d0m_check(int code, const char *call)
{
    char words[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    if (code == MPI_SUCCESS)
        return D0_OK;
    MPI_Error_string(code, words, &length);
    return FAIL(D0_ERR_IO, "%s failed: %s", call, words);
}

d0_status d0m_channel_open(channel *self, MPI_Comm given)
{
    *self = (channel){.communicator = MPI_COMM_NULL};
    TRY(d0m_check(MPI_Comm_dup(given, &self->communicator), "MPI_Comm_dup"));
    TRY(d0m_check(MPI_Comm_set_errhandler(self->communicator, MPI_ERRORS_RETURN),
                  "MPI_Comm_set_errhandler"));
    TRY(d0m_check(MPI_Comm_rank(self->communicator, &self->rank), "MPI_Comm_rank"));
    TRY(d0m_check(MPI_Comm_size(self->communicator, &self->rank_count), "MPI_Comm_size"));
    self->requests = calloc(2 * (size_t)self->rank_count, sizeof(MPI_Request));
    self->has_failed = !self->requests;
    return self->requests ? D0_OK : FAIL_HOST_MEMORY();
}

void d0m_channel_close(channel *self)
{
    int is_finalised = 0;
    MPI_Finalized(&is_finalised);
    if (self->communicator != MPI_COMM_NULL && !is_finalised && !self->has_failed)
        MPI_Comm_free(&self->communicator);
    free(self->requests);
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static d0_status await(const channel *self, int count, size_t bytes)
{
    const double start = seconds_now();
    const double polling = POLLING_SECONDS + POLLING_SECONDS_A_BYTE * (double)bytes;
    for (;;) {
        int is_done = 0;
        TRY(d0m_check(MPI_Testall(count, self->requests, &is_done, MPI_STATUSES_IGNORE),
                      "MPI_Testall"));
        if (is_done)
            return D0_OK;
        const double waited = seconds_now() - start;
        const double nap =
            NAP_SHARE * waited < LONGEST_NAP_SECONDS ? NAP_SHARE * waited : LONGEST_NAP_SECONDS;
        if (waited < polling)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * nap)}, NULL);
    }
}

static int piece_of(size_t bytes, size_t done)
{
    return (int)(bytes <= done ? 0 : bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES);
}

/* One piece of each parcel, from the byte `done` on. *moved gets their bytes. */
static d0_status exchange_pieces(size_t *moved, channel *self, const d0_parcel *parcels,
                                 size_t done)
{
    int count = 0;
    *moved = 0;
    for (int peer = 0; peer < self->rank_count; peer++) {
        const int bytes = piece_of(parcels[peer].receive_bytes, done);
        *moved += (size_t)bytes;
        if (bytes > 0)
            TRY(d0m_check(MPI_Irecv((char *)parcels[peer].receive + done, bytes, MPI_BYTE, peer, 0,
                                    self->communicator, &self->requests[count++]),
                          "MPI_Irecv"));
    }
    /* Each rank starts with its next, so that all do not send to one at once. */
    for (int turn = 1; turn < self->rank_count; turn++) {
        const int peer = (self->rank + turn) % self->rank_count;
        const int bytes = piece_of(parcels[peer].send_bytes, done);
        *moved += (size_t)bytes;
        if (bytes > 0)
            TRY(d0m_check(MPI_Isend((const char *)parcels[peer].send + done, bytes, MPI_BYTE, peer,
                                    0, self->communicator, &self->requests[count++]),
                          "MPI_Isend"));
    }
    return count > 0 ? await(self, count, *moved) : D0_OK;
}

d0_status d0m_channel_exchange(void *context, const d0_parcel *parcels)
{
    channel *self = context;
    int is_finalised = 0;
    MPI_Finalized(&is_finalised);
    if (is_finalised)
        return FAIL(D0_ERR_STATE, "MPI has been finalised; close the runtime before MPI_Finalize");
    d0_status status = D0_OK;
    for (size_t done = 0, moved = PIECE_BYTES; !status && moved >= PIECE_BYTES; done += PIECE_BYTES)
        status = exchange_pieces(&moved, self, parcels, done);
    self->has_failed |= status != D0_OK;
    return status;
}
