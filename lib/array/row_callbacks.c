/* Arrays from a row source, and arrays into a row sink. */
#include "array/array.h"

#include <stdlib.h>

static d0_status back_with(d0_event *call, storage *values, d0_source_fn source, void *context)
{
    values->source = source;
    values->loan = d0i_loan_create(values->runtime->notifier, NULL, context);
    if (!values->loan)
        return FAIL_HOST_MEMORY();
    FOR_SEGMENTS (part, values, values->local)
        part->backed = true;
    return d0i_stage_at_home(call, values, values->local, D0_WRITE);
}

d0_status d0_array_from_source(d0_array **array, d0_runtime *runtime, d0_type type, d0_shape shape,
                               d0_placement placement, d0_source_fn source, d0_release_fn release,
                               void *context)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(runtime);
    REQUIRE(source);
    TRY(d0i_check_new_array(runtime, type, shape, placement));
    d0_event *call = NULL;
    view made = {0};
    TRY(d0i_call_begin(&call, runtime));
    d0_status status = d0i_view_create(&made, runtime, type, shape, placement, NULL);
    if (status == D0_OK)
        status = back_with(call, made.values, source, context);
    TRY(d0i_array_publish(array, &made, d0i_call_end(call, status, NULL)));
    (*array)->view.values->loan->release = release;
    return D0_OK;
}

typedef struct sink_step {
    step step;
    d0_sink_fn sink;
    void *context;
    int64_t first_row, rows;
    const void *data;
} sink_step;

static d0_status run_sink(step *action, task *work)
{
    const sink_step *self = (sink_step *)action;
    (void)work;
    return d0i_error_from_user(self->sink(self->context, self->first_row, self->rows, self->data),
                               "the row sink");
}

static void destroy_sink(step *action)
{
    free(action);
}

typedef struct drain {
    sink_step pattern;
    memory *windows[2]; /* one fills while the sink has the other */
    task *last;
} drain;

static d0_status drain_window(drain *self, d0_event *call, const view *source, range rows,
                              memory **window)
{
    task *work = NULL;
    if (!*window)
        TRY(d0i_memory_on_host(window, storage_bytes(source->values, rows)));
    TRY(d0i_task_create(&work, call, &call->runtime->host_lane));
    d0i_task_needs(work, self->last);
    d0i_task_release(self->last);
    self->last = work;
    TRY(d0i_fetch(call, (location){*window, 0}, source->values, rows, work));
    sink_step *action = malloc(sizeof *action);
    if (action) {
        *action = self->pattern;
        action->first_row = rows.first - source->first_row;
        action->rows = range_length(rows);
        action->data = (*window)->host;
    }
    work->computes = true;
    d0i_task_uses(work, *window, USE_READ);
    d0i_task_step(work, (step *)action);
    d0i_scheduler_commit(work);
    return D0_OK;
}

d0_status d0_array_to_sink(d0_event **event, d0_array *array, d0_sink_fn sink, void *context)
{
    REQUIRE_AND_CLEAR(event);
    REQUIRE(array);
    REQUIRE(sink);
    storage *values = array->view.values;
    range rows = view_local_rows(&array->view);
    drain self = {.pattern = {.step = {run_sink, destroy_sink}, .sink = sink, .context = context}};
    d0_event *call = NULL;
    TRY(d0i_call_begin(&call, values->runtime));
    d0_status status = d0i_storage_prepare(values, D0_READ);
    for (int turn = 0; status == D0_OK && range_length(rows) > 0; turn ^= 1) {
        const int64_t end = rows.first + smaller(range_length(rows), window_rows(values));
        status =
            drain_window(&self, call, &array->view, (range){rows.first, end}, &self.windows[turn]);
        rows.first = end;
    }
    d0i_memory_release(self.windows[0]);
    d0i_memory_release(self.windows[1]);
    d0i_task_release(self.last);
    return status == D0_OK ? d0i_call_end(call, status, event)
                           : d0i_call_end_and_wait(call, status);
}
