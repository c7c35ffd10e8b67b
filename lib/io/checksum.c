#include "checksum.h"

#include "descriptor.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

void d0io_checksum_init(checksum *sum, int64_t size)
{
    *sum = (checksum){.size = size};
    pthread_mutex_init(&sum->lock, NULL);
}

void d0io_checksum_destroy(checksum *sum)
{
    pthread_mutex_destroy(&sum->lock);
}

/* The first part of first..end that no span covers; empty if there is none. */
static span first_gap(const checksum *sum, int64_t first, int64_t end)
{
    for (int i = 0; i < sum->span_count && first < end; i++) {
        if (sum->spans[i].first > first)
            return (span){first, smaller(end, sum->spans[i].first), 0};
        first = larger(first, sum->spans[i].end);
    }
    return (span){smaller(first, end), end, 0};
}

static span joined(span left, span right)
{
    uLong crc = crc32_combine(left.crc, right.crc, right.end - right.first);
    return (span){left.first, right.end, (uint32_t)crc};
}

static void insert(checksum *sum, span added)
{
    int after = 0;
    while (after < sum->span_count && sum->spans[after].first < added.first)
        after++;
    int at = after;
    if (at > 0 && sum->spans[at - 1].end == added.first)
        added = joined(sum->spans[--at], added);
    if (after < sum->span_count && sum->spans[after].first == added.end)
        added = joined(added, sum->spans[after++]);

    int following = sum->span_count - after;
    if (at + 1 + following > MAX_CHECKSUM_SPANS) {
        sum->state.lost = true;
        return;
    }
    memmove(&sum->spans[at + 1], &sum->spans[after], (size_t)following * sizeof(span));
    sum->spans[at] = added;
    sum->span_count = at + 1 + following;
    if (added.first == 0 && added.end == sum->size) {
        sum->state.complete = true;
        sum->state.crc = added.crc;
    }
}

checksum_state d0io_checksum_add(checksum *sum, const void *data, size_t bytes, int64_t offset)
{
    pthread_mutex_lock(&sum->lock);
    while (!sum->state.lost) {
        span gap = first_gap(sum, offset, offset + (int64_t)bytes);
        if (gap.first == gap.end)
            break;
        pthread_mutex_unlock(&sum->lock);
        gap.crc = (uint32_t)crc32_z(0, (const Bytef *)data + (gap.first - offset),
                                    (size_t)(gap.end - gap.first));
        pthread_mutex_lock(&sum->lock);
        insert(sum, gap);
    }
    sum->state.bytes_given += (int64_t)bytes;
    checksum_state state = sum->state;
    pthread_mutex_unlock(&sum->lock);
    return state;
}

d0_status d0io_crc_of_range(uint32_t *crc, file_range range)
{
    enum { BUFFER_BYTES = 256 * KIB };
    unsigned char *buffer = malloc(BUFFER_BYTES);
    d0_status status = buffer ? D0_OK : FAIL_MEMORY(range.name);
    *crc = 0;
    for (int64_t done = 0; !status && done < range.size; done += BUFFER_BYTES) {
        size_t bytes = (size_t)smaller(BUFFER_BYTES, range.size - done);
        status = d0io_read_at(range.fd, buffer, bytes, range.offset + done, range.name);
        if (!status)
            *crc = (uint32_t)crc32_z(*crc, buffer, bytes);
    }
    free(buffer);
    return status;
}

d0_status d0io_crc_mismatch(const char *name)
{
    return FAIL(D0_ERR_FORMAT, "%s: damaged: its CRC-32 is not the one that the archive records",
                name);
}
