/* The sources that are not compressed. */
#include "source.h"

#include "checksum.h"
#include "descriptor.h"

#include <stdatomic.h>
#include <stdlib.h>

void d0io_source_free(source **freed)
{
    if (*freed && (*freed)->release)
        (*freed)->release(*freed);
    free(*freed);
    *freed = NULL;
}

static d0_status read_plain(source *self, void *data, size_t bytes, int64_t offset)
{
    const file_range *stored = &self->stored;
    return d0io_read_at(stored->fd, data, bytes, stored->offset + offset, stored->name);
}

d0_status d0io_plain_source(source **made, file_range stored)
{
    *made = malloc(sizeof **made);
    if (!*made)
        return FAIL_MEMORY(stored.name);
    **made = (source){.stored = stored, .size = stored.size, .read = read_plain};
    return D0_OK;
}

/* ---- With a CRC ---- */

typedef enum verdict { UNCHECKED, SOUND, DAMAGED } verdict;

typedef struct checked {
    source base;
    uint32_t expected;
    checksum seen;
    _Atomic verdict verdict;
    atomic_flag rereading;
} checked;

static d0_status report(checked *self)
{
    return self->verdict == DAMAGED ? d0io_crc_mismatch(self->base.stored.name) : D0_OK;
}

static d0_status judge(checked *self, uint32_t crc)
{
    self->verdict = crc == self->expected ? SOUND : DAMAGED;
    return report(self);
}

static d0_status verify_checked(source *base)
{
    checked *self = (checked *)base;
    if (self->verdict != UNCHECKED)
        return report(self);
    uint32_t crc = 0;
    TRY(d0io_crc_of_range(&crc, base->stored));
    return judge(self, crc);
}

static d0_status read_checked(source *base, void *data, size_t bytes, int64_t offset)
{
    checked *self = (checked *)base;
    TRY(read_plain(base, data, bytes, offset));
    if (self->verdict != UNCHECKED)
        return report(self);

    checksum_state state = d0io_checksum_add(&self->seen, data, bytes, offset);
    if (state.complete)
        return judge(self, state.crc);
    /* Reads too scattered to follow pay for a pass of its own, once they add up to one. */
    if (!state.lost || state.bytes_given < base->size || atomic_flag_test_and_set(&self->rereading))
        return D0_OK;
    d0_status status = verify_checked(base);
    atomic_flag_clear(&self->rereading);
    return status;
}

static void release_checked(source *base)
{
    d0io_checksum_destroy(&((checked *)base)->seen);
}

d0_status d0io_checked_source(source **made, file_range stored, uint32_t crc)
{
    checked *self = calloc(1, sizeof *self);
    *made = (source *)self;
    if (!self)
        return FAIL_MEMORY(stored.name);
    self->base = (source){.stored = stored,
                          .size = stored.size,
                          .read = read_checked,
                          .verify = verify_checked,
                          .release = release_checked};
    self->expected = crc;
    atomic_flag_clear(&self->rereading);
    d0io_checksum_init(&self->seen, stored.size);
    return D0_OK;
}
