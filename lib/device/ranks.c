#include "device/ranks.h"

#include "base/numbers.h"
#include "base/text.h"
#include "device/event.h"

#include <stdlib.h>
#include <string.h>

d0_status d0i_ranks_start(d0_runtime *runtime)
{
    const int ranks = runtime->transport.rank_count;
    runtime->rank_weights = calloc((size_t)ranks, sizeof *runtime->rank_weights);
    if (!runtime->rank_weights)
        return FAIL_HOST_MEMORY();
    if (ranks == 1)
        return D0_OK;
    TRY(d0i_memory_on_host(&runtime->exchange_turn, 0));
    return d0i_lane_start(&runtime->rank_lane, runtime, NULL, "dim0-ranks");
}

int d0_runtime_rank(const d0_runtime *runtime)
{
    return runtime ? runtime->transport.rank : 0;
}

int d0_runtime_rank_count(const d0_runtime *runtime)
{
    return runtime ? runtime->transport.rank_count : 1;
}

/* ---- Mishaps ---- */

static mishaps *own_mishaps(d0_runtime *runtime)
{
    return &runtime->mishaps[d0i_is_loop_runner(runtime)];
}

mishaps d0i_mishaps_get(d0_runtime *runtime)
{
    pthread_mutex_lock(&runtime->handle_lock);
    const mishaps seen = *own_mishaps(runtime);
    d0i_failure_retain(seen.latest);
    pthread_mutex_unlock(&runtime->handle_lock);
    return seen;
}

void d0i_mishaps_set(d0_runtime *runtime, mishaps seen)
{
    pthread_mutex_lock(&runtime->handle_lock);
    d0i_failure_release(own_mishaps(runtime)->latest);
    *own_mishaps(runtime) = seen;
    pthread_mutex_unlock(&runtime->handle_lock);
}

d0_status d0i_note_outcome(d0_runtime *runtime, d0_status status)
{
    if (status == D0_OK || status == D0_ERR_TIMEOUT || runtime->transport.rank_count == 1)
        return status;
    pthread_mutex_lock(&runtime->handle_lock);
    mishaps *seen = own_mishaps(runtime);
    d0i_failure_release(seen->latest);
    *seen = (mishaps){seen->count + 1, d0i_failure_capture(status)};
    pthread_mutex_unlock(&runtime->handle_lock);
    return status;
}

d0_status d0_runtime_note_failure(d0_runtime *runtime, d0_status status)
{
    return runtime ? d0i_note_outcome(runtime, status) : status;
}

/* ---- A meeting as a task ---- */

typedef struct appointment {
    occasion occasion;
    failure *cause; /* may be NULL */
    const void *own;
    void *all;
    size_t bytes;
    int culprit;
} appointment;

typedef struct exchange {
    step step;
    meeting held;
    appointment *asked; /* NULL unless the caller waits for it */
    d0_parcel parcels[];
} exchange;

static d0_status run_exchange(step *action, task *work)
{
    static const failure no_memory = {.status = D0_ERR_MEMORY, .message = "out of host memory"};
    exchange *self = (exchange *)action;
    const failure *own = self->asked ? self->asked->cause : work->failure;
    self->held.cause = own || !work->incomplete ? own : &no_memory;
    const d0_status status = d0i_peers_meet(work->lane->runtime->peers, &self->held);
    if (self->asked)
        self->asked->culprit = self->held.culprit;
    return status;
}

static void destroy_exchange(step *action)
{
    d0i_failure_release(((exchange *)action)->held.seen.latest);
    free(action);
}

