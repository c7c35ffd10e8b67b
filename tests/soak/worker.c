#include "operations.h"

#include <pthread.h>

typedef struct worker {
    int index;
    pthread_t thread;
    dice chance;
    shelf own;
} worker;

static worker workers[WORKERS];
static shelf common;
static pthread_mutex_t common_lock = PTHREAD_MUTEX_INITIALIZER;

static const operation *choose_operation(dice *chance)
{
    int total = 0;
    for (int i = 0; i < operation_count; i++)
        total += operations[i].weight;
    const operation *chosen = operations;
    for (int64_t left = below(chance, total); left >= chosen->weight; chosen++)
        left -= chosen->weight;
    return chosen;
}

/* NULL if the slot was of no use, and a fault has kept it empty. */
static twin *choose_twin(shelf *from, dice *chance)
{
    twin *slot = &from->slots[below(chance, SLOTS)];
    dice own = {roll(chance)};
    if (slot->array && slot->store->is_unknown)
        drop_twin(slot);
    if (!slot->array)
        *slot = make_twin(&own);
    return slot->array ? slot : NULL;
}

/* A turn has its own dice, so that a fault within it does not change the choice of later ones. */
static void take_turn(int thread, shelf *from, dice chance)
{
    const operation *chosen = choose_operation(&chance);
    now_doing(thread, chosen->name);
    turn now = {thread, &chance, from, NULL, NULL};
    now.target = choose_twin(from, &chance);
    now.other = choose_twin(from, &chance);
    if (!now.target || !now.other || (chosen->writes && now.target->store->is_read_only))
        return;
    chosen->perform(&now);
    record(OPERATIONS, 1);
}

static void *work(void *context)
{
    worker *self = context;
    for (int i = 0; i < stage.conditions.operations; i++) {
        dice chance = {roll(&self->chance)};
        if (one_in(&chance, 10))
            inject_fault(&chance);
        if (one_in(&chance, 5)) {
            now_doing(self->index, "the queue for the common shelf");
            pthread_mutex_lock(&common_lock);
            take_turn(self->index, &common, chance);
            pthread_mutex_unlock(&common_lock);
        } else {
            take_turn(self->index, &self->own, chance);
        }
    }
    now_doing(self->index, NULL);
    return NULL;
}

void run_workers(dice *chance)
{
    for (int i = 0; i < WORKERS; i++) {
        workers[i].index = i;
        workers[i].chance = (dice){roll(chance)};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            fail_soak("cannot start a thread");
    }
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i].thread, NULL);
}

void visit_twins(void (*visit)(twin *))
{
    for (int slot = 0; slot < SLOTS; slot++) {
        visit(&common.slots[slot]);
        for (int i = 0; i < WORKERS; i++)
            visit(&workers[i].own.slots[slot]);
    }
}
