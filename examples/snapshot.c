#include "snapshot.h"

#include <dim0/dim0.h>
#include <stdlib.h>

static d0_array *array_of(const annealer *state, int index)
{
    const char *name = NULL;
    return annealer_state(state, index, &name);
}

/* Where that array's values start. */
static size_t offset_of(const annealer *state, int index)
{
    size_t offset = 0;
    for (int i = 0; i < index; i++)
        offset += d0_array_bytes(array_of(state, i));
    return offset;
}

d0_status snapshot_take(snapshot *self, const annealer *state)
{
    snapshot fresh = {.values = malloc(offset_of(state, ANNEALER_STATE_COUNT))};
    if (!fresh.values)
        return d0_error_set(D0_ERR_MEMORY, "out of memory");
    d0_status status = d0_loop_tell(&fresh.steps, annealer_loop(state));
    for (int i = 0; i < ANNEALER_STATE_COUNT && !status; i++)
        status = d0_array_read(array_of(state, i), fresh.values + offset_of(state, i),
                               d0_array_bytes(array_of(state, i)));
    snapshot_free(status ? &fresh : self);
    if (!status)
        *self = fresh;
    return status;
}

d0_status snapshot_restore(const snapshot *self, annealer *state)
{
    d0_status status = d0_loop_seek(annealer_loop(state), self->steps);
    for (int i = 0; i < ANNEALER_STATE_COUNT && !status; i++)
        status = d0_array_write(array_of(state, i), self->values + offset_of(state, i),
                                d0_array_bytes(array_of(state, i)));
    return status;
}

void snapshot_free(snapshot *self)
{
    free(self->values);
    self->values = NULL;
}
