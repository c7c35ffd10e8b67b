#include "balance/balance.h"

#include <stdlib.h>

enum { MOST_PROGRAMS = 256 };

balance *d0i_balance_create(int device_count, range rows)
{
    balance *self = calloc(1, sizeof *self + (size_t)device_count * sizeof(stake));
    if (!self)
        return NULL;
    atomic_init(&self->references, 1);
    list_init(&self->stopwatches);
    self->rows = rows;
    self->version = 1;
    for (int i = 0; i < device_count; i++)
        self->stakes[i].most_relief = 1;
    self->scales = d0i_scales_create(device_count);
    if (self->scales)
        return self;
    free(self);
    return NULL;
}

balance *d0i_balance_retain(balance *self)
{
    if (self)
        self->references++;
    return self;
}

static void drop_stopwatches(balance *self)
{
    while (!list_is_empty(&self->stopwatches))
        d0i_stopwatch_release(list_take(&self->stopwatches));
}

void d0i_balance_release(balance *self)
{
    if (!self || --self->references > 0)
        return;
    drop_stopwatches(self);
    free(self->reliefs.items);
    free(self->programs.items);
    free(self->scales);
    free(self);
}

static bool has_run(balance *self, uintptr_t program)
{
    for (size_t i = 0; i < self->programs.count; i++)
        if (self->programs.items[i] == program)
            return true;
    if (self->programs.count == MOST_PROGRAMS)
        self->programs.count = 0;
    (void)VECTOR_PUSH(self->programs, program);
    return false;
}

stopwatch *d0i_balance_time(balance *self, uintptr_t program)
{
    stopwatch *started =
        has_run(self, program) ? d0i_stopwatch_create(self->scales->device_count) : NULL;
    if (started)
        list_append(&self->stopwatches, &started->node);
    return d0i_stopwatch_retain(started);
}

/* A launch that was refused has no times. */
static bool is_complete(const balance *self, const stopwatch *ended)
{
    for (int i = 0; i < self->scales->device_count; i++)
        if (self->stakes[i].own_rows > 0 && ended->laps[i].ended == 0)
            return false;
    return true;
}

void d0i_balance_collect(balance *self)
{
    for (;;) {
        stopwatch *oldest = list_first(&self->stopwatches);
        if (!oldest || oldest->references > 1)
            return;
        if (is_complete(self, oldest))
            d0i_scales_add(self->scales, oldest);
        d0i_stopwatch_release(list_take(&self->stopwatches));
    }
}

void d0i_balance_move(balance *self, relief_list *reliefs, double move_seconds)
{
    drop_stopwatches(self);
    free(self->reliefs.items);
    self->reliefs = *reliefs;
    *reliefs = (relief_list){0};
    self->version++;
    d0i_scales_moved(self->scales, move_seconds);
}

void d0i_balance_undo(balance *self)
{
    drop_stopwatches(self);
    if (self->reliefs.count == 0) {
        d0i_scales_forget(self->scales);
        return;
    }
    self->reliefs.count = 0;
    self->version++;
    d0i_scales_undone(self->scales);
}
