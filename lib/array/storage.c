#include "array/storage.h"

#include "array/succession.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static segment *create_segment(const storage *self, range rows, int home)
{
    segment *part = calloc(1, sizeof *part + (size_t)(backing_slot(self) + 1) * sizeof(copy));
    if (part) {
        part->rows = rows;
        part->home = home;
    }
    return part;
}

static void destroy_segment(const storage *self, segment *part)
{
    for (int slot = 0; slot <= backing_slot(self); slot++) {
        d0i_memory_let_go(part->copies[slot].at.block);
        d0i_task_release(part->copies[slot].producer);
    }
    free(part);
}

static d0_status check_row_fits(const storage *self, const device *home)
{
    const d0_device_info *info = &home->hardware.info;
    const bool by_buffer = info->max_buffer < info->memory;
    const uint64_t most = by_buffer ? info->max_buffer : info->memory;
    if (self->shared || self->row_bytes <= most)
        return D0_OK;
    return FAIL(D0_ERR_MEMORY,
                "one row takes %zu bytes, but %s has a memory limit of %" PRIu64 " bytes%s; "
                "a row is never cut, so give the array a shape with more and shorter rows",
                self->row_bytes, home->label, most, by_buffer ? " a buffer" : "");
}

static d0_status append_segment(storage *self, range rows, int home)
{
    if (range_length(rows) == 0)
        return D0_OK;
    TRY(check_row_fits(self, &self->runtime->devices[home]));
    segment *part = create_segment(self, rows, home);
    if (part && VECTOR_PUSH(self->segments, part))
        return D0_OK;
    free(part);
    return FAIL_HOST_MEMORY();
}

static d0_status lay_out(storage *self, int64_t grain)
{
    const range grains = {self->local.first / grain, divide_up(self->local.end, grain)};
    d0_runtime *runtime = self->runtime;
    const bool float64 = self->type == D0_F64;
    const int primary = d0i_split_primary(runtime, float64)->index;
    /* So that the list is never NULL. */
    if (!VECTOR_ROOM(self->segments, 1))
        return FAIL_HOST_MEMORY();
    /* Each share starts where the last ended, even if a device is lost meanwhile. */
    int64_t row = self->local.first;
    for (int i = 0; i < runtime->device_count && !self->shared; i++) {
        if (!d0i_device_serves(&runtime->devices[i], float64))
            continue;
        const int64_t end =
            clamp(d0i_split_share(runtime, grains, i, float64).end * grain, row, self->local.end);
        TRY(append_segment(self, (range){row, end}, i));
        row = end;
    }
    return append_segment(self, (range){row, self->local.end}, primary);
}

static void note_use(storage *self)
{
    const d0_runtime *runtime = self->runtime;
    self->last_call = runtime->launches_planned;
    self->last_streamed_launch = runtime->streamed_launches;
}

d0_status d0i_storage_create(storage **created, d0_runtime *runtime, d0_type type, d0_shape shape,
                             bool shared, const int64_t *cuts)
{
    const size_t cut_bytes = (size_t)(runtime->transport.rank_count + 1) * sizeof *cuts;
    const int rank = runtime->transport.rank;
    storage *self = calloc(1, sizeof *self + cut_bytes);
    if (!self)
        return FAIL_HOST_MEMORY();
    atomic_init(&self->references, 1);
    self->runtime = runtime;
    self->type = type;
    self->row_bytes = (size_t)d0i_shape_row_length(shape) * d0_type_size(type);
    self->shared = shared || shape.rank == 0;
    if (cuts)
        memcpy(self->cuts, cuts, cut_bytes);
    else
        d0i_split_ranks(self->cuts, runtime, shape_rows(shape));
    self->local = self->shared ? (range){0, shape_rows(shape)}
                               : (range){self->cuts[rank], self->cuts[rank + 1]};
    note_use(self);
    d0_status status = lay_out(self, 1);
    pthread_mutex_lock(&runtime->handle_lock);
    list_append(&runtime->storages, &self->node);
    pthread_mutex_unlock(&runtime->handle_lock);
    if (status == D0_OK)
        *created = self;
    else
        d0i_storage_release(self);
    return status;
}

d0_status d0i_storage_cut_in_grains(storage *self, int64_t grain)
{
    const d0_transport *transport = &self->runtime->transport;
    const int64_t rows = self->cuts[transport->rank_count];
    if (self->shared || rows == 0)
        return D0_OK;
    grain = smaller(grain, rows);
    d0i_split_ranks(self->cuts, self->runtime, divide_up(rows, grain));
    for (int rank = 0; rank <= transport->rank_count; rank++)
        self->cuts[rank] = smaller(self->cuts[rank] * grain, rows);
    self->local = (range){self->cuts[transport->rank], self->cuts[transport->rank + 1]};
    while (self->segments.count > 0)
        destroy_segment(self, self->segments.items[--self->segments.count]);
    return lay_out(self, grain);
}

