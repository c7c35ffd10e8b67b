#include "errand.h"

static d0_status run(void *context, int64_t first_row, int64_t rows, const void *data)
{
    (void)first_row;
    (void)rows;
    (void)data;
    errand *self = context;
    self->status = self->function(self->context);
    if (self->status)
        self->message = d0a_format("%s", d0_error_message());
    return D0_OK;
}

d0_status d0n_errand_start(errand *self, d0_runtime *runtime, errand_fn function, void *context)
{
    if (!self->token)
        TRY(d0_array_borrow(&self->token, runtime, D0_U8, D0_SHAPE(1), D0_SHARED, &self->token_byte,
                            D0_READ, NULL, NULL));
    free(self->message);
    self->message = NULL;
    self->function = function;
    self->context = context;
    return d0_array_to_sink(&self->event, self->token, run, self);
}

d0_status d0n_errand_finish(errand *self)
{
    const d0_status waited = d0_event_wait(self->event, D0_FOREVER);
    d0_event_free(&self->event);
    TRY(waited);
    if (self->status && !self->message)
        return FAIL_HOST_MEMORY();
    return self->status ? FAIL(self->status, "%s", self->message) : D0_OK;
}

void d0n_errand_drop(errand *self)
{
    if (self->event)
        (void)d0_event_wait(self->event, D0_FOREVER);
    d0_event_free(&self->event);
}

void d0n_errand_destroy(errand *self)
{
    d0n_errand_drop(self);
    d0_array_free(&self->token);
    free(self->message);
}
