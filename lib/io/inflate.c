/* Sources over deflated bytes, which can only be decoded from the start.
 *
 * A read goes on from a cursor that stands at its offset, so each device's advancing position costs
 * one. Failing that it copies the nearest cursor before it, or one of the landmarks that cursors
 * leave behind, and skips. If skipping comes to cost more than a few passes, as under random reads,
 * everything is inflated once into a scratch file. */
#include "checksum.h"
#include "descriptor.h"
#include "source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum {
    MAX_CURSORS = 64, /* a cursor takes about 40 KiB */
    MAX_LANDMARKS = 16,
    BUFFER_BYTES = 64 * KIB,
    MAX_DEFLATE_RATIO = 1032,
};

typedef struct cursor {
    z_stream stream;
    int64_t consumed, position;
    uint32_t crc;
    bool ended;
    uint64_t last_use;
} cursor;

typedef struct inflater {
    source base;
    bool gzip; /* then zlib checks the CRC */
    uint32_t expected_crc;
    cursor *cursors[MAX_CURSORS];
    cursor *landmarks[MAX_LANDMARKS];
    uint64_t uses;
    int64_t delivered, skipped;
    int scratch;
} inflater;

/* ---- One cursor ---- */

static void cursor_free(cursor **freed)
{
    if (*freed)
        inflateEnd(&(*freed)->stream);
    free(*freed);
    *freed = NULL;
}

/* A copy of `original`, or a cursor at the start if that is NULL. */
static d0_status cursor_create(cursor **made, const inflater *self, cursor *original)
{
    cursor *fresh = calloc(1, sizeof *fresh);
    if (fresh && original)
        *fresh = *original;
    int window_bits = self->gzip ? 16 + MAX_WBITS : -MAX_WBITS;
    if (!fresh || (original ? inflateCopy(&fresh->stream, &original->stream)
                            : inflateInit2(&fresh->stream, window_bits)) != Z_OK) {
        free(fresh);
        return FAIL_MEMORY(self->base.stored.name);
    }
    *made = fresh;
    return D0_OK;
}

/* As gzip does, this reads on into a further member, and ignores anything else that follows. */
static d0_status end_member(const inflater *self, cursor *at)
{
    const file_range *stored = &self->base.stored;
    unsigned char next[2] = {0};
    if (self->gzip && stored->size - at->consumed >= 2)
        TRY(d0io_read_at(stored->fd, next, 2, stored->offset + at->consumed, stored->name));
    at->ended = memcmp(next, "\x1f\x8b", 2) != 0;
    if (!at->ended)
        inflateReset(&at->stream);
    return D0_OK;
}

/* Gives fewer than `wanted` bytes only where the stream ends. */
static d0_status produce(size_t *count, const inflater *self, cursor *at, unsigned char *data,
                         size_t wanted)
{
    const file_range *stored = &self->base.stored;
    unsigned char packed[16 * KIB];
    z_stream *stream = &at->stream;
    stream->avail_in = 0;
    for (*count = 0; *count < wanted && !at->ended;) {
        int64_t room = smaller((int64_t)(wanted - *count), 1024 * MIB);
        if (stream->avail_in == 0) {
            int64_t bytes =
                smaller(stored->size - at->consumed, smaller(sizeof packed, room + 256));
            TRY(d0io_read_at(stored->fd, packed, (size_t)bytes, stored->offset + at->consumed,
                             stored->name));
            stream->next_in = packed;
            stream->avail_in = (uInt)bytes;
        }
        uInt available = stream->avail_in;
        stream->next_out = data + *count;
        stream->avail_out = (uInt)room;
        int code = inflate(stream, Z_NO_FLUSH);
        size_t produced = (size_t)room - stream->avail_out;
        if (!self->gzip)
            at->crc = (uint32_t)crc32_z(at->crc, data + *count, produced);
        at->consumed += available - stream->avail_in;
        at->position += (int64_t)produced;
        *count += produced;

        if (code == Z_STREAM_END)
            TRY(end_member(self, at));
        else if (code == Z_BUF_ERROR)
            return FAIL(D0_ERR_FORMAT, "%s: truncated: it ends inside its compressed data",
                        stored->name);
        else if (code == Z_MEM_ERROR)
            return FAIL_MEMORY(stored->name);
        else if (code != Z_OK)
            return FAIL(D0_ERR_FORMAT, "%s: damaged compressed data: %s", stored->name,
                        stream->msg ? stream->msg : zError(code));
    }
    return D0_OK;
}

static d0_status check_end(const inflater *self, cursor *at)
{
    const char *name = self->base.stored.name;
    unsigned char extra = 0;
    size_t count = 0;
    TRY(produce(&count, self, at, &extra, 1));
    if (count)
        return FAIL(D0_ERR_FORMAT,
                    "%s: it inflates to more than the %" PRId64 " bytes that it claims", name,
                    self->base.size);
    return self->gzip || at->crc == self->expected_crc ? D0_OK : d0io_crc_mismatch(name);
}

static d0_status advance(inflater *self, cursor *at, void *data, size_t bytes)
{
    size_t count = 0;
    TRY(produce(&count, self, at, data, bytes));
    if (count < bytes)
        return FAIL(D0_ERR_FORMAT,
                    "%s: truncated: it claims %" PRId64 " bytes, but inflates to only %" PRId64,
                    self->base.stored.name, self->base.size, at->position);
    if (at->position == self->base.size)
        return check_end(self, at);

    int64_t stretch = at->position / larger(divide_up(self->base.size, MAX_LANDMARKS), 4 * MIB);
    if (stretch > 0 && !self->landmarks[stretch])
        TRY(cursor_create(&self->landmarks[stretch], self, at));
    return D0_OK;
}

