#include "device/stopwatch.h"

#include <stdlib.h>

stopwatch *d0i_stopwatch_create(int devices)
{
    stopwatch *self = calloc(1, sizeof *self + (size_t)devices * sizeof(lap));
    if (self) {
        atomic_init(&self->references, 1);
        self->repeats = 1;
    }
    return self;
}

stopwatch *d0i_stopwatch_retain(stopwatch *self)
{
    if (self)
        self->references++;
    return self;
}

void d0i_stopwatch_release(stopwatch *self)
{
    if (self && --self->references == 0)
        free(self);
}

void d0i_stopwatch_note(stopwatch *self, int device, lap task_time, bool succeeded)
{
    if (!self)
        return;
    lap *whole = &self->laps[device];
    if (whole->began == 0)
        whole->began = task_time.began;
    whole->ended = task_time.ended;
    if (!succeeded)
        self->is_spoilt = true;
}
