/* Starting and ending MPI, and a runtime over a channel. */
#include "channel.h"

#include <dim0/mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

/* Those that are open, or have failed. MPI_Finalize would wait for ranks that wait for these. */
static atomic_int busy_channels;

/* The child of a fork inherits the handler, but is no rank. */
static pid_t initialiser;

static void finalise(void)
{
    int is_finalised = 0;
    if (getpid() != initialiser)
        return;
    MPI_Finalized(&is_finalised);
    if (!is_finalised && busy_channels == 0)
        MPI_Finalize();
}

static d0_status initialise(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int is_initialised = 0, is_finalised = 0, level = 0, code = MPI_SUCCESS;
    MPI_Finalized(&is_finalised);
    if (is_finalised)
        return FAIL(D0_ERR_STATE, "MPI has been finalised, and cannot start again");
    pthread_mutex_lock(&lock);
    MPI_Initialized(&is_initialised);
    if (!is_initialised)
        code = MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    if (!is_initialised && code == MPI_SUCCESS) {
        initialiser = getpid();
        (void)atexit(finalise);
    }
    pthread_mutex_unlock(&lock);
    return d0m_check(code, "MPI_Init_thread");
}

static d0_status check_thread_level(void)
{
    int level = MPI_THREAD_SINGLE;
    TRY(d0m_check(MPI_Query_thread(&level), "MPI_Query_thread"));
    if (level < MPI_THREAD_SERIALIZED)
        return FAIL(D0_ERR_UNSUPPORTED,
                    "MPI runs with %s, but dim0 communicates from a thread of its own; ask "
                    "MPI_Init_thread for MPI_THREAD_MULTIPLE",
                    level == MPI_THREAD_SINGLE ? "MPI_THREAD_SINGLE" : "MPI_THREAD_FUNNELED");
    if (level < MPI_THREAD_MULTIPLE && busy_channels > 0)
        return FAIL(D0_ERR_UNSUPPORTED, "a second runtime needs MPI_THREAD_MULTIPLE, but MPI runs "
                                        "with MPI_THREAD_SERIALIZED");
    return D0_OK;
}

static d0_status check_communicator(MPI_Comm communicator)
{
    int is_between_groups = 0;
    if (communicator == MPI_COMM_NULL)
        return FAIL(D0_ERR_ARGUMENT, "the communicator is MPI_COMM_NULL");
    TRY(d0m_check(MPI_Comm_test_inter(communicator, &is_between_groups), "MPI_Comm_test_inter"));
    return is_between_groups ? FAIL(D0_ERR_ARGUMENT, "a runtime cannot span an intercommunicator")
                             : D0_OK;
}

/* Collective, so that a rank that refuses leaves none waiting for its thread. */
static d0_status agree(const channel *self, d0_status status)
{
    char message[256] = "";
    const int own = status ? self->rank : self->rank_count;
    int first = own, code = (int)status;
    TRY(d0m_check(MPI_Allreduce(&own, &first, 1, MPI_INT, MPI_MIN, self->communicator),
                  "MPI_Allreduce"));
    if (first == self->rank_count)
        return D0_OK;
    snprintf(message, sizeof message, "%s", d0_error_message());
    TRY(d0m_check(MPI_Bcast(&code, 1, MPI_INT, first, self->communicator), "MPI_Bcast"));
    TRY(d0m_check(MPI_Bcast(message, sizeof message, MPI_CHAR, first, self->communicator),
                  "MPI_Bcast"));
    return FAIL((d0_status)code, "on rank %d: %s", first, message);
}

/* One more than the lowest rank on this machine. */
static d0_status number_machine(uint64_t *machine, const channel *self)
{
    MPI_Comm neighbours = MPI_COMM_NULL;
    int lowest = self->rank;
    TRY(d0m_check(MPI_Comm_split_type(self->communicator, MPI_COMM_TYPE_SHARED, self->rank,
                                      MPI_INFO_NULL, &neighbours),
                  "MPI_Comm_split_type"));
    const int code = MPI_Bcast(&lowest, 1, MPI_INT, 0, neighbours);
    MPI_Comm_free(&neighbours);
    *machine = (uint64_t)lowest + 1;
    return d0m_check(code, "MPI_Bcast");
}

static void release(void *context)
{
    channel *self = context;
    d0m_channel_close(self);
    busy_channels -= !self->has_failed;
    free(self);
}

static d0_status read_options(d0_options *chosen, const d0_options *given)
{
    TRY(read_sized(chosen, sizeof *chosen, given, "d0_options"));
    chosen->size = sizeof *chosen;
    return chosen->transport ? FAIL(D0_ERR_ARGUMENT, "the options have a transport already")
                             : D0_OK;
}

static d0_status open_over(d0_runtime **runtime, channel *link, const d0_options *options,
                           d0_status threads)
{
    d0_options chosen;
    d0_transport transport = D0_INIT(d0_transport);
    TRY(agree(link, threads ? threads : read_options(&chosen, options)));
    TRY(number_machine(&transport.machine, link));
    transport.rank = link->rank;
    transport.rank_count = link->rank_count;
    transport.exchange = d0m_channel_exchange;
    transport.release = release;
    transport.context = link;
    chosen.transport = &transport;
    return d0_runtime_open(runtime, &chosen);
}

d0_status d0_mpi_open(d0_runtime **runtime, MPI_Comm communicator, const d0_options *options)
{
    REQUIRE(runtime);
    *runtime = NULL;
    TRY(initialise());
    const d0_status threads = check_thread_level();
    /* The first runtime's thread may be in MPI now. */
    if (threads && busy_channels > 0)
        return threads;
    TRY(check_communicator(communicator));
    busy_channels++;
    channel *link = malloc(sizeof *link);
    if (!link)
        return FAIL_HOST_MEMORY();
    d0_status status = d0m_channel_open(link, communicator);
    if (!status)
        status = open_over(runtime, link, options, threads);
    if (status)
        release(link);
    return status;
}
