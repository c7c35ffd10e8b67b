/* Reading, writing and waiting for arrays from the host. */
#include "array/array.h"

#include "device/ranks.h"

#include <stdlib.h>
#include <string.h>

/* Writes up to this size are copied aside, so that the caller need not wait for earlier work. */
enum { LARGEST_CAPTURE_BYTES = 1 << 20 };

static d0_status check_host_data(const view *part, const void *data, size_t bytes)
{
    const size_t needed = storage_bytes(part->values, view_rows(part));
    if (bytes != needed)
        return FAIL(D0_ERR_ARGUMENT, "%s %s takes %zu bytes, but %zu were given",
                    d0_type_name(part->values->type),
                    d0i_shape_text(d0i_view_own_shape(part)).chars, needed, bytes);
    return data || bytes == 0 ? D0_OK : FAIL(D0_ERR_ARGUMENT, "the host data is NULL");
}

/* A block for each segment, since tasks that write one block take turns. */
static d0_status fetch_local_rows(d0_event *call, const view *source, char *data, task *consumer)
{
    const storage *values = source->values;
    const range local = view_local_rows(source);
    FOR_SEGMENTS (part, values, local) {
        const range rows = range_within(part->rows, local);
        memory *block = NULL;
        TRY(d0i_memory_over(&block,
                            data + storage_bytes(values, (range){source->first_row, rows.first}),
                            storage_bytes(values, rows), NULL));
        d0_status status = d0i_fetch(call, (location){block, 0}, values, rows, consumer);
        d0i_memory_release(block);
        TRY(status);
    }
    return D0_OK;
}

static d0_status create_all_gather(task **exchange, d0_event *call, const view *source, char *data)
{
    const d0_transport *transport = &call->runtime->transport;
    const storage *values = source->values;
    const size_t bytes = storage_bytes(values, view_rows(source));
    const range own = view_rank_rows(source, transport->rank);
    memory *block = NULL;
    parcel *parcels = calloc((size_t)transport->rank_count, sizeof *parcels);
    d0_status status = parcels ? d0i_memory_over(&block, data, bytes, NULL) : FAIL_HOST_MEMORY();
    for (int peer = 0; peer < transport->rank_count && status == D0_OK; peer++) {
        const range theirs = view_rank_rows(source, peer);
        parcels[peer] = (parcel){{block, (size_t)own.first * values->row_bytes},
                                 {block, (size_t)theirs.first * values->row_bytes},
                                 storage_bytes(values, own),
                                 storage_bytes(values, theirs)};
    }
    if (status == D0_OK)
        status = d0i_exchange_create(exchange, call, parcels,
                                     d0i_view_purpose(READING, source, source), true);
    d0i_memory_release(block);
    free(parcels);
    return status;
}

static d0_status plan_read(d0_event *call, const view *source, char *data)
{
    task *exchange = NULL;
    TRY(d0i_storage_prepare(source->values, D0_READ));
    if (storage_bytes(source->values, view_rows(source)) == 0)
        return D0_OK;
    if (call->runtime->transport.rank_count > 1 && !source->values->shared)
        TRY(create_all_gather(&exchange, call, source, data));
    d0_status status = fetch_local_rows(call, source, data, exchange);
    if (status == D0_OK && exchange)
        d0i_scheduler_commit(exchange);
    d0i_task_release(exchange);
    return status;
}

static d0_status read_view(const view *source, void *data, size_t bytes)
{
    d0_event *call = NULL;
    TRY(d0i_note_outcome(source->values->runtime, check_host_data(source, data, bytes)));
    TRY(d0i_call_begin(&call, source->values->runtime));
    return d0i_call_end_and_wait(call, plan_read(call, source, data));
}

d0_status d0_array_read(d0_array *array, void *data, size_t bytes)
{
    REQUIRE(array);
    return read_view(&array->view, data, bytes);
}

d0_status d0_array_read_rows(d0_array *array, int64_t first_row, int64_t rows, void *data,
                             size_t bytes)
{
    REQUIRE(array);
    view part;
    TRY(d0i_view_narrow(&part, &array->view, first_row, rows));
    return read_view(&part, data, bytes);
}

