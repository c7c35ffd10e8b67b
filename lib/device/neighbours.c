#include "device/neighbours.h"

#include "base/text.h"

#include <sched.h>
#include <stdlib.h>

/* What a rank says of itself. */
typedef struct tenant {
    uint64_t machine;
    uint64_t cores; /* a hash of those that it may run on; 0 unless it uses the CPU */
    int64_t claim_count;
} tenant;

/* One of its picks. */
typedef struct claim {
    uint64_t card; /* 0 for a CPU, and for a device that cannot be told from others */
    int32_t is_kept;
    int32_t takes_rows;
} claim;

/* Every rank comes to the same table, so none need be told the outcome. */
typedef struct house {
    int rank, ranks;
    tenant *tenants;
    claim *claims;
    int64_t most_claims; /* the room that each rank has there */
} house;

static claim *claims_of(const house *self, int rank)
{
    return self->claims + rank * self->most_claims;
}

static bool is_neighbour(const house *self, int rank)
{
    const uint64_t machine = self->tenants[self->rank].machine;
    return rank == self->rank || (machine != 0 && self->tenants[rank].machine == machine);
}

#define FOR_NEIGHBOURS(rank, self)                                                                 \
    for (int rank = 0; (rank) < (self)->ranks; (rank)++)                                           \
        if (is_neighbour(self, rank))

#define FOR_CLAIMS(one, self, rank)                                                                \
    for (claim *one = claims_of(self, rank);                                                       \
         (one) < claims_of(self, rank) + (self)->tenants[rank].claim_count; (one)++)

/* ---- Cards ---- */

static uint64_t identity_of(const hardware *subject)
{
    if (subject->info.kind == D0_DEVICE_CPU || (!subject->has_uuid && !subject->has_address))
        return 0;
    const uint64_t hashes[] = {d0i_hash(subject->uuid, sizeof subject->uuid),
                               d0i_hash(subject->address, sizeof subject->address)};
    return d0i_hash(hashes, sizeof hashes) | 1;
}

/* Some drivers give all cards one address, so those that have this one's are counted off. */
static uint64_t card_of(const selection *chosen, const hardware *subject)
{
    const uint64_t identity = identity_of(subject);
    uint64_t earlier = 0;
    for (size_t i = 0; i < chosen->picks.count && identity != 0; i++) {
        const hardware *other = chosen->picks.items[i].subject;
        earlier += other->info.index < subject->info.index && other->card != subject->card &&
                   identity_of(other) == identity;
    }
    return identity + 2 * earlier;
}

static bool has_claim(const house *self, int rank, uint64_t card, bool kept_alone)
{
    FOR_CLAIMS (one, self, rank)
        if (one->card == card && (one->is_kept || !kept_alone))
            return true;
    return false;
}

static int count_claimants(const house *self, uint64_t card, bool kept_alone)
{
    int count = 0;
    FOR_NEIGHBOURS (rank, self)
        count += has_claim(self, rank, card, kept_alone);
    return count;
}

static int count_kept(const house *self, int rank)
{
    int count = 0;
    FOR_CLAIMS (one, self, rank)
        count += one->is_kept && one->takes_rows;
    return count;
}

static void give(const house *self, int rank, uint64_t card)
{
    FOR_CLAIMS (one, self, rank)
        one->is_kept |= one->card == card;
}

static void give_to_poorest(const house *self, uint64_t card)
{
    int poorest = -1;
    FOR_NEIGHBOURS (rank, self)
        if (has_claim(self, rank, card, false) &&
            (poorest < 0 || count_kept(self, rank) < count_kept(self, poorest)))
            poorest = rank;
    give(self, poorest, card);
}

static void share_least_used(const house *self, int rank)
{
    const claim *best = NULL;
    FOR_CLAIMS (one, self, rank)
        if (!one->is_kept && (!best || count_claimants(self, one->card, true) <
                                           count_claimants(self, best->card, true)))
            best = one;
    if (best)
        give(self, rank, best->card);
}

/* The cards that the fewest ranks see go first, since they leave the least choice. */
static void deal_cards(const house *self)
{
    int neighbours = 0;
    FOR_NEIGHBOURS (rank, self)
        neighbours++;
    for (int claimants = 1; claimants <= neighbours; claimants++)
        FOR_NEIGHBOURS (rank, self)
            FOR_CLAIMS (one, self, rank)
                if (!one->is_kept && count_claimants(self, one->card, true) == 0 &&
                    count_claimants(self, one->card, false) == claimants)
                    give_to_poorest(self, one->card);
    FOR_NEIGHBOURS (rank, self)
        if (count_kept(self, rank) == 0)
            share_least_used(self, rank);
}