/* The task owns *added, whose parcels are yet to be filled. */
static d0_status create_task(task **created, exchange **added, d0_event *call, purpose why)
{
    d0_runtime *runtime = call->runtime;
    TRY(d0i_task_create(created, call, &runtime->rank_lane));
    exchange *self = *added =
        calloc(1, sizeof *self + (size_t)runtime->transport.rank_count * sizeof(d0_parcel));
    if (self) {
        self->step = (step){run_exchange, destroy_exchange, NULL};
        self->held = (meeting){.purpose = why, .seen = d0i_mishaps_get(runtime)};
    }
    (*created)->runs_after_failure = true;
    d0i_task_uses(*created, runtime->exchange_turn, USE_WRITE);
    d0i_task_step(*created, (step *)self);
    if (self && !(*created)->incomplete)
        return D0_OK;
    d0i_task_release(*created);
    *created = NULL;
    return FAIL_HOST_MEMORY();
}

static char *address_of(location at)
{
    return at.block ? at.block->host + at.offset : NULL;
}

d0_status d0i_exchange_create(task **created, d0_event *call, const parcel *parcels, purpose why,
                              bool sends_alike)
{
    exchange *self = NULL;
    TRY(create_task(created, &self, call, why));
    self->held.parcels = self->parcels;
    self->held.sends_alike = sends_alike;
    for (int peer = 0; peer < call->runtime->transport.rank_count; peer++) {
        const parcel *given = &parcels[peer];
        self->parcels[peer] = (d0_parcel){address_of(given->send), given->send_bytes,
                                          address_of(given->receive), given->receive_bytes};
        d0i_task_uses(*created, given->send.block, USE_READ | USE_CHAINED);
        d0i_task_uses(*created, given->receive.block, USE_WRITE);
    }
    return D0_OK;
}

/* ---- Meetings that the caller waits for ---- */

static d0_status queue_meeting(task **queued, d0_event *errand, appointment *asked)
{
    d0_runtime *runtime = errand->runtime;
    exchange *self = NULL;
    TRY(create_task(queued, &self, errand,
                    (purpose){asked->occasion, 1, (int64_t)asked->bytes, 0}));
    for (size_t peer = 0; asked->all && peer < (size_t)runtime->transport.rank_count; peer++)
        self->parcels[peer] = (d0_parcel){asked->own, asked->bytes,
                                          (char *)asked->all + peer * asked->bytes, asked->bytes};
    self->held.parcels = self->parcels;
    self->held.sends_alike = true;
    self->asked = asked;
    if (asked->occasion == AGREEING)
        d0i_mishaps_set(runtime, (mishaps){0});
    d0i_scheduler_commit(*queued);
    return D0_OK;
}

/* As an errand, since its failure is this call's alone, and no later wait's. */
static d0_status attend(d0_runtime *runtime, appointment *asked)
{
    d0_event *call = NULL;
    d0_event *errand = NULL;
    task *queued = NULL;
    TRY(d0i_call_begin(&call, runtime));
    d0_status status = d0i_errand_begin(&errand, runtime);
    if (status == D0_OK) {
        status = queue_meeting(&queued, errand, asked);
        d0i_errand_end(errand);
    }
    TRY(d0i_call_end(call, status, NULL));
    status = d0i_scheduler_wait_for(queued, d0i_deadline_in(D0_FOREVER));
    d0i_task_release(queued);
    return status;
}

static d0_status meet(d0_runtime *runtime, appointment asked, d0_status status)
{
    if (runtime->transport.rank_count == 1) {
        if (status == D0_OK && asked.bytes > 0)
            memmove(asked.all, asked.own, asked.bytes);
        return status;
    }
    asked.cause = status == D0_OK ? NULL : d0i_failure_capture(status);
    status = attend(runtime, &asked);
    d0i_failure_release(asked.cause);
    return status;
}

d0_status d0i_ranks_vote(d0_runtime *runtime, d0_status status, const void *own, void *all,
                         size_t bytes)
{
    return meet(runtime, (appointment){AGREEING, NULL, own, all, bytes, -1}, status);
}

d0_status d0_runtime_agree(d0_runtime *runtime, d0_status status)
{
    return runtime ? d0i_ranks_vote(runtime, status, NULL, NULL, 0) : status;
}

