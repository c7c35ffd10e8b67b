/* The tasks of one call, held back until all have their memory, so that a refusal changes nothing.
 */
#ifndef D0I_EXEC_AGENDA_H
#define D0I_EXEC_AGENDA_H

#include "array/transfer.h"

/* A task, or else a transfer of what an earlier one writes. */
typedef struct agenda_item {
    task *work;
    memory *to, *from;
    task *producer;
} agenda_item;

typedef struct agenda {
    d0_event *call;
    VECTOR(agenda_item) items;
    size_t committed;
    VECTOR(memory *) blocks;
} agenda;

/* The agenda owns what these give, until it is destroyed. Memory with no device is the host's. */
d0_status d0i_agenda_task(task **created, agenda *self, device *where);
d0_status d0i_agenda_memory(memory **created, agenda *self, device *where, int64_t bytes);

/* Takes over the task, even on failure. */
d0_status d0i_agenda_adopt(agenda *self, task *work);

/* Fills all of `to`. Later tasks use `to` with USE_CHAINED. */
d0_status d0i_agenda_transfer(agenda *self, memory *to, memory *from, task *producer);

/* Goes on up to the item `end`. */
void d0i_agenda_commit(agenda *self, size_t end);
void d0i_agenda_destroy(agenda *self);

#endif
