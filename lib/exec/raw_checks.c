/* A driver may crash on an argument of the wrong kind, so a raw kernel's are checked first. */
#include "exec/raw.h"

#include <inttypes.h>

/* Signs may differ, as C lets them. A pointer to vectors takes an array of their elements, and one
 * to structs any array. */
static bool agree(const raw_parameter *declared, const raw_slot *slot)
{
    const type_facts *given = d0i_type(slot->type);
    if (declared->kind == PARAMETER_LOCAL || declared->bytes == 0)
        return true;
    if (slot->role == ROLE_BYTES)
        return (size_t)slot->length == declared->bytes;
    if (declared->kind == PARAMETER_VALUE && declared->bytes != given->size)
        return false;
    return declared->number_bytes == 0 ||
           (declared->number_bytes == given->size && declared->is_float == given->is_float);
}

static d0_status check_parameter(const raw_parameter *declared, const raw_slot *slot)
{
    static const char *const kinds[] = {[PARAMETER_VALUE] = "a scalar or a placeholder",
                                        [PARAMETER_BUFFER] = "an array or scratch",
                                        [PARAMETER_LOCAL] = "d0_local"};
    const bool is_buffer = slot->role <= ROLE_REDUCED || slot->role == ROLE_SCRATCH;
    const parameter_kind given = is_buffer                  ? PARAMETER_BUFFER
                                 : slot->role == ROLE_LOCAL ? PARAMETER_LOCAL
                                                            : PARAMETER_VALUE;
    if (declared->kind == PARAMETER_UNKNOWN)
        return D0_OK;
    if (is_opaque(declared))
        return FAIL(D0_ERR_UNSUPPORTED, "is %s, which only a host function can pass",
                    declared->type);
    if (declared->kind != given)
        return FAIL(D0_ERR_ARGUMENT, "takes %s, not %s", kinds[declared->kind], kinds[given]);
    if (!agree(declared, slot) && slot->role == ROLE_BYTES)
        return FAIL(D0_ERR_ARGUMENT, "is of %s, which has %zu bytes, not %" PRId64, declared->type,
                    declared->bytes, slot->length);
    if (!agree(declared, slot))
        return FAIL(D0_ERR_ARGUMENT, "is of %s, but its argument is %s", declared->type,
                    d0_type_name(slot->type));
    if (is_output(slot->role) && declared->is_read_only)
        return FAIL(D0_ERR_ARGUMENT, "is const, so '%s' cannot be an output", slot->name);
    return D0_OK;
}

static d0_status check_parameters(const raw_plan *self, const raw_signature *declared)
{
    if (declared->count != self->count)
        return FAIL(D0_ERR_ARGUMENT, "the kernel %s has %zu parameters, but %zu are given",
                    self->kernel->name, declared->count, self->count);
    for (size_t i = 0; i < self->count; i++) {
        const d0_status status = check_parameter(&declared->parameters[i], &self->slots[i]);
        if (status != D0_OK)
            return FAIL(status, "parameter %zu of the kernel %s, '%s', %s", i, self->kernel->name,
                        declared->parameters[i].name, d0_error_message());
    }
    return D0_OK;
}

static d0_status settle_group(raw_plan *self, const raw_signature *declared, const device *where)
{
    const size_t *required = declared->required_group;
    const d0_shape wanted =
        D0_SHAPE((int64_t)required[0], (int64_t)required[1], (int64_t)required[2]);
    int64_t size = 1;
    if (self->group.rank == 0 && required[0] > 0)
        self->group = d0_shape_of(self->items.rank, wanted.dims);
    for (int axis = 0; axis < 3 && self->group.rank > 0; axis++) {
        const int64_t extent = axis < self->group.rank ? self->group.dims[axis] : 1;
        size *= extent;
        if (required[0] > 0 && extent != wanted.dims[axis])
            return FAIL(D0_ERR_ARGUMENT, "the kernel %s requires work-groups of %s, not %s",
                        self->kernel->name, d0i_shape_text(wanted).chars,
                        d0i_shape_text(self->group).chars);
    }
    if ((uint64_t)size > declared->largest_group)
        return FAIL(D0_ERR_UNSUPPORTED,
                    "a work-group of %" PRId64 " is too large: %s allows the kernel %s %zu", size,
                    where->label, self->kernel->name, declared->largest_group);
    return D0_OK;
}

static d0_status check_local_memory(const raw_plan *self, uint64_t declared, const device *where)
{
    const uint64_t all = where->hardware.info.local_memory;
    uint64_t needed = declared;
    for (size_t i = 0; i < self->count && needed <= all; i++)
        needed += self->slots[i].role == ROLE_LOCAL ? (uint64_t)self->slots[i].length : 0;
    if (needed > all)
        return FAIL(D0_ERR_UNSUPPORTED,
                    "the kernel %s needs more local memory than the %" PRIu64 " bytes of %s",
                    self->kernel->name, all, where->label);
    return D0_OK;
}

static d0_status check_sizes(const raw_plan *self, int64_t rows)
{
    if (!d0i_raw_fits(D0_I64, self->items.dims[self->row_axis],
                      2 * divide_up(rows, self->rows_a_unit)))
        return FAIL(D0_ERR_SHAPE, "the global size overflows");
    for (size_t i = 0; i < self->count; i++) {
        const raw_slot *slot = &self->slots[i];
        if (slot->role == ROLE_PIECE_FIRST_ROW &&
            !d0i_raw_fits(slot->type, larger(0, rows - 1), slot->length))
            return FAIL(D0_ERR_SHAPE,
                        "d0_piece_first_row cannot count %" PRId64 " rows of %" PRId64 " in %s",
                        rows, slot->length, d0_type_name(slot->type));
    }
    return D0_OK;
}

d0_status d0i_raw_check(raw_plan *self, int64_t rows)
{
    const d0_runtime *runtime = self->kernel->programs.runtime;
    if (self->group.rank > 0 && self->group.rank != self->items.rank)
        return FAIL(D0_ERR_SHAPE, "d0_work_group is %s, but d0_work_items is %s",
                    d0i_shape_text(self->group).chars, d0i_shape_text(self->items).chars);
    for (int i = 0; i < runtime->device_count; i++) {
        if (!self->programs[i])
            continue;
        TRY(check_parameters(self, self->programs[i]->signature));
        TRY(settle_group(self, self->programs[i]->signature, &runtime->devices[i]));
        TRY(check_local_memory(self, self->programs[i]->signature->local_bytes,
                               &runtime->devices[i]));
    }
    return check_sizes(self, rows);
}
