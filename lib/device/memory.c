#include "device/memory.h"

#include "device/capture.h"
#include "device/driver_error.h"
#include "device/foreign.h"
#include "device/health.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE_BYTES = 2 << 20,
    CACHE_LINE_BYTES = 64,
};

static d0_status create(memory **created, device *owner, size_t bytes)
{
    memory *self = *created = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    atomic_init(&self->references, 1);
    self->device = owner;
    self->bytes = bytes;
    return D0_OK;
}

/* The driver may use the host memory until it really destroys the buffer. */
static d0_status create_buffer_over(memory *self, void *data, loan *lent)
{
    cl_int code = CL_SUCCESS;
    self->buffer = clCreateBuffer(self->device->context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR,
                                  self->bytes, data, &code);
    TRY(d0i_device_status(self->device, code, "clCreateBuffer"));
    code = d0i_lease_begin(&self->lease, self->buffer, lent);
    if (code != CL_SUCCESS) {
        clReleaseMemObject(self->buffer);
        self->buffer = NULL;
    }
    return driver_status(code, "clSetMemObjectDestructorCallback", self->device->label);
}

/* NULL without memory. */
static void *allocate_huge_pages(size_t bytes)
{
    void *pages = NULL;
    if (posix_memalign(&pages, HUGE_PAGE_BYTES, bytes) != 0)
        return NULL;
#ifdef MADV_HUGEPAGE
    (void)madvise(pages, bytes, MADV_HUGEPAGE);
#endif
    return pages;
}

/* CPU drivers use small pages, whose translation costs a streaming kernel much of its speed. */
static d0_status create_buffer_on_huge_pages(memory *self)
{
    loan *pages = d0i_loan_create(self->device->root->runtime->notifier, NULL, NULL);
    if (pages)
        self->host = pages->owned = allocate_huge_pages(self->bytes);
    d0_status status = self->host ? create_buffer_over(self, self->host, pages)
                                  : FAIL(D0_ERR_MEMORY, "out of host memory for %zu bytes on %s",
                                         self->bytes, self->device->label);
    if (status != D0_OK)
        self->host = NULL;
    d0i_loan_release(pages);
    return status;
}

static d0_status create_buffer(memory *self)
{
    const d0_device_info *info = &self->device->hardware.info;
    if (info->kind == D0_DEVICE_CPU && info->shares_host_memory &&
        self->bytes >= 2 * (size_t)HUGE_PAGE_BYTES)
        return create_buffer_on_huge_pages(self);
    cl_int code = CL_SUCCESS;
    self->buffer =
        clCreateBuffer(self->device->context, CL_MEM_READ_WRITE, self->bytes, NULL, &code);
    return d0i_device_status(self->device, code, "clCreateBuffer");
}

/* Takes a spare buffer or books the bytes for a new one. `free_bytes` is what was left before. */
static bool book(memory *self, uint64_t *free_bytes)
{
    device *owner = self->device->root;
    pthread_mutex_lock(&owner->memory_lock);
    self->buffer = d0i_spares_take(owner, self->bytes);
    if (!self->buffer)
        d0i_spares_make_room(owner, self->bytes);
    *free_bytes = owner->hardware.info.memory - owner->memory_used;
    bool fits = self->bytes <= *free_bytes;
    if (!self->buffer && fits)
        owner->memory_used += self->bytes;
    pthread_mutex_unlock(&owner->memory_lock);
    return self->buffer || fits;
}

/* Keeps the buffer as a spare, or releases it and gives its bytes back. */
static void give_back(memory *self)
{
    device *owner = self->device->root;
    pthread_mutex_lock(&owner->memory_lock);
    if (!self->buffer || !d0i_spares_keep(owner, self->buffer, self->bytes)) {
        if (self->buffer)
            clReleaseMemObject(self->buffer);
        owner->spares.released += self->buffer != NULL;
        owner->memory_used -= self->bytes;
    }
    pthread_mutex_unlock(&owner->memory_lock);
}

