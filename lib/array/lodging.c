#include "array/lodging.h"

#include "array/array.h"
#include "device/foreign.h"

#include <inttypes.h>

static location place_of(const storage *values, const lodging *own, int64_t row)
{
    return location_plus(own->at, storage_bytes(values, (range){own->rows.first, row}));
}

static d0_status bring_back(d0_event *call, storage *values, const lodging *own, range rows)
{
    const device *where = own->at.block->device;
    TRY(d0i_storage_isolate(values, rows));
    FOR_SEGMENTS (part, values, rows) {
        copy *there = &part->copies[where->index];
        const location to = place_of(values, own, part->rows.first);
        task *last = NULL;
        if (there->valid && there->at.block == to.block)
            continue;
        TRY(d0i_transfer(&last, call, to, d0i_origin_of(values, part, part->rows.first, where),
                         storage_bytes(values, part->rows)));
        d0i_copy_place(there, to);
        d0i_copy_set(there, true, last);
        d0i_task_release(last);
    }
    return D0_OK;
}

static d0_status mark(step *action, task *work)
{
    (void)action;
    return d0i_task_mark(work);
}

static void keep(step *action)
{
    (void)action;
}

/* A task that ends after all that is on the buffer's queue, and all of dim0's work on it. */
static d0_status create_fence(task **created, d0_event *call, storage *values, const lodging *own)
{
    static const step marking = {mark, keep, NULL};
    memory *lent = NULL;
    TRY(d0i_memory_over(&lent, NULL, 0, values->loan));
    const d0_status status = d0i_task_create(created, call, &own->at.block->device->compute);
    if (status == D0_OK) {
        d0i_task_uses(*created, lent, USE_SCRATCH);
        d0i_task_uses(*created, own->at.block, USE_WRITE);
        d0i_task_step(*created, (step *)&marking);
    }
    d0i_memory_release(lent);
    return status;
}

/* The call ends after all work on the buffers of `rows`, which for D0_READ have their values. */
static d0_status gather(d0_event *call, storage *values, range rows, d0_access access)
{
    for (size_t i = 0; i < values->lodgings.count; i++) {
        const lodging *own = &values->lodgings.items[i];
        const range part = range_within(own->rows, rows);
        /* The buffers of a read-only borrow never fall behind. */
        const bool brings = (access & D0_READ) && values->borrowed == D0_READ_WRITE;
        task *fence = NULL;
        if (range_length(part) == 0)
            continue;
        if (brings)
            TRY(bring_back(call, values, own, part));
        TRY(create_fence(&fence, call, values, own));
        if (brings)
            d0i_storage_depend(values, part, own->at.block->device->index, fence);
        d0i_task_launch(fence);
    }
    return D0_OK;
}

/* Later work on the buffers follows what is on their queues now. With D0_WRITE, they have the only
 * valid copy of the rows. */
static d0_status resume(d0_event *call, storage *values, range rows, d0_access access)
{
    for (size_t i = 0; i < values->lodgings.count; i++) {
        const lodging *own = &values->lodgings.items[i];
        const range part = range_within(own->rows, rows);
        task *fence = NULL;
        if (range_length(part) == 0)
            continue;
        TRY(d0i_storage_isolate(values, part));
        TRY(create_fence(&fence, call, values, own));
        if (access & D0_WRITE)
            d0i_storage_written(values, part, own->at.block->device->index,
                                place_of(values, own, part.first), fence);
        d0i_task_launch(fence);
    }
    return D0_OK;
}

d0_status d0i_lodging_acquire(d0_event *call, storage *values, range rows, d0_access access)
{
    TRY(d0i_storage_prepare(values, D0_READ));
    TRY(gather(call, values, rows, access));
    values->acquired = access;
    values->acquired_rows = rows;
    return D0_OK;
}

static d0_status take_back(d0_event *call, storage *values)
{
    if (values->acquired)
        TRY(resume(call, values, values->acquired_rows, values->acquired));
    values->acquired = 0;
    return D0_OK;
}

d0_status d0i_lodging_release(storage *values)
{
    d0_event *call = NULL;
    TRY(d0i_call_begin_aside(&call, values->runtime));
    return d0i_call_end(call, take_back(call, values), NULL);
}

d0_status d0i_lodging_end(storage *values)
{
    d0_event *call = NULL;
    TRY(d0i_call_begin_aside(&call, values->runtime));
    d0_status status = take_back(call, values);
    if (status == D0_OK)
        status = d0i_storage_prepare(values, D0_READ);
    if (status == D0_OK)
        status = gather(call, values, values->local, D0_READ);
    return d0i_call_end(call, status, NULL);
}

