#include "device/peers.h"

#include "base/numbers.h"
#include "base/sized.h"
#include "base/threads.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Enough for the subtrees of most scalar reductions, which then need no second exchange. */
enum { LOAD_BYTES = 216 };

typedef struct greeting {
    purpose purpose;
    uint32_t mishap_count;
    int32_t has_failed;
    char load[LOAD_BYTES];
} greeting;

/* Follows the greetings if anything is amiss. It has room for the start of a compiler's log. */
typedef struct report {
    int32_t status;
    char message[2044];
} report;

struct peers {
    d0_transport transport;
    /* Made ahead, so that a rank without memory can still say so. Records start with this rank's.
     */
    d0_parcel *parcels;
    greeting *greetings;
    report *reports;
    failure *parting;
    peer_traffic traffic;
};

/* ---- Opening and closing ---- */

static d0_status read_transport(d0_transport *transport, const d0_transport *given)
{
    TRY(read_sized(transport, sizeof *transport, given, "d0_transport"));
    if (transport->rank < 0 || transport->rank >= transport->rank_count)
        return FAIL(D0_ERR_ARGUMENT, "the transport says rank %d of %d", transport->rank,
                    transport->rank_count);
    return transport->exchange ? D0_OK
                               : FAIL(D0_ERR_ARGUMENT, "the transport has no exchange function");
}

