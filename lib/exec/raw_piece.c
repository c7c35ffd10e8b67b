/* One piece of a raw kernel's launch: its values and its grid. */
#include "exec/raw.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Where any will do. Drivers for CPUs compile a kernel again for each size, so there are few. */
enum { LARGEST_CHOSEN_GROUP = 128 };

bool d0i_raw_fits(d0_type type, int64_t count, int64_t factor)
{
    const type_facts *facts = d0i_type(type);
    const int bits = 8 * (int)facts->size - facts->is_signed;
    int64_t product = 0;
    return !__builtin_mul_overflow(count, factor, &product) && (product >= 0 || facts->is_signed) &&
           (bits >= 63 || (product < 0 ? ~product : product) >> bits == 0);
}

static d0_status fill_placeholder(raw_value *value, const raw_slot *slot, const d0_piece *shown)
{
    const int64_t count = slot->role == ROLE_PIECE_ROWS        ? shown->rows
                          : slot->role == ROLE_PIECE_FIRST_ROW ? shown->first_row
                                                               : shown->step;
    if (!d0i_raw_fits(slot->type, count, slot->length))
        return FAIL(D0_ERR_SHAPE, "%" PRId64 " times %" PRId64 " does not fit a placeholder of %s",
                    count, slot->length, d0_type_name(slot->type));
    const int64_t number = count * slot->length;
    if (value->bytes == 8)
        memcpy(&value->bits, &number, 8);
    else if (value->bytes == 4)
        memcpy(&value->bits, &(uint32_t){(uint32_t)number}, 4);
    else if (value->bytes == 2)
        memcpy(&value->bits, &(uint16_t){(uint16_t)number}, 2);
    else
        memcpy(&value->bits, &(uint8_t){(uint8_t)number}, 1);
    return D0_OK;
}

static d0_status fill_value(raw_value *value, const raw_slot *slot, const d0_piece *shown)
{
    const size_t width = d0_type_size(slot->type);
    *value = (raw_value){.kind = PARAMETER_VALUE, .bytes = width};
    if (slot->role == ROLE_SCALAR)
        return d0_piece_scalar(&value->bits, width, shown, slot->name);
    if (slot->role == ROLE_LOCAL || slot->role == ROLE_BYTES) {
        *value = (raw_value){.kind = slot->bytes ? PARAMETER_VALUE : PARAMETER_LOCAL,
                             .bytes = (size_t)slot->length,
                             .data = slot->bytes};
        return D0_OK;
    }
    if (is_for_raw_kernels(slot->role))
        return fill_placeholder(value, slot, shown);
    *value = (raw_value){.kind = PARAMETER_BUFFER,
                         .bytes = (size_t)(slot->length * (slot->by_row ? shown->rows : 1)) * width,
                         .is_read = slot->role != ROLE_OUT,
                         .is_written = is_output(slot->role)};
    TRY(d0_piece_buffer(&value->buffer, &value->offset, shown, slot->name));
    value->offset *= width;
    return D0_OK;
}

static raw_grid lay_out(const raw_plan *self, const d0_piece *shown)
{
    raw_grid grid = {.rank = self->items.rank};
    int64_t room = smaller(LARGEST_CHOSEN_GROUP,
                           (int64_t)self->programs[shown->device]->signature->largest_group);
    for (int axis = 0; axis < grid.rank; axis++) {
        const int64_t items =
            self->items.dims[axis] *
            (axis == self->row_axis ? divide_up(shown->rows, self->rows_a_unit) : 1);
        /* GPUs allow less on the third axis. */
        const int64_t most = (int64_t)1 << log2_down(axis == 2 ? smaller(room, 32) : room);
        const int64_t group =
            self->group.rank > 0 ? self->group.dims[axis] : smaller(items & -items, most);
        room = larger(1, room / group);
        grid.group[axis] = (size_t)group;
        grid.items[axis] = (size_t)(divide_up(items, group) * group);
    }
    return grid;
}

d0_status d0i_raw_run_piece(void *context, const d0_piece *shown)
{
    const raw_plan *self = context;
    const device *where = &self->kernel->programs.runtime->devices[shown->device];
    if (!self->programs[shown->device])
        return FAIL(D0_ERR_UNSUPPORTED, "the raw kernel was not built for %s", where->label);
    const raw_grid grid = lay_out(self, shown);
    raw_value *values = calloc(self->count + 1, sizeof *values);
    d0_status status = values ? D0_OK : FAIL_HOST_MEMORY();
    for (size_t i = 0; i < self->count && status == D0_OK; i++) {
        const size_t bytes = self->programs[shown->device]->signature->parameters[i].bytes;
        status = fill_value(&values[i], &self->slots[i], shown);
        values[i].alignment = bytes > 0 ? bytes & -bytes : 1;
    }
    if (status == D0_OK)
        status = d0i_raw_enqueue(self->programs[shown->device], where, shown->queue, values,
                                 self->count, &grid);
    free(values);
    return status == D0_OK
               ? D0_OK
               : FAIL(status, "the kernel %s: %s", self->kernel->name, d0_error_message());
}