static d0_status check_room(const storage *values, const d0_buffer_rows *given, const memory *block)
{
    const size_t width = d0_type_size(values->type);
    const size_t bytes = (size_t)given->rows * values->row_bytes;
    if (given->offset > block->bytes / width || bytes > block->bytes - given->offset * width)
        return FAIL(D0_ERR_SHAPE,
                    "%zu bytes from element %zu on do not fit the buffer, which has %zu bytes",
                    bytes, given->offset, block->bytes);
    return D0_OK;
}

static d0_status check_alone(const storage *values, const lodging *added)
{
    const size_t end = added->at.offset + storage_bytes(values, added->rows);
    for (const lodging *other = values->lodgings.items; other < added; other++)
        if (values->borrowed == D0_READ_WRITE && other->at.block == added->at.block &&
            other->at.offset < end &&
            added->at.offset < other->at.offset + storage_bytes(values, other->rows))
            return FAIL(D0_ERR_ARGUMENT, "its rows overlap those of an earlier part");
    return D0_OK;
}

static d0_status add_lodging(storage *values, const d0_buffer_rows *given, int64_t first_row)
{
    d0_runtime *runtime = values->runtime;
    const range rows = {first_row, first_row + given->rows};
    lodging added = {.rows = rows, .at.offset = given->offset * d0_type_size(values->type)};
    TRY(d0i_check_device_index(runtime, given->device));
    if (storage_bytes(values, rows) == 0)
        return D0_OK;
    if (!VECTOR_ROOM(values->lodgings, 1))
        return FAIL_HOST_MEMORY();
    TRY(d0i_foreign_adopt(&added.at.block, &runtime->devices[given->device], given->buffer,
                          values->borrowed));
    values->lodgings.items[values->lodgings.count++] = added;
    TRY(check_room(values, given, added.at.block));
    return check_alone(values, &values->lodgings.items[values->lodgings.count - 1]);
}

static d0_status lodge(d0_event *call, storage *values, const d0_buffer_rows *parts, int count)
{
    int64_t row = 0;
    values->loan = d0i_loan_create(values->runtime->notifier, NULL, NULL);
    if (!values->loan)
        return FAIL_HOST_MEMORY();
    for (int i = 0; i < count; row += parts[i++].rows) {
        const d0_status status = add_lodging(values, &parts[i], row);
        if (status != D0_OK)
            return FAIL(status, "part %d: %s", i, d0_error_message());
    }
    return resume(call, values, values->local, D0_WRITE);
}

static d0_status check_parts(const d0_runtime *runtime, d0_shape shape, d0_placement placement,
                             const d0_buffer_rows *parts, int count)
{
    int64_t left = shape_rows(shape);
    if (runtime->transport.rank_count > 1)
        return FAIL(D0_ERR_UNSUPPORTED, "buffers cannot be borrowed across ranks");
    if (count < 0 || (count != 1 && (placement == D0_SHARED || shape.rank == 0)))
        return FAIL(D0_ERR_ARGUMENT, "%s array cannot have %d parts", count < 0 ? "an" : "a shared",
                    count);
    for (int i = 0; i < count && left >= 0; i++)
        left = parts[i].rows < 0 ? -1 : left - parts[i].rows;
    if (left != 0)
        return FAIL(D0_ERR_SHAPE, "the parts' rows do not add up to the array's %" PRId64,
                    shape_rows(shape));
    return D0_OK;
}

d0_status d0_array_borrow_buffers(d0_array **array, d0_runtime *runtime, d0_type type,
                                  d0_shape shape, d0_placement placement,
                                  const d0_buffer_rows *parts, int count, d0_access access,
                                  d0_release_fn release, void *context)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(runtime);
    REQUIRE(parts);
    TRY(d0i_check_new_array(runtime, type, shape, placement));
    TRY(d0i_check_borrow_access(access));
    TRY(check_parts(runtime, shape, placement, parts, count));
    d0_event *call = NULL;
    view made = {0};
    TRY(d0i_call_begin_aside(&call, runtime));
    d0_status status = d0i_view_create(&made, runtime, type, shape, placement, NULL);
    if (status == D0_OK) {
        made.values->borrowed = access;
        status = lodge(call, made.values, parts, count);
    }
    return d0i_borrow_publish(array, &made, d0i_call_end(call, status, NULL), release, context);
}
