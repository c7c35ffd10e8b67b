#include "loop/footprint.h"

#include <stdlib.h>

void d0i_footprint_add(footprint *self, storage *values)
{
    for (size_t i = 0; i < self->storages.count; i++)
        if (self->storages.items[i] == values)
            return;
    if (!values)
        return;
    self->is_incomplete |= !VECTOR_PUSH(self->storages, values);
    d0i_storage_tidy(values);
    FOR_SEGMENTS (part, values, values->local)
        for (int slot = 0; slot <= backing_slot(values); slot++)
            if (part->copies[slot].valid)
                self->is_incomplete |= !VECTOR_PUSH(
                    self->imprints, (imprint){values, part->rows, slot, part->copies[slot].at});
}

/* A block that the step uses is held by the capture, so its address cannot have been reused. One
 * that the step does not use may have been replaced, as a shared array's on the host is. */
static bool is_as_before(const imprint *before, const capture *planned)
{
    const storage *values = before->values;
    const bool is_used = d0i_capture_uses(planned, before->at.block);
    FOR_SEGMENTS (part, values, before->rows) {
        const copy *now = &part->copies[before->slot];
        const size_t shift = storage_bytes(values, (range){before->rows.first, part->rows.first});
        if (!now->valid || (is_used && (now->at.block != before->at.block ||
                                        now->at.offset != before->at.offset + shift)))
            return false;
    }
    return true;
}

bool d0i_footprint_holds(const footprint *self, const capture *planned)
{
    int64_t gained = 0; /* valid rows, over all slots */
    for (size_t i = 0; i < self->imprints.count; i++) {
        if (!is_as_before(&self->imprints.items[i], planned))
            return false;
        gained -= range_length(self->imprints.items[i].rows);
    }
    for (size_t i = 0; i < self->storages.count; i++) {
        const storage *values = self->storages.items[i];
        FOR_SEGMENTS (part, values, values->local)
            for (int slot = 0; slot <= backing_slot(values); slot++)
                gained += part->copies[slot].valid ? range_length(part->rows) : 0;
    }
    return gained == 0 && !self->is_incomplete;
}

void d0i_footprint_hand_over(const footprint *self, const capture *planned, task *replay)
{
    for (size_t i = 0; i < self->storages.count; i++) {
        const storage *values = self->storages.items[i];
        FOR_SEGMENTS (part, values, values->local)
            for (int slot = 0; slot <= backing_slot(values); slot++)
                if (d0i_capture_has(planned, part->copies[slot].producer))
                    d0i_copy_set(&part->copies[slot], part->copies[slot].valid, replay);
    }
}

void d0i_footprint_destroy(footprint *self)
{
    free(self->storages.items);
    free(self->imprints.items);
}
