/* Values that pass between the host and an array. */
#include "operations.h"

#include <stdlib.h>
#include <string.h>

/* Parts matter after a failure, when the whole cannot be read but other devices' rows can. */
void read_array_rows(const turn *now)
{
    const int64_t all = now->target->rows;
    twin part = any_rows_of(now->target, now->chance,
                            one_in(now->chance, 2) ? all : any_size(now->chance, all));
    if (part.array)
        check_soon("a read", part.array, model_of(&part), now->chance);
    drop_twin(&part);
}

void write_rows(const turn *now)
{
    const twin *x = now->target;
    const int64_t rows = one_in(now->chance, 2) ? x->rows : any_size(now->chance, x->rows);
    const int64_t first = below(now->chance, x->rows - rows + 1);
    uint32_t *values = random_rows(now->chance, rows);
    if (TRY(d0_array_write_rows(x->array, first, rows, values, bytes_in(rows))))
        memcpy(model_of(x) + elements_in(first), values, bytes_in(rows));
    else if (bytes_in(rows) > 1 << 20) /* it waited, so it may have failed half-way */
        x->store->is_unknown = true;
    memset(values, 0xee, bytes_in(rows));
    free(values);
}

static uint32_t *memory_of(const twin *x)
{
    return x->store->memory + elements_in(x->first_row);
}

void flush_array(const turn *now)
{
    const twin *x = now->target;
    if (x->store->origin != OWNED && !x->store->is_read_only && TRY(d0_array_flush(x->array)))
        compare("flushed memory", memory_of(x), model_of(x), bytes_in(x->rows));
}

void acquire_array(const turn *now)
{
    static const d0_access accesses[] = {D0_READ, D0_WRITE, D0_READ_WRITE};
    const twin *x = now->target;
    const d0_access access = ONE_OF(now->chance, accesses);
    if (x->store->origin != BORROWED || !TRY(d0_array_acquire(x->array, access)))
        return;
    if (access & D0_READ)
        compare("acquired memory", memory_of(x), model_of(x), bytes_in(x->rows));
    if (access & D0_WRITE) {
        model_advance(model_of(x), x->rows, 3, (uint32_t)roll(now->chance));
        memcpy(memory_of(x), model_of(x), bytes_in(x->rows));
    }
    x->store->is_unknown = !TRY(d0_array_release(x->array));
}

typedef struct receiver {
    const uint32_t *expected;
    int64_t next_row;
} receiver;

static d0_status receive_rows(void *context, int64_t first_row, int64_t rows, const void *data)
{
    receiver *self = context;
    if (first_row != self->next_row)
        fail_soak("a sink got rows out of order");
    compare("rows for a sink", data, self->expected + elements_in(first_row), bytes_in(rows));
    const d0_status status = backing_fault();
    self->next_row += status == D0_OK ? rows : 0;
    return status;
}

void send_to_sink(const turn *now)
{
    receiver sink = {model_of(now->target), 0};
    d0_event *event = NULL;
    if (TRY(d0_array_to_sink(&event, now->target->array, receive_rows, &sink)) &&
        TRY(d0_event_wait(event, D0_FOREVER)) && sink.next_row != now->target->rows)
        fail_soak("a sink did not get all rows");
    d0_event_free(&event);
}

void wait_for_work(const turn *now)
{
    const d0_status status = one_in(now->chance, 2) ? d0_runtime_wait(stage.runtime, 0.002)
                                                    : d0_array_wait(now->target->array, D0_FOREVER);
    if (status != D0_ERR_TIMEOUT)
        TRY(status);
}