d0_status d0_array_start_read(d0_event **event, d0_array *array, void *data, size_t bytes)
{
    REQUIRE_AND_CLEAR(event);
    REQUIRE(array);
    const view *source = &array->view;
    d0_event *call = NULL;
    TRY(d0i_note_outcome(source->values->runtime, check_host_data(source, data, bytes)));
    TRY(d0i_call_begin(&call, source->values->runtime));
    const d0_status status = plan_read(call, source, data);
    /* A refused read may have queued some of its parts, which must not outlast the call. */
    return status ? d0i_call_end_and_wait(call, status) : d0i_call_end(call, D0_OK, event);
}

d0_status d0i_view_write(d0_event *call, const view *target, const void *local_data,
                         bool *must_wait)
{
    storage *values = target->values;
    const range rows = view_local_rows(target);
    const size_t bytes = storage_bytes(values, rows);
    memory *block = NULL;
    if (bytes == 0)
        return D0_OK;
    *must_wait = bytes > LARGEST_CAPTURE_BYTES;
    if (*must_wait) {
        TRY(d0i_memory_over(&block, local_data, bytes, NULL));
    } else {
        TRY(d0i_memory_on_host(&block, bytes));
        memcpy(block->host, local_data, bytes);
    }
    d0_status status = D0_OK;
    /* The capture serves as a shared array's one copy, from which each device takes its own. */
    if (!*must_wait && values->shared && !values->borrowed &&
        range_length(rows) == range_length(values->local))
        d0i_storage_written(values, rows, host_slot(values), (location){block, 0}, NULL);
    else
        status = d0i_deposit(call, values, rows, (origin){.at = {block, 0}});
    d0i_memory_release(block);
    return status;
}

static d0_status write_view(const view *target, const char *data, size_t bytes)
{
    storage *values = target->values;
    const range own = view_rank_rows(target, values->runtime->transport.rank);
    d0_event *call = NULL;
    bool must_wait = false;
    TRY(d0i_note_outcome(values->runtime, check_host_data(target, data, bytes)));
    TRY(d0i_call_begin(&call, values->runtime));
    d0_status status = d0i_storage_prepare(values, D0_WRITE);
    if (status == D0_OK && bytes > 0)
        status =
            d0i_view_write(call, target, data + (size_t)own.first * values->row_bytes, &must_wait);
    return must_wait ? d0i_call_end_and_wait(call, status) : d0i_call_end(call, status, NULL);
}

d0_status d0_array_write(d0_array *array, const void *data, size_t bytes)
{
    REQUIRE(array);
    return write_view(&array->view, data, bytes);
}

d0_status d0_array_write_rows(d0_array *array, int64_t first_row, int64_t rows, const void *data,
                              size_t bytes)
{
    REQUIRE(array);
    view part;
    TRY(d0i_view_narrow(&part, &array->view, first_row, rows));
    return write_view(&part, data, bytes);
}

static d0_status list_producers(task_list *producers, const view *awaited)
{
    storage *values = awaited->values;
    const range local = view_local_rows(awaited);
    TRY(d0i_storage_prepare(values, NO_ACCESS));
    FOR_SEGMENTS (part, values, local) {
        const origin from = d0i_origin_of(values, part, part->rows.first, NULL);
        if (from.at.block && from.at.block->device && !from.producer)
            TRY(d0i_failure_raise(from.at.block->device->loss));
        if (from.producer && !VECTOR_PUSH(*producers, from.producer))
            return FAIL_HOST_MEMORY();
        d0i_task_retain(from.producer);
    }
    return D0_OK;
}

/* It queues nothing, so it can be called again and again with a short timeout. */
d0_status d0_array_wait(d0_array *array, double timeout_seconds)
{
    REQUIRE(array);
    const deadline limit = d0i_deadline_in(timeout_seconds);
    d0_runtime *runtime = d0_array_runtime(array);
    TRY(d0i_check_may_wait(runtime));
    if (!d0i_await_loops(runtime, limit))
        return FAIL_TIMEOUT();
    task_list producers = {0};
    pthread_mutex_lock(&runtime->plan_lock);
    d0_status status = list_producers(&producers, &array->view);
    pthread_mutex_unlock(&runtime->plan_lock);
    for (size_t i = 0; i < producers.count; i++) {
        if (status == D0_OK)
            status = d0i_scheduler_wait_for(producers.items[i], limit);
        d0i_task_release(producers.items[i]);
    }
    free(producers.items);
    return d0i_note_outcome(runtime, status);
}