storage *d0i_storage_retain(storage *self)
{
    self->references++;
    return self;
}

void d0i_storage_release(storage *self)
{
    if (!self || --self->references > 0)
        return;
    pthread_mutex_lock(&self->runtime->handle_lock);
    list_remove(&self->node);
    pthread_mutex_unlock(&self->runtime->handle_lock);
    d0i_memory_release(self->backing_turn);
    for (size_t i = 0; i < self->segments.count; i++)
        destroy_segment(self, self->segments.items[i]);
    for (size_t i = 0; i < self->lodgings.count; i++)
        d0i_memory_release(self->lodgings.items[i].at.block);
    free(self->lodgings.items);
    free(self->segments.items);
    d0i_loan_release(self->loan);
    d0i_balance_release(self->balance);
    free(self);
}

void d0i_storage_revoke(storage *self)
{
    FOR_SEGMENTS (part, self, self->local)
        for (int slot = 0; slot <= backing_slot(self); slot++) {
            d0i_copy_place(&part->copies[slot], (location){0});
            d0i_copy_set(&part->copies[slot], false, NULL);
        }
    d0i_loan_release(self->loan);
    self->loan = NULL;
    self->is_revoked = true;
}

void d0i_copy_place(copy *self, location at)
{
    d0i_memory_hold(at.block);
    d0i_memory_let_go(self->at.block);
    self->at = at;
}

void d0i_copy_set(copy *self, bool valid, task *producer)
{
    d0i_task_retain(producer);
    d0i_task_release(self->producer);
    self->producer = producer;
    self->valid = valid;
}

static bool is_spoilt(const copy *self)
{
    const device *holder = self->at.block ? self->at.block->device : NULL;
    return task_has_failed(self->producer) || (holder && holder->loss);
}

/* Work on an overlapping borrow may have changed the memory since it was copied. */
static bool can_stand_in(const storage *self, const segment *part, int slot)
{
    return part->copies[slot].valid && !is_spoilt(&part->copies[slot]) &&
           !(slot == host_slot(self) && self->overlaps && self->loan && self->loan->may_change);
}

/* Spoilt copies go if the rows can be had elsewhere; otherwise they stay, to give the reason. Ended
 * producers stay while a step is captured, since they show what its replay will write. */
static void tidy_copies(const storage *self, segment *part)
{
    int sound = -1;
    for (int slot = 0; slot <= backing_slot(self); slot++)
        if (can_stand_in(self, part, slot))
            sound = slot;
    for (int slot = 0; slot <= backing_slot(self); slot++) {
        copy *one = &part->copies[slot];
        if (one->valid && sound >= 0 && slot != sound && is_spoilt(one))
            d0i_copy_set(one, false, NULL);
        else if (one->producer && one->producer->state == TASK_DONE && !one->producer->failure &&
                 !self->runtime->capture)
            d0i_copy_set(one, one->valid, NULL);
    }
}

static bool continues(const storage *self, const segment *before, const segment *after, int slot)
{
    const location a = before->copies[slot].at;
    const location b = after->copies[slot].at;
    return a.block == b.block &&
           (!a.block || a.offset + storage_bytes(self, before->rows) == b.offset);
}

static bool can_join(const storage *self, const segment *before, const segment *after)
{
    bool alike = before->home == after->home;
    for (int slot = 0; slot <= backing_slot(self) && alike; slot++)
        alike = continues(self, before, after, slot) &&
                before->copies[slot].valid == after->copies[slot].valid &&
                before->copies[slot].producer == after->copies[slot].producer;
    return alike;
}

d0_status d0i_storage_allows(const storage *self, d0_access access)
{
    if ((access & D0_WRITE) && self->borrowed == D0_READ)
        return FAIL(D0_ERR_ARGUMENT, "the array is borrowed read-only, and cannot be written");
    if ((access & D0_READ) && self->backing.sink && !self->backing.source)
        return FAIL(D0_ERR_ARGUMENT, "the array's backing has no source, so it cannot be read");
    return D0_OK;
}

d0_status d0i_storage_check_usable(const storage *self)
{
    if (self->is_revoked)
        return FAIL(D0_ERR_STATE, "the array was borrowed and has been freed, which gave its "
                                  "memory back; free the loop first, or give a release callback");
    if (self->acquired)
        return FAIL(D0_ERR_STATE, "the host has acquired the array; call d0_array_release first");
    return D0_OK;
}

d0_status d0i_storage_prepare(storage *self, d0_access access)
{
    TRY(d0i_storage_check_usable(self));
    TRY(d0i_storage_allows(self, access));
    note_use(self);
    d0i_storage_tidy(self);
    return d0i_rehome_orphans(self);
}

static void drop_idle_spill(storage *self)
{
    if (self->shared || self->borrowed)
        return;
    FOR_SEGMENTS (part, self, self->local)
        if (part->copies[host_slot(self)].valid || !part->copies[part->home].at.block ||
            self->runtime->devices[part->home].loss)
            return;
    FOR_SEGMENTS (part, self, self->local)
        d0i_copy_place(&part->copies[host_slot(self)], (location){0});
}