static d0_status book_or_wait(memory *self)
{
    device *owner = self->device;
    const d0_device_info *info = &owner->root->hardware.info;
    uint64_t free_bytes = 0;
    if (book(self, &free_bytes))
        return D0_OK;
    /* A capture would hold on to the memory that is to come free. */
    d0i_capture_spoil(owner->runtime->capture);
    if (self->bytes <= info->memory && !owner->runtime->spares_arrays) {
        do {
            d0i_scheduler_drain(&owner->runtime->scheduler);
            d0i_memory_drop_reserves(owner);
            if (book(self, &free_bytes))
                return D0_OK;
        } while (owner->runtime->evict(owner));
        owner->runtime->is_starved = true;
    }
    return FAIL(D0_ERR_MEMORY,
                "too little memory on %s: %zu bytes are needed, and %" PRIu64
                " are free of a limit of %" PRIu64,
                owner->label, self->bytes, free_bytes, info->memory);
}

/* The driver may have less than it reports, as when another process uses the card. */
static d0_status create_or_wait(memory *self)
{
    device *owner = self->device;
    const uint64_t released = owner->root->spares.released;
    d0_status status = create_buffer(self);
    if (status == D0_ERR_MEMORY && d0i_spares_give_way(owner->root, released))
        status = create_buffer(self);
    if (status != D0_ERR_MEMORY || owner->runtime->spares_arrays)
        return status;
    d0i_capture_spoil(owner->runtime->capture);
    d0i_scheduler_drain(&owner->runtime->scheduler);
    d0i_memory_drop_reserves(owner);
    return d0i_spares_give_way(owner->root, released) ? create_buffer(self) : status;
}

d0_status d0i_memory_on_device(memory **created, device *owner, size_t bytes)
{
    memory *self = *created = NULL;
    if (!owner->context)
        return d0i_failure_raise(owner->loss);
    if (bytes > owner->hardware.info.max_buffer)
        return FAIL(D0_ERR_MEMORY,
                    "%zu bytes must lie in one buffer, but %s allows %" PRIu64
                    " bytes of memory a buffer",
                    bytes, owner->label, owner->hardware.info.max_buffer);
    TRY(create(&self, owner, bytes));
    /* A lane that met a refusal could not free these itself. */
    if (!owner->runtime->spares_arrays && atomic_exchange(&owner->root->spares.was_refused, false))
        d0i_memory_drop_reserves(owner);
    d0_status status = book_or_wait(self);
    if (status == D0_OK && !self->buffer) {
        status = create_or_wait(self);
        if (status != D0_OK)
            give_back(self);
    }
    if (status == D0_OK)
        *created = self;
    else
        free(self);
    return status;
}

/* Intel's GPUs keep a copy unless the size is whole cache lines too. That only costs time, since
 * the host never touches wrapped memory without a transfer, and shards are seldom of such sizes. */
bool d0i_memory_can_wrap(const device *owner, const void *data, size_t element_bytes)
{
    const d0_device_info *info = &owner->hardware.info;
    size_t alignment = info->kind == D0_DEVICE_CPU ? element_bytes : CACHE_LINE_BYTES;
    return info->shares_host_memory && (uintptr_t)data % alignment == 0;
}

d0_status d0i_memory_wrap(memory **created, device *owner, memory *host)
{
    TRY(create(created, owner, host->bytes));
    (*created)->wrapped = d0i_memory_retain(host);
    d0_status status = create_buffer_over(*created, host->host, host->loan);
    if (status != D0_OK) {
        d0i_memory_release(*created);
        *created = NULL;
    }
    return status;
}

/* To fault in small pages takes longer than to fill them. */
static void *allocate_on_host(size_t bytes)
{
    return bytes < 2 * (size_t)HUGE_PAGE_BYTES ? malloc(bytes > 0 ? bytes : 1)
                                               : allocate_huge_pages(bytes);
}

d0_status d0i_memory_on_host(memory **created, size_t bytes)
{
    TRY(create(created, NULL, bytes));
    (*created)->host = allocate_on_host(bytes);
    (*created)->owns_host = true;
    if ((*created)->host)
        return D0_OK;
    free(*created);
    *created = NULL;
    return FAIL(D0_ERR_MEMORY, "out of host memory for %zu bytes", bytes);
}