/* ---- Cores ---- */

/* As the launcher has bound this rank. */
typedef struct binding_to_cores {
    uint64_t hash;
    int64_t first, count;
} binding_to_cores;

static binding_to_cores find_cores(void)
{
    binding_to_cores found = {1, 0, INT64_MAX};
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) == 0)
        return found;
    found = (binding_to_cores){d0i_hash(&allowed, sizeof allowed) | 1, 0, CPU_COUNT(&allowed)};
    while (!CPU_ISSET((size_t)found.first, &allowed))
        found.first++;
#endif
    return found;
}

/* Ranks that may run on the same cores divide them, and each gets at least one. */
static void share_cores(pick *cpu, const house *self, binding_to_cores cores)
{
    const int64_t units = cpu->subject->info.compute_units;
    const int64_t count = smaller(cores.count, units);
    int64_t place = 0;
    int64_t sharers = 0;
    FOR_NEIGHBOURS (rank, self) {
        const bool has_the_same = self->tenants[rank].cores == cores.hash;
        cpu->other_ranks += rank != self->rank && self->tenants[rank].cores != 0;
        place += has_the_same && rank < self->rank;
        sharers += has_the_same;
    }
    if (cpu->is_named || sharers == 0)
        return;
    const int64_t before = count * place / sharers;
    const int64_t own = larger(1, count * (place + 1) / sharers - before);
    const int64_t first = smaller(cores.first + before, units - own);
    cpu->weight *=
        (sharers > count ? (double)count / (double)sharers : (double)own) / (double)units;
    if (own >= cpu->parts && own < units)
        cpu->units = (range){first, first + own};
}

/* ---- All together ---- */

static d0_status gather_claims(house *self, const selection *chosen, peers *others)
{
    for (int rank = 0; rank < self->ranks; rank++)
        self->most_claims = larger(self->most_claims, self->tenants[rank].claim_count);
    self->claims = calloc((size_t)(self->ranks * self->most_claims) + 1, sizeof(claim));
    if (!self->claims)
        return FAIL_HOST_MEMORY();
    claim *own = claims_of(self, self->rank);
    for (size_t i = 0; i < chosen->picks.count; i++) {
        const pick *picked = &chosen->picks.items[i];
        const uint64_t card = card_of(chosen, picked->subject);
        own[i] = (claim){card, card == 0 || picked->is_named, !picked->float64_only};
    }
    return d0i_peers_gather(others, own, self->claims, (size_t)self->most_claims * sizeof(claim));
}

static void keep_own(selection *chosen, const house *self, binding_to_cores cores)
{
    const claim *own = claims_of(self, self->rank);
    size_t kept = 0;
    for (size_t i = 0; i < chosen->picks.count; i++) {
        pick picked = chosen->picks.items[i];
        if (picked.subject->info.kind == D0_DEVICE_CPU)
            share_cores(&picked, self, cores);
        else if (own[i].card != 0)
            picked.other_ranks = count_claimants(self, own[i].card, true) - 1;
        if (own[i].is_kept && own[i].card != 0 && !picked.is_named)
            picked.weight /= 1 + picked.other_ranks;
        if (own[i].is_kept)
            chosen->picks.items[kept++] = picked;
    }
    chosen->picks.count = kept;
}

d0_status d0i_share_with_neighbours(selection *chosen, peers *others)
{
    const d0_transport *transport = d0i_peers_transport(others);
    const binding_to_cores cores = find_cores();
    tenant own = {transport->machine, 0, (int64_t)chosen->picks.count};
    for (size_t i = 0; i < chosen->picks.count; i++)
        if (chosen->picks.items[i].subject->info.kind == D0_DEVICE_CPU)
            own.cores = cores.hash;
    house self = {.rank = transport->rank,
                  .ranks = transport->rank_count,
                  .tenants = calloc((size_t)transport->rank_count, sizeof(tenant))};
    d0_status status = self.tenants ? d0i_peers_gather(others, &own, self.tenants, sizeof own)
                                    : FAIL_HOST_MEMORY();
    if (status == D0_OK)
        status = gather_claims(&self, chosen, others);
    if (status == D0_OK) {
        deal_cards(&self);
        keep_own(chosen, &self, cores);
    }
    free(self.tenants);
    free(self.claims);
    return status;
}
