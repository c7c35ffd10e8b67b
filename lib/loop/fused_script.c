/* The launch of a fused program: its buffers, and the script that cl/cpu/fused.cl reads. */
#include "base/numbers.h"
#include "loop/fusion.h"

#include <string.h>

/* As in fused.cl, in longs. */
enum { WORD = 16, FIRST_CLAIM = 3, COMMAND = 3 };

/* From 1; 0 if it is not there. */
static int64_t buffer_number(const buffer_table *table, cl_mem buffer)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->blocks[i]->buffer == buffer)
            return (int64_t)i + 1;
    return 0;
}

static bool add_buffer(buffer_table *table, memory *block)
{
    if (!block || !block->device || buffer_number(table, block->buffer) > 0)
        return true;
    if (table->count == MOST_FUSED_BUFFERS)
        return false;
    table->blocks[table->count++] = block;
    return true;
}

bool d0i_list_buffers(buffer_table *table, const capture *planned, device_flag until)
{
    table->count = 0;
    bool fits = add_buffer(table, until.at.block);
    for (size_t i = 0; i < planned->copies.count; i++)
        for (size_t k = 0; k < planned->copies.items[i]->uses.count; k++)
            fits &= add_buffer(table, planned->copies.items[i]->uses.items[k].block);
    return fits;
}

static int64_t widen(kernel_value value, const buffer_table *buffers)
{
    cl_mem buffer = NULL;
    union {
        uint8_t one;
        uint16_t two;
        uint32_t four;
        int64_t eight;
    } bits;
    if (value.kind == VALUE_BUFFER || value.kind == VALUE_HALT) {
        memcpy(&buffer, &value.bits, sizeof(cl_mem));
        return buffer_number(buffers, buffer);
    }
    memcpy(&bits, &value.bits, sizeof bits);
    return value.bytes == 1   ? bits.one
           : value.bytes == 2 ? bits.two
           : value.bytes == 4 ? bits.four
                              : bits.eight;
}

static void write_commands(int64_t *commands, const fusion *self, const capture *planned,
                           const buffer_table *buffers)
{
    int64_t *values = commands + COMMAND * self->commands;
    size_t written = 0;
    for (size_t i = 0; i < planned->copies.count; i++) {
        const task *work = planned->copies.items[i];
        for (size_t k = 0; k < work->commands.count; k++) {
            const command *order = &work->commands.items[k];
            *commands++ = (int64_t)d0i_find_part(self, order);
            *commands++ = (int64_t)order->kernel.groups;
            *commands++ = (int64_t)(written + order->kernel.first_value);
        }
        for (size_t k = 0; k < work->values.count; k++)
            values[written++] = widen(work->values.items[k], buffers);
    }
}

static void stand_for_step(task *work, const capture *planned)
{
    for (size_t i = 0; i < planned->copies.count; i++) {
        d0i_task_uses_all(work, planned->copies.items[i]);
        work->rows += planned->copies.items[i]->rows;
    }
}

d0_status d0i_fusion_write(script *target, const fusion *self, d0_event *call,
                           const capture *planned, device_flag until, int64_t steps, int gear)
{
    const int64_t workers =
        smaller((int64_t)1 << (gear - 1),
                smaller(self->where->hardware.info.compute_units, self->most_groups));
    const int64_t script_at = WORD * (FIRST_CLAIM + workers + 1);
    size_t longs = (size_t)(script_at + COMMAND * self->commands);
    for (size_t i = 0; i < planned->copies.count; i++)
        longs += planned->copies.items[i]->values.count;
    const size_t bytes = longs * sizeof(int64_t);
    buffer_table buffers;
    d0i_list_buffers(&buffers, planned, until);
    TRY(d0i_task_create(&target->before, call, &self->where->compute));
    TRY(d0i_task_create(&target->after, call, &self->where->compute));
    task *work = target->before;
    stand_for_step(work, planned);
    d0i_task_uses(work, until.at.block, USE_READ);

    location written = {0};
    location board = {0};
    d0_status status = d0i_memory_on_host(&written.block, bytes);
    if (status == D0_OK)
        status = d0i_memory_on_device(&board.block, self->where, bytes);
    if (status == D0_OK) {
        memset(written.block->host, 0, bytes);
        write_commands((int64_t *)written.block->host + script_at, self, planned, &buffers);
        d0i_task_copy(work, board, written, bytes);
        d0i_task_kernel(work, self->code, 0, workers, 1);
        d0i_task_pass_memory(work, board.block, USE_WRITE);
        d0i_task_pass_long(work, script_at);
        d0i_task_pass_long(work, self->commands);
        d0i_task_pass_long(work, steps);
        d0i_task_pass_long(work, until.at.block != NULL); /* which is listed first */
        d0i_task_pass_long(work, flag_address(until));
        for (size_t i = 0; i < self->buffer_slots; i++)
            d0i_task_pass_memory(work, i < buffers.count ? buffers.blocks[i] : NULL, USE_SCRATCH);
        d0i_task_copy(target->after, (location){target->report, offsetof(replay_report, steps_run)},
                      board, sizeof(int64_t));
    }
    d0i_memory_release(written.block);
    d0i_memory_release(board.block);
    return status;
}