/* What it passes over goes to `copy`, unless that is -1. */
static d0_status skip_to(inflater *self, cursor *at, int64_t offset, int copy)
{
    if (at->position == offset)
        return D0_OK;
    const char *name = self->base.stored.name;
    char *buffer = malloc(BUFFER_BYTES);
    d0_status status = buffer ? D0_OK : FAIL_MEMORY(name);
    while (!status && at->position < offset) {
        int64_t first = at->position;
        size_t bytes = (size_t)smaller(BUFFER_BYTES, offset - first);
        status = advance(self, at, buffer, bytes);
        if (!status && copy >= 0)
            status = d0io_scratch_write(copy, buffer, bytes, first, name);
    }
    free(buffer);
    return status;
}

/* ---- Choosing among cursors ---- */

static void free_cursors(inflater *self)
{
    for (int i = 0; i < MAX_CURSORS; i++)
        cursor_free(&self->cursors[i]);
    for (int i = 0; i < MAX_LANDMARKS; i++)
        cursor_free(&self->landmarks[i]);
}

static cursor *nearest_before(cursor *best, cursor *const *list, int count, int64_t offset)
{
    for (int i = 0; i < count; i++)
        if (list[i] && list[i]->position <= offset && (!best || list[i]->position > best->position))
            best = list[i];
    return best;
}

/* The slot of a cursor at `offset`, else an empty one, else the one longest unused. */
static cursor **slot_for(inflater *self, int64_t offset)
{
    cursor **spare = &self->cursors[0];
    for (cursor **slot = self->cursors; slot < self->cursors + MAX_CURSORS; slot++) {
        if (*slot && (*slot)->position == offset)
            return slot;
        if (*spare && (!*slot || (*slot)->last_use < (*spare)->last_use))
            spare = slot;
    }
    return spare;
}

static d0_status seek(inflater *self, cursor **slot, int64_t offset)
{
    if (*slot && (*slot)->position == offset)
        return D0_OK;
    cursor *nearest = nearest_before(NULL, self->cursors, MAX_CURSORS, offset);
    nearest = nearest_before(nearest, self->landmarks, MAX_LANDMARKS, offset);
    cursor *copy = NULL;
    TRY(cursor_create(&copy, self, nearest));
    cursor_free(slot);
    *slot = copy;
    self->skipped += offset - copy->position + 4 * KIB; /* the copy is not free either */
    return skip_to(self, copy, offset, -1);
}

static d0_status inflate_to_scratch(inflater *self)
{
    int scratch = -1;
    cursor *at = NULL;
    TRY(d0io_scratch_open(&scratch, self->base.size, self->base.stored.name));
    d0_status status = cursor_create(&at, self, NULL);
    if (!status)
        status = skip_to(self, at, self->base.size, scratch);
    cursor_free(&at);
    free_cursors(self);
    if (status)
        close(scratch);
    else
        self->scratch = scratch;
    return status;
}

static d0_status read_inflated(source *base, void *data, size_t bytes, int64_t offset)
{
    enum { FREE_SKIPPING = 16 * MIB, SKIPPED_PER_DELIVERED = 3 };
    inflater *self = (inflater *)base;
    if (self->scratch < 0 &&
        (self->skipped - FREE_SKIPPING) / SKIPPED_PER_DELIVERED > base->size + self->delivered)
        TRY(inflate_to_scratch(self));
    if (self->scratch >= 0)
        return d0io_read_at(self->scratch, data, bytes, offset, base->stored.name);

    cursor **slot = slot_for(self, offset);
    d0_status status = seek(self, slot, offset);
    if (!status)
        status = advance(self, *slot, data, bytes);
    self->delivered += (int64_t)bytes;
    if (status || (*slot)->position == base->size)
        cursor_free(slot);
    else
        (*slot)->last_use = ++self->uses;
    return status;
}

/* ---- Sources ---- */

static void release_inflater(source *base)
{
    inflater *self = (inflater *)base;
    free_cursors(self);
    if (self->scratch >= 0)
        close(self->scratch);
}

static d0_status create(source **made, file_range stored, int64_t size, bool gzip, uint32_t crc)
{
    if (size / MAX_DEFLATE_RATIO > stored.size)
        return FAIL(D0_ERR_FORMAT,
                    "%s: truncated or damaged: it claims %" PRId64 " bytes, more than its %" PRId64
                    " can inflate to",
                    stored.name, size, stored.size);
    inflater *self = malloc(sizeof *self);
    if (!self)
        return FAIL_MEMORY(stored.name);
    *self = (inflater){.base = {.stored = stored,
                                .size = size,
                                .compressed = true,
                                .read = read_inflated,
                                .release = release_inflater},
                       .gzip = gzip,
                       .expected_crc = crc,
                       .scratch = -1};
    *made = &self->base;
    return D0_OK;
}

d0_status d0io_deflated_source(source **made, file_range stored, int64_t size, uint32_t crc)
{
    return create(made, stored, size, false, crc);
}

d0_status d0io_gzip_source(source **made, file_range stored, int64_t size)
{
    return create(made, stored, size, true, 0);
}

d0_status d0io_gzip_start(size_t *count, file_range stored, void *start, size_t wanted)
{
    const inflater self = {.base = {.stored = stored}, .gzip = true};
    cursor *at = NULL;
    TRY(cursor_create(&at, &self, NULL));
    d0_status status = produce(count, &self, at, start, wanted);
    cursor_free(&at);
    return status;
}
