/* Arrays over a backing, and arrays into a row sink. */
#include "array/lodging.h"
#include "array/ragged.h"
#include "array/row_step.h"
#include "base/sized.h"

#include <inttypes.h>

static d0_status read_backing(d0_backing *backing, const d0_backing *given)
{
    const uint32_t known_flags = D0_STREAM_ONLY | D0_STARTS_EMPTY;
    TRY(read_sized(backing, sizeof *backing, given, "d0_backing"));
    if (!backing->source && !backing->sink)
        return FAIL(D0_ERR_ARGUMENT, "a backing needs a source or a sink");
    if (backing->grain < 0)
        return FAIL(D0_ERR_ARGUMENT, "a backing's grain cannot be %" PRId64 " rows",
                    backing->grain);
    if (backing->flags & ~known_flags)
        return FAIL(D0_ERR_ARGUMENT, "a backing has no flags 0x%" PRIx32,
                    backing->flags & ~known_flags);
    return D0_OK;
}

static d0_status back_with(d0_event *call, storage *values, const d0_backing *backing)
{
    values->backing = *backing;
    values->loan = d0i_loan_create(values->runtime->notifier, NULL, backing->context);
    if (!values->loan)
        return FAIL_HOST_MEMORY();
    TRY(d0i_memory_over(&values->backing_turn, NULL, 0, NULL));
    if (backing->source && !(backing->flags & D0_STARTS_EMPTY))
        d0i_storage_written(values, values->local, backing_slot(values), (location){0}, NULL);
    return d0i_claim_room(call, values, values->local);
}

d0_status d0_array_from_backing(d0_array **array, d0_runtime *runtime, d0_type type, d0_shape shape,
                                d0_placement placement, const d0_backing *backing)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(runtime);
    REQUIRE(backing);
    d0_backing ours;
    d0_event *call = NULL;
    view made = {0};
    TRY(read_backing(&ours, backing));
    TRY(d0i_check_new_array(runtime, type, shape, placement));
    TRY(d0i_call_begin_aside(&call, runtime));
    d0_status status = d0i_view_create(&made, runtime, type, shape, placement, NULL);
    if (status == D0_OK)
        status = back_with(call, made.values, &ours);
    TRY(d0i_array_publish(array, &made, d0i_call_end(call, status, NULL)));
    (*array)->view.values->loan->release = ours.release;
    return D0_OK;
}

d0_status d0_array_from_source(d0_array **array, d0_runtime *runtime, d0_type type, d0_shape shape,
                               d0_placement placement, d0_source_fn source, d0_release_fn release,
                               void *context)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(runtime);
    REQUIRE(source);
    const d0_backing backing = {
        .size = sizeof backing, .source = source, .release = release, .context = context};
    return d0_array_from_backing(array, runtime, type, shape, placement, &backing);
}

int64_t d0_array_backing_grain(const d0_array *array)
{
    const int64_t grain = array ? array->view.values->backing.grain : 0;
    return grain > 0 && array->view.first_row % grain == 0 ? grain : 0;
}

static d0_status plan_flush(d0_event *call, const view *flushed)
{
    storage *values = flushed->values;
    task *end = NULL;
    TRY(d0i_storage_prepare(values, values->borrowed ? D0_READ : NO_ACCESS));
    TRY(d0i_task_create(&end, call, &call->runtime->host_lane));
    const int slot = values->borrowed ? host_slot(values) : backing_slot(values);
    const d0_status status =
        d0i_stage_off_device(call, values, view_local_rows(flushed), slot, end);
    if (status == D0_OK)
        d0i_scheduler_commit(end);
    d0i_task_release(end);
    return status;
}

d0_status d0_array_flush(d0_array *array)
{
    REQUIRE(array);
    const storage *values = array->view.values;
    if (!values->backing.sink && (!values->borrowed || is_lodged(values)))
        return FAIL(D0_ERR_ARGUMENT,
                    "only an array over host memory, or whose backing has a sink, can be flushed");
    d0_event *call = NULL;
    TRY(d0i_call_begin(&call, d0_array_runtime(array)));
    return d0i_call_end_and_wait(call, plan_flush(call, &array->view));
}

typedef struct drain {
    d0_event *call;
    const view *source;
    d0_sink_fn sink;
    loan *context;
    task *last, *before_last;
} drain;

static d0_status drain_window(drain *self, range rows)
{
    const storage *values = self->source->values;
    d0_event *call = self->call;
    location relay = {0};
    task *work = NULL;
    TRY(d0i_reserve_relay(&relay.block, call->runtime, RELAY_OUTWARD, storage_bytes(values, rows)));
    TRY(d0i_task_create(&work, call, &call->runtime->host_lane));
    /* After a failure, the rest is not fetched. */
    call->prerequisite = self->before_last;
    const d0_status status = d0i_fetch(call, relay, values, rows, work);
    call->prerequisite = NULL;
    d0i_task_needs(work, self->last);
    d0i_task_release(self->before_last);
    self->before_last = self->last;
    self->last = work;
    TRY(status);
    work->computes = true;
    d0i_task_sink(work, self->sink, self->context, range_shift(rows, -self->source->first_row),
                  relay);
    d0i_scheduler_commit(work);
    return D0_OK;
}

static d0_status plan_drain(drain *self)
{
    storage *values = self->source->values;
    if (!self->context)
        return FAIL_HOST_MEMORY();
    TRY(d0i_storage_prepare(values, D0_READ));
    for (range rest = view_local_rows(self->source);
         range_length(rest) > 0 && !task_has_failed(self->before_last);) {
        const range rows = d0i_first_window(values, rest);
        TRY(drain_window(self, rows));
        rest.first = rows.end;
    }
    return D0_OK;
}

d0_status d0_array_to_sink(d0_event **event, d0_array *array, d0_sink_fn sink, void *context)
{
    REQUIRE_AND_CLEAR(event);
    REQUIRE(array);
    REQUIRE(sink);
    TRY(d0i_check_dense(array, "the array of d0_array_to_sink"));
    d0_runtime *runtime = d0_array_runtime(array);
    drain self = {.source = &array->view, .sink = sink};
    TRY(d0i_call_begin(&self.call, runtime));
    self.context = d0i_loan_create(runtime->notifier, NULL, context);
    const d0_status status = plan_drain(&self);
    d0i_task_release(self.last);
    d0i_task_release(self.before_last);
    d0i_loan_release(self.context);
    return status == D0_OK ? d0i_call_end(self.call, status, event)
                           : d0i_call_end_and_wait(self.call, status);
}