d0_status d0_runtime_gather(void *all, d0_runtime *runtime, const void *own, size_t bytes)
{
    REQUIRE(runtime);
    if (bytes > 0 && (!all || !own))
        return d0i_note_outcome(
            runtime, FAIL(D0_ERR_ARGUMENT, "d0_runtime_gather: '%s' is NULL", all ? "own" : "all"));
    return meet(runtime, (appointment){GATHERING, NULL, own, all, bytes, -1}, D0_OK);
}

d0_status d0i_ranks_part(d0_runtime *runtime, failure *untold, const failure *last_error)
{
    if (runtime->transport.rank_count == 1 || d0i_peers_have_parted(runtime->peers))
        return D0_OK;
    /* It may come from outside the runtime, as a missing file does. */
    if (last_error) {
        mishaps seen = d0i_mishaps_get(runtime);
        const d0_status status = seen.latest ? seen.latest->status : D0_ERR_STATE;
        d0i_failure_release(seen.latest);
        seen.latest = d0i_failure_capture(FAIL(status, "%s", last_error->message));
        d0i_mishaps_set(runtime, seen);
    }
    appointment farewell = {.occasion = CLOSING, .cause = untold, .culprit = -1};
    const d0_status status = attend(runtime, &farewell);
    return farewell.culprit == runtime->transport.rank ? D0_OK : status;
}

/* ---- What each rank has ---- */

typedef struct means {
    long double weight; /* a sum of finite doubles */
    int64_t scratch_budget;
    uint64_t models;
} means;

/* A hash of the distinct models, in their order. The first updates the shared arrays. */
static uint64_t hash_models(const d0_runtime *runtime)
{
    uint64_t hashes[3] = {0};
    for (int i = 0; i < runtime->device_count; i++) {
        const hardware *one = &runtime->devices[i].hardware;
        if (i > 0 && are_alike(one, &runtime->devices[i - 1].hardware))
            continue;
        hashes[1] = d0i_hash(one->info.name, strlen(one->info.name));
        hashes[2] = d0i_hash(one->info.driver, strlen(one->info.driver));
        hashes[0] = d0i_hash(hashes, sizeof hashes);
    }
    return hashes[0];
}

static void find_means(means *own, d0_runtime *runtime)
{
    memset(own, 0, sizeof *own); /* the padding is sent too */
    own->scratch_budget = INT64_MAX;
    pthread_mutex_lock(&runtime->plan_lock);
    own->models = hash_models(runtime);
    for (int i = 0; i < runtime->device_count; i++) {
        const device *local = &runtime->devices[i];
        if (local->loss)
            continue;
        own->weight += local->hardware.info.float64_only ? 0 : local->hardware.info.weight;
        own->scratch_budget = smaller(own->scratch_budget, d0i_scratch_budget(local));
    }
    pthread_mutex_unlock(&runtime->plan_lock);
}

d0_status d0i_ranks_compare(d0_runtime *runtime)
{
    means own;
    means *all = calloc((size_t)runtime->transport.rank_count, sizeof *all);
    if (!all)
        return d0i_note_outcome(runtime, FAIL_HOST_MEMORY());
    find_means(&own, runtime);
    const d0_status status = d0_runtime_gather(all, runtime, &own, sizeof own);
    pthread_mutex_lock(&runtime->plan_lock);
    for (int rank = 0; rank < runtime->transport.rank_count && status == D0_OK; rank++) {
        /* The devices that were given weight may be lost, and the rest then count alike. */
        runtime->rank_weights[rank] = all[rank].weight > 0 ? all[rank].weight : 1;
        own.scratch_budget = smaller(own.scratch_budget, all[rank].scratch_budget);
        runtime->ranks_are_unlike |= all[rank].models != own.models;
    }
    runtime->common_scratch_budget = own.scratch_budget;
    pthread_mutex_unlock(&runtime->plan_lock);
    free(all);
    return status;
}
