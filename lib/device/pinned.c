#include "device/pinned.h"

#include "base/numbers.h"
#include "device/copiers.h"

#include <stdlib.h>

enum {
    SMALLEST_COPY_BYTES = 512 << 10,
    BLOCKS = 4,
    BLOCK_BYTES = 4 << 20,
    /* Nothing overlaps with the first chunk or the last, so a short copy has smaller ones. */
    FEWEST_CHUNKS = 8,
    SMALLEST_CHUNK_BYTES = 1 << 20,
    PAGE_BYTES = 4096,
};

typedef struct pinned_ring {
    cl_mem buffer;
    char *blocks; /* where the buffer is mapped */
    int64_t block_bytes;
    copiers *team;
} pinned_ring;

void d0i_pinned_release(lane *self)
{
    pinned_ring *ring = self->pinned;
    if (!ring)
        return;
    /* A lost device may never finish. */
    if (ring->blocks && !self->device->loss &&
        clEnqueueUnmapMemObject(self->queue, ring->buffer, ring->blocks, 0, NULL, NULL) ==
            CL_SUCCESS)
        (void)clFinish(self->queue);
    if (ring->buffer)
        clReleaseMemObject(ring->buffer);
    d0i_copiers_stop(ring->team);
    free(ring);
    self->pinned = NULL;
}

/* OpenCL has no word for pinning, but this is how drivers offer it. */
static bool make_ring(lane *self)
{
    const device *owner = self->device;
    pinned_ring *ring = self->pinned = calloc(1, sizeof *ring);
    cl_int code = CL_SUCCESS;
    if (!ring)
        return false;
    ring->block_bytes = smaller(BLOCK_BYTES, (int64_t)(owner->hardware.info.max_buffer / BLOCKS));
    const size_t bytes = BLOCKS * (size_t)ring->block_bytes;
    ring->buffer = clCreateBuffer(owner->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes,
                                  NULL, &code);
    if (code != CL_SUCCESS)
        return false;
    ring->blocks = clEnqueueMapBuffer(self->queue, ring->buffer, CL_TRUE,
                                      CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, NULL, NULL, &code);
    if (code == CL_SUCCESS)
        ring->team = d0i_copiers_start(owner->runtime->device_count);
    return ring->team != NULL;
}

bool d0i_pinned_prepare(lane *self, size_t bytes)
{
    /* The waits would keep a compute lane from queueing kernels. */
    if (bytes < SMALLEST_COPY_BYTES || self != &self->device->transfer ||
        self->device->hardware.info.shares_host_memory || self->cannot_pin ||
        self->runtime->never_pins)
        return false;
    /* Mapping blocks, which behind a failed command might be for ever. */
    if (!self->pinned && d0i_lane_catch_up(self) == D0_OK && !make_ring(self)) {
        d0i_pinned_release(self);
        self->cannot_pin = true;
    }
    return self->pinned != NULL;
}

typedef struct passage {
    task *work;
    const pinned_ring *ring;
    location on_device;
    char *on_host;
    int64_t bytes, chunk_bytes, chunk_count;
    size_t first_marker; /* each chunk has one */
} passage;

typedef struct chunk {
    location on_device;
    char *on_host, *pinned;
    size_t bytes;
} chunk;

static chunk chunk_at(const passage *self, int64_t index)
{
    const int64_t at = index * self->chunk_bytes;
    return (chunk){location_plus(self->on_device, (size_t)at), self->on_host + at,
                   self->ring->blocks + index % BLOCKS * self->ring->block_bytes,
                   (size_t)smaller(self->chunk_bytes, self->bytes - at)};
}

static d0_status await_chunk(const passage *self, int64_t index)
{
    return d0i_lane_await(self->work->lane,
                          &self->work->markers.items[self->first_marker + (size_t)index]);
}

static d0_status upload(const passage *self)
{
    for (int64_t i = 0; i < self->chunk_count; i++) {
        const chunk part = chunk_at(self, i);
        if (i >= BLOCKS)
            TRY(await_chunk(self, i - BLOCKS));
        d0i_copiers_copy(self->ring->team, part.pinned, part.on_host, part.bytes);
        TRY(d0i_task_enqueue_write(self->work, part.on_device, part.pinned, part.bytes));
        (void)clFlush(self->work->lane->queue);
    }
    return D0_OK;
}

static d0_status download(const passage *self)
{
    int64_t requested = 0;
    for (int64_t i = 0; i < self->chunk_count; i++) {
        for (; requested < smaller(i + BLOCKS, self->chunk_count); requested++) {
            const chunk ahead = chunk_at(self, requested);
            TRY(d0i_task_enqueue_read(self->work, ahead.pinned, ahead.on_device, ahead.bytes));
            (void)clFlush(self->work->lane->queue);
        }
        const chunk part = chunk_at(self, i);
        TRY(await_chunk(self, i));
        d0i_copiers_copy(self->ring->team, part.on_host, part.pinned, part.bytes);
    }
    return D0_OK;
}

d0_status d0i_pinned_copy(task *work, location to, location from, size_t bytes)
{
    /* The host's copying is outside the queue's order. Earlier commands may still be using the
     * ring, or writing the host memory that this one reads. */
    TRY(d0i_lane_settle(work->lane, work));

    const pinned_ring *ring = work->lane->pinned;
    const location host = to.block->device ? from : to;
    const int64_t even_share = divide_up((int64_t)bytes, FEWEST_CHUNKS * PAGE_BYTES) * PAGE_BYTES;
    const int64_t chunk_bytes =
        smaller(larger(even_share, SMALLEST_CHUNK_BYTES), ring->block_bytes);
    const passage whole = {.work = work,
                           .ring = ring,
                           .on_device = to.block->device ? to : from,
                           .on_host = host.block->host + host.offset,
                           .bytes = (int64_t)bytes,
                           .chunk_bytes = chunk_bytes,
                           .chunk_count = divide_up((int64_t)bytes, chunk_bytes),
                           .first_marker = work->markers.count};
    return to.block->device ? upload(&whole) : download(&whole);
}
