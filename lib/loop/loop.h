/* A loop, and one run of it. A run goes in batches: a step that is planned as any launches are,
 * and then, if that left the arrays where it found them, a replay of its commands. */
#ifndef D0I_LOOP_LOOP_H
#define D0I_LOOP_LOOP_H

#include "exec/recording.h"
#include "loop/fusion.h"
#include "loop/pace.h"

typedef struct batch {
    d0_event *event;
    memory *report; /* of its replay, if it has one */
    int64_t replays;
    int gear;
} batch;

struct d0_loop {
    handle handle;
    atomic_int references;
    recording step;
    atomic_bool is_recording;
    _Atomic int64_t next_step;

    /* The runner's own. */
    bool is_running;
    batch under_way; /* the latest, perhaps of an earlier run */
    pace pace;
    fusion fusion;
};

typedef struct run {
    list node;
    d0_loop *loop;
    int64_t steps_left;
    d0_loop_options options; /* whose `until` is kept */
    d0_event *event;
    mishaps seen; /* when it was asked for */
    bool has_queued;
    double called_at; /* when the callback last returned, or the run started */
} run;

void d0i_loop_release(d0_loop *self);

/* In batch.c. Queues at least one step, and at most `most`. */
d0_status d0i_batch_queue(batch *queued, const run *owner, int64_t most);
void d0i_batch_destroy(batch *self);

/* In run.c, on the runner's thread. Ends the run's event, and frees it. */
void d0i_run_perform(run *self);
void d0i_run_destroy(run *self);

#endif
