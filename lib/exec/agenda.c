#include "exec/agenda.h"

#include <stdlib.h>

d0_status d0i_agenda_adopt(agenda *self, task *work)
{
    if (VECTOR_PUSH(self->items, (agenda_item){.work = work}))
        return D0_OK;
    d0i_task_release(work);
    return FAIL_HOST_MEMORY();
}

d0_status d0i_agenda_task(task **created, agenda *self, device *where)
{
    TRY(d0i_task_create(created, self->call, &where->compute));
    (*created)->computes = true;
    return d0i_agenda_adopt(self, *created);
}

d0_status d0i_agenda_memory(memory **created, agenda *self, device *where, int64_t bytes)
{
    if (!VECTOR_ROOM(self->blocks, 1))
        return FAIL_HOST_MEMORY();
    TRY(where ? d0i_memory_on_device(created, where, (size_t)bytes)
              : d0i_memory_on_host(created, (size_t)bytes));
    self->blocks.items[self->blocks.count++] = *created;
    return D0_OK;
}

d0_status d0i_agenda_transfer(agenda *self, memory *to, memory *from, task *producer)
{
    return VECTOR_PUSH(self->items, (agenda_item){NULL, to, from, producer}) ? D0_OK
                                                                             : FAIL_HOST_MEMORY();
}

void d0i_agenda_commit(agenda *self, size_t end)
{
    /* It is too late to refuse: after a transfer that could not be planned, the tasks fail. */
    bool broken = false;
    while (self->committed < end) {
        const agenda_item *item = &self->items.items[self->committed++];
        if (item->work) {
            item->work->incomplete |= broken;
            d0i_scheduler_commit(item->work);
            continue;
        }
        const origin from = {.at = {item->from, 0}, .producer = item->producer};
        task *last = NULL;
        broken |= d0i_transfer(&last, self->call, (location){item->to, 0}, from, item->to->bytes) !=
                  D0_OK;
        d0i_task_release(last);
    }
}

void d0i_agenda_destroy(agenda *self)
{
    for (size_t i = 0; i < self->items.count; i++)
        d0i_task_release(self->items.items[i].work);
    for (size_t i = 0; i < self->blocks.count; i++)
        d0i_memory_release(self->blocks.items[i]);
    free(self->items.items);
    free(self->blocks.items);
}
