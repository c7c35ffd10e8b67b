#include "array/row_step.h"

#include <stdlib.h>

typedef struct row_step {
    step step;
    d0_source_fn source; /* or else the sink */
    d0_sink_fn sink;
    loan *context;
    range rows;
    void *data;
} row_step;

static d0_status run(step *action, task *work)
{
    const row_step *self = (row_step *)action;
    void *context = self->context->context;
    const int64_t count = range_length(self->rows);
    (void)work;
    if (self->source)
        return d0i_error_from_user(self->source(context, self->rows.first, count, self->data),
                                   "the row source");
    return d0i_error_from_user(self->sink(context, self->rows.first, count, self->data),
                               "the row sink");
}

static void destroy(step *action)
{
    d0i_loan_release(((row_step *)action)->context);
    free(action);
}

static void add(task *work, row_step call, location at)
{
    row_step *action = malloc(sizeof *action);
    if (action) {
        *action = call;
        action->step = (step){run, destroy, NULL};
        action->data = at.block->host + at.offset;
        d0i_loan_retain(action->context);
    }
    d0i_task_uses(work, at.block, call.source ? USE_WRITE : USE_READ);
    d0i_task_step(work, (step *)action);
}

void d0i_task_source(task *work, d0_source_fn source, loan *context, range rows, location to)
{
    add(work, (row_step){.source = source, .context = context, .rows = rows}, to);
}

void d0i_task_sink(task *work, d0_sink_fn sink, loan *context, range rows, location from)
{
    add(work, (row_step){.sink = sink, .context = context, .rows = rows}, from);
}