d0_status d0i_peers_open(peers **opened, const d0_transport *given)
{
    d0_transport transport = D0_INIT(d0_transport);
    *opened = NULL;
    if (!given)
        return D0_OK;
    TRY(read_transport(&transport, given));
    const size_t ranks = (size_t)transport.rank_count;
    peers *self = malloc(sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    *self = (peers){.transport = transport,
                    .parcels = calloc(ranks, sizeof(d0_parcel)),
                    .greetings = calloc(ranks, sizeof(greeting)),
                    .reports = calloc(ranks, sizeof(report))};
    if (!self->parcels || !self->greetings || !self->reports) {
        d0i_peers_close(self, false);
        return FAIL_HOST_MEMORY();
    }
    *opened = self;
    return D0_OK;
}

void d0i_peers_close(peers *self, bool releases_transport)
{
    if (!self)
        return;
    if (releases_transport && self->transport.release)
        self->transport.release(self->transport.context);
    d0i_failure_release(self->parting);
    free(self->parcels);
    free(self->greetings);
    free(self->reports);
    free(self);
}

const d0_transport *d0i_peers_transport(const peers *self)
{
    static const d0_transport alone = {.size = sizeof alone, .rank_count = 1};
    return self ? &self->transport : &alone;
}

bool d0i_peers_have_parted(const peers *self)
{
    return self->parting != NULL;
}

peer_traffic d0i_peers_traffic(const peers *self)
{
    return self->traffic;
}

/* ---- Passing bytes ---- */

static d0_status part(peers *self, d0_status status)
{
    self->parting = d0i_failure_capture(status);
    return status;
}

static d0_status pass_parcels(peers *self)
{
    const d0_transport *transport = &self->transport;
    self->parcels[transport->rank] = (d0_parcel){0};
    for (int rank = 0; rank < transport->rank_count; rank++)
        self->traffic.sent_bytes += self->parcels[rank].send_bytes;
    const double start = d0i_clock_seconds();
    d0i_error_clear();
    const d0_status status = d0i_error_from_user(
        transport->exchange(transport->context, self->parcels), "the transport");
    self->traffic.seconds += d0i_clock_seconds() - start;
    return status == D0_OK ? D0_OK : part(self, status);
}

/* Bruck's all-gather: each round doubles the records that a rank has, so it sends log2 messages. */
static d0_status circulate(peers *self, void *records, size_t bytes)
{
    const int64_t rank = self->transport.rank;
    const int64_t ranks = self->transport.rank_count;
    for (int64_t known = 1; known < ranks; known *= 2) {
        d0_parcel *to = &self->parcels[(rank + ranks - known) % ranks];
        d0_parcel *from = &self->parcels[(rank + known) % ranks];
        memset(self->parcels, 0, (size_t)ranks * sizeof *self->parcels);
        to->send = records;
        from->receive = (char *)records + (size_t)known * bytes;
        to->send_bytes = from->receive_bytes = (size_t)smaller(known, ranks - known) * bytes;
        TRY(pass_parcels(self));
    }
    return D0_OK;
}

static int place_of(const peers *self, int rank)
{
    return (rank - self->transport.rank + self->transport.rank_count) % self->transport.rank_count;
}

static const greeting *greeting_of(const peers *self, int rank)
{
    return &self->greetings[place_of(self, rank)];
}

static bool rides_the_greeting(const peers *self, const meeting *held)
{
    bool fits = held->sends_alike;
    for (int rank = 0; fits && rank < self->transport.rank_count; rank++)
        fits = held->parcels[rank].receive_bytes <= LOAD_BYTES;
    return fits;
}

static d0_status greet(peers *self, const meeting *held)
{
    const d0_parcel *own = held->parcels ? &held->parcels[self->transport.rank] : NULL;
    self->greetings[0] = (greeting){held->purpose, held->seen.count, held->cause != NULL, {0}};
    if (own && own->send_bytes > 0 && !held->cause && rides_the_greeting(self, held))
        memcpy(self->greetings[0].load, own->send, own->send_bytes);
    return circulate(self, self->greetings, sizeof(greeting));
}

static d0_status deliver(peers *self, const meeting *held)
{
    const int ranks = self->transport.rank_count;
    if (rides_the_greeting(self, held)) {
        for (int rank = 0; rank < ranks; rank++)
            if (held->parcels[rank].receive_bytes > 0)
                memcpy(held->parcels[rank].receive, greeting_of(self, rank)->load,
                       held->parcels[rank].receive_bytes);
        return D0_OK;
    }
    const d0_parcel own = held->parcels[self->transport.rank];
    if (own.send_bytes > 0 && own.send != own.receive)
        memmove(own.receive, own.send, own.send_bytes);
    memcpy(self->parcels, held->parcels, (size_t)ranks * sizeof *self->parcels);
    return pass_parcels(self);
}

/* ---- What is amiss ---- */

/* Each is the lowest such rank, or -1. */
typedef struct findings {
    int straying; /* its purpose is not rank 0's */
    int unlucky;  /* it has seen the most mishaps, where ranks differ in that */
    int failing;
    int closing;
} findings;

static findings examine(const peers *self)
{
    findings found = {-1, -1, -1, -1};
    const greeting *first = greeting_of(self, 0);
    int most = 0;
    bool counts_differ = false;
    for (int rank = 0; rank < self->transport.rank_count; rank++) {
        const greeting *theirs = greeting_of(self, rank);
        if (found.straying < 0 && memcmp(&theirs->purpose, &first->purpose, sizeof(purpose)) != 0)
            found.straying = rank;
        if (found.failing < 0 && theirs->has_failed)
            found.failing = rank;
        if (found.closing < 0 && theirs->purpose.occasion == CLOSING)
            found.closing = rank;
        counts_differ |= theirs->mishap_count != first->mishap_count;
        most = theirs->mishap_count > greeting_of(self, most)->mishap_count ? rank : most;
    }
    found.unlucky = counts_differ ? most : -1;
    return found;
}

static d0_status share_reports(peers *self, const meeting *held)
{
    const failure *told = held->cause ? held->cause : held->seen.latest;
    report *own = memset(&self->reports[0], 0, sizeof *own);
    if (told) {
        own->status = told->status;
        snprintf(own->message, sizeof own->message, "%s", told->message);
    }
    TRY(circulate(self, self->reports, sizeof(report)));
    for (int rank = 0; rank < self->transport.rank_count; rank++)
        self->reports[rank].message[sizeof own->message - 1] = '\0';
    return D0_OK;
}

static bool all_fail_alike(const peers *self)
{
    bool alike = true;
    for (int place = 0; place < self->transport.rank_count; place++)
        alike &= self->greetings[place].has_failed &&
                 strcmp(self->reports[place].message, self->reports[0].message) == 0;
    return alike;
}

/* A failure that an earlier meeting passed on names its rank already. */
static d0_status blame(const peers *self, meeting *held, int rank)
{
    const report *theirs = &self->reports[place_of(self, rank)];
    held->culprit = rank;
    if (all_fail_alike(self) && held->cause)
        return d0i_failure_raise(held->cause);
    if (strstr(theirs->message, "on rank "))
        return FAIL((d0_status)theirs->status, "%s", theirs->message);
    return FAIL((d0_status)theirs->status, "on rank %d: %s", rank, theirs->message);
}

typedef struct deed {
    char chars[96];
} deed;

static deed describe(const purpose *of)
{
    static const char *const verbs[] = {
        [REDUCING] = "reduces", [READING] = "reads", [MOVING] = "moves"};
    deed text = {"waits or agrees"};
    if (of->occasion == GATHERING)
        snprintf(text.chars, sizeof text.chars, "gathers %" PRId64 " bytes", of->width);
    else if (of->occasion >= REDUCING && of->occasion <= MOVING)
        snprintf(text.chars, sizeof text.chars, "%s %" PRId64 " rows of %" PRId64 " %s",
                 verbs[of->occasion], of->rows, of->width,
                 of->occasion == REDUCING ? "elements" : "bytes");
    return text;
}

static d0_status explain(const peers *self, meeting *held, findings found)
{
    if (found.unlucky >= 0 || found.failing >= 0)
        return blame(self, held, found.unlucky >= 0 ? found.unlucky : found.failing);
    if (found.closing >= 0) {
        const char *last_error = self->reports[place_of(self, found.closing)].message;
        held->culprit = found.closing;
        return FAIL(D0_ERR_STATE, "on rank %d: the runtime was closed before this call%s%s",
                    found.closing, *last_error ? ", and the last error there was: " : "",
                    last_error);
    }
    const deed first = describe(&greeting_of(self, 0)->purpose);
    const deed other = describe(&greeting_of(self, found.straying)->purpose);
    return FAIL(D0_ERR_SHAPE, "the ranks made different calls: rank 0 %s, but rank %d %s",
                first.chars, found.straying,
                strcmp(first.chars, other.chars) != 0 ? other.chars
                                                      : "does so with other arguments");
}

/* ---- Meetings ---- */

d0_status d0i_peers_meet(peers *self, meeting *held)
{
    held->culprit = -1;
    TRY(d0i_failure_raise(self->parting));
    self->traffic.meetings++;
    TRY(greet(self, held));
    const findings found = examine(self);
    if (found.straying < 0 && found.unlucky < 0 && found.failing < 0)
        return held->parcels ? deliver(self, held) : D0_OK;
    TRY(share_reports(self, held));
    const d0_status status = explain(self, held, found);
    const bool is_in_step =
        found.straying < 0 && (found.unlucky < 0 || held->purpose.occasion == AGREEING);
    return is_in_step ? status : part(self, status);
}

d0_status d0i_peers_agree(peers *self, d0_status status)
{
    if (d0i_peers_transport(self)->rank_count == 1)
        return status;
    failure *cause = status == D0_OK ? NULL : d0i_failure_capture(status);
    status = d0i_peers_meet(
        self, &(meeting){.purpose = {.occasion = AGREEING, .rows = 1}, .cause = cause});
    d0i_failure_release(cause);
    return status;
}

d0_status d0i_peers_gather(peers *self, const void *own, void *all, size_t bytes)
{
    const size_t ranks = (size_t)self->transport.rank_count;
    d0_parcel *parcels = calloc(ranks, sizeof *parcels);
    if (!parcels)
        return FAIL_HOST_MEMORY();
    for (size_t rank = 0; rank < ranks; rank++)
        parcels[rank] = (d0_parcel){own, bytes, (char *)all + rank * bytes, bytes};
    const d0_status status =
        d0i_peers_meet(self, &(meeting){.purpose = {GATHERING, 1, (int64_t)bytes, 0},
                                        .parcels = parcels,
                                        .sends_alike = true});
    free(parcels);
    return status;
}