void d0i_storage_tidy(storage *self)
{
    drop_idle_spill(self);
    segment **parts = self->segments.items;
    size_t kept = 0;
    for (size_t i = 0; i < self->segments.count; i++) {
        tidy_copies(self, parts[i]);
        if (kept > 0 && can_join(self, parts[kept - 1], parts[i])) {
            parts[kept - 1]->rows.end = parts[i]->rows.end;
            destroy_segment(self, parts[i]);
        } else {
            parts[kept++] = parts[i];
        }
    }
    self->segments.count = kept;
}

size_t d0i_storage_find(const storage *self, int64_t row)
{
    size_t low = 0;
    size_t high = self->segments.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (self->segments.items[middle]->rows.end <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static d0_status cut_at(storage *self, int64_t row)
{
    const size_t index = d0i_storage_find(self, row);
    if (index == self->segments.count || self->segments.items[index]->rows.first >= row)
        return D0_OK;
    segment *before = self->segments.items[index];
    segment *after = VECTOR_ROOM(self->segments, 1)
                         ? create_segment(self, (range){row, before->rows.end}, before->home)
                         : NULL;
    if (!after)
        return FAIL_HOST_MEMORY();
    before->rows.end = row;
    for (int slot = 0; slot <= backing_slot(self); slot++) {
        const copy *old = &before->copies[slot];
        d0i_copy_place(&after->copies[slot],
                       location_plus(old->at, storage_bytes(self, before->rows)));
        d0i_copy_set(&after->copies[slot], old->valid, old->producer);
    }
    segment **place = &self->segments.items[index + 1];
    memmove(place + 1, place, (self->segments.count++ - index - 1) * sizeof(segment *));
    *place = after;
    return D0_OK;
}

d0_status d0i_storage_isolate(storage *self, range rows)
{
    TRY(cut_at(self, rows.first));
    return cut_at(self, rows.end);
}

int64_t d0i_storage_home_run(const storage *self, range rows, int *home)
{
    *home = segment_at(self, rows.first)->home;
    FOR_SEGMENTS (part, self, rows)
        if (part->home != *home)
            return part->rows.first;
    return rows.end;
}

int64_t d0i_storage_place_run(const storage *self, range rows, int slot)
{
    const segment *before = NULL;
    FOR_SEGMENTS (part, self, rows) {
        if (before && !continues(self, before, part, slot))
            return part->rows.first;
        before = part;
    }
    return rows.end;
}

range d0i_storage_next_piece(const storage *self, range rows, device **where)
{
    int home = 0;
    rows.end = d0i_storage_home_run(self, rows, &home);
    *where = &self->runtime->devices[home];
    if ((*where)->loss)
        *where = d0i_split_primary(self->runtime, self->type == D0_F64);
    rows.end = d0i_storage_place_run(self, rows, (*where)->index);
    return rows;
}

range d0i_storage_next_buffer(const storage *self, range rows, device **where)
{
    rows = d0i_storage_next_piece(self, rows, where);
    if (!self->shared && self->row_bytes > 0)
        rows.end =
            rows.first + clamp((int64_t)((*where)->hardware.info.max_buffer / self->row_bytes), 1,
                               range_length(rows));
    return rows;
}

void d0i_storage_depend(const storage *self, range rows, int slot, task *work)
{
    FOR_SEGMENTS (part, self, rows)
        d0i_task_needs(work, part->copies[slot].producer);
}

/* A shared array's stale buffers will be filled again, and so will a helper's. A split array's rows
 * have moved on, but keep their place on the host: others may hold that block, and a new one would
 * only add to it. */
static bool keeps_block(const storage *self, const segment *part, int slot)
{
    const memory *block = part->copies[slot].at.block;
    if (block && block->is_relief)
        return true;
    return slot == host_slot(self) ? self->borrowed || !self->shared
                                   : self->shared || slot == part->home;
}

void d0i_storage_written(storage *self, range rows, int slot, location at, task *producer)
{
    d0i_storage_written_for(self, rows, slot, slot, at, producer);
}

void d0i_storage_written_for(storage *self, range rows, int home, int slot, location at,
                             task *producer)
{
    if (self->row_bytes == 0)
        return;
    FOR_SEGMENTS (part, self, rows) {
        if (slot < host_slot(self))
            part->home = home;
        for (int other = 0; other <= backing_slot(self); other++) {
            d0i_copy_set(&part->copies[other], other == slot, other == slot ? producer : NULL);
            if (other != slot && !keeps_block(self, part, other))
                d0i_copy_place(&part->copies[other], (location){0});
        }
        size_t skipped = storage_bytes(self, (range){rows.first, part->rows.first});
        if (at.block)
            d0i_copy_place(&part->copies[slot], location_plus(at, skipped));
    }
}