static bool fits_the_machine(const d0_runtime *runtime, size_t bytes)
{
    const int64_t pages = sysconf(_SC_PHYS_PAGES);
    int64_t taken = runtime->spilled_bytes;
    for (int i = 0; i < runtime->device_count; i++)
        if (runtime->devices[i].hardware.info.shares_host_memory)
            taken += runtime->devices[i].root->resident_bytes;
    return pages <= 0 || (int64_t)bytes <= pages * sysconf(_SC_PAGESIZE) - taken;
}

d0_status d0i_memory_for_spill(memory **created, d0_runtime *runtime, size_t bytes)
{
    char *data = NULL;
    *created = NULL;
    if (!fits_the_machine(runtime, bytes))
        d0i_scheduler_drain(&runtime->scheduler);
    if (fits_the_machine(runtime, bytes))
        data = allocate_on_host(bytes);
    if (!data || create(created, NULL, bytes) != D0_OK) {
        free(data);
        return FAIL(D0_ERR_MEMORY,
                    "too little memory: %zu bytes fit neither the devices nor the host; back the "
                    "array with a file or a sink",
                    bytes);
    }
    (*created)->host = data;
    (*created)->owns_host = true;
    (*created)->spill_total = &runtime->spilled_bytes;
    runtime->spilled_bytes += (int64_t)bytes;
    return D0_OK;
}

d0_status d0i_memory_over(memory **created, const void *data, size_t bytes, loan *lent)
{
    TRY(create(created, NULL, bytes));
    (*created)->host = (char *)data;
    (*created)->loan = d0i_loan_retain(lent);
    return D0_OK;
}

void d0i_memory_empty_slots(memory_list *slots)
{
    for (size_t i = 0; i < slots->count; i++) {
        if (slots->items[i] && slots->items[i]->references > 1)
            continue;
        d0i_memory_release(slots->items[i]);
        slots->items[i] = NULL;
    }
}

void d0i_memory_drop_reserves(device *owner)
{
    d0i_memory_empty_slots(&owner->scratch);
    d0i_memory_empty_slots(&owner->windows);
}

static void count_resident(const memory *self, int64_t bytes)
{
    device *owner = self->device;
    *(self->is_relief ? &owner->relief_bytes : &owner->resident_bytes) += bytes;
    if (owner->root != owner)
        owner->root->resident_bytes += bytes;
}

void d0i_memory_hold(memory *self)
{
    if (d0i_memory_retain(self) && self->holders++ == 0 && takes_device_memory(self))
        count_resident(self, (int64_t)self->bytes);
}

void d0i_memory_let_go(memory *self)
{
    if (self && --self->holders == 0 && takes_device_memory(self))
        count_resident(self, -(int64_t)self->bytes);
    d0i_memory_release(self);
}

void d0i_memory_end_relief(memory *self)
{
    count_resident(self, -(int64_t)self->bytes);
    self->is_relief = false;
    count_resident(self, (int64_t)self->bytes);
}

memory *d0i_memory_retain(memory *self)
{
    if (self)
        self->references++;
    return self;
}

void d0i_memory_release(memory *self)
{
    while (self && --self->references == 0) {
        memory *wrapped = self->wrapped;
        if (self->is_foreign)
            d0i_foreign_forget(self);
        if (takes_device_memory(self))
            give_back(self);
        else if (self->buffer)
            clReleaseMemObject(self->buffer);
        if (self->lease)
            d0i_lease_give_notice(self->lease, !self->device->loss);
        if (self->owns_host)
            free(self->host);
        if (self->spill_total)
            *self->spill_total -= (int64_t)self->bytes;
        d0i_loan_release(self->loan);
        d0i_task_release(self->writer);
        for (size_t i = 0; i < self->readers.count; i++)
            d0i_task_release(self->readers.items[i]);
        free(self->readers.items);
        free(self);
        self = wrapped;
    }
}
