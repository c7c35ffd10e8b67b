#include "twin.h"

#include <stdlib.h>
#include <string.h>

int64_t elements_in(int64_t rows)
{
    return rows * stage.conditions.columns;
}

size_t bytes_in(int64_t rows)
{
    return elements_in(rows) * sizeof(uint32_t);
}

d0_shape shape_with(int64_t rows)
{
    return D0_SHAPE(rows, stage.conditions.columns);
}

uint32_t *copy_of(const uint32_t *values, int64_t rows)
{
    return memcpy(allocate(elements_in(rows), sizeof *values), values, bytes_in(rows));
}

uint32_t *random_rows(dice *chance, int64_t rows)
{
    dice own = {roll(chance)};
    uint32_t *values = allocate(elements_in(rows), sizeof *values);
    for (int64_t i = 0; i < elements_in(rows); i++)
        values[i] = (uint32_t)roll(&own);
    return values;
}

store *new_store(uint32_t *model, int64_t rows)
{
    store *self = allocate(1, sizeof *self);
    self->model = model;
    self->rows = rows;
    self->owners = 1;
    return self;
}

void release_store(void *context)
{
    store *self = context;
    if (--self->owners > 0)
        return;
    free(self->model);
    free(self->memory);
    free(self);
}

static void leave_store(store *self)
{
    if (--self->twins > 0)
        return;
    const bool gives_memory_back =
        self->whole && self->origin == BORROWED && !self->has_release_callback;
    if (stage.runtime)
        d0_array_free(&self->whole);
    if (gives_memory_back && !is_allowed(ALL_HAZARDS))
        compare("a borrow that has ended", self->memory, self->model, bytes_in(self->rows));
    release_store(self);
}

twin twin_of(store *made)
{
    const twin whole = {made->whole, made, 0, made->rows};
    made->twins = 1;
    made->owners += made->whole && made->has_release_callback;
    const twin view = made->whole ? view_of(&whole, 0, made->rows) : (twin){0};
    leave_store(made);
    return view;
}

twin view_of(const twin *self, int64_t first_row, int64_t rows)
{
    twin view = {NULL, self->store, self->first_row + first_row, rows};
    if (!TRY(d0_array_view_rows(&view.array, self->array, first_row, rows)))
        return (twin){0};
    view.store->twins++;
    return view;
}

twin any_rows_of(const twin *self, dice *chance, int64_t rows)
{
    return view_of(self, below(chance, self->rows - rows + 1), rows);
}

uint32_t *model_of(const twin *self)
{
    return self->store->model + elements_in(self->first_row);
}

bool is_split(const twin *self)
{
    return d0_array_placement(self->array) == D0_SPLIT;
}

void drop_twin(twin *self)
{
    if (!self->array)
        return;
    if (stage.runtime)
        d0_array_free(&self->array);
    leave_store(self->store);
    *self = (twin){0};
}

void restore_twin(twin *self)
{
    store *shared = self->store;
    if (!self->array)
        return;
    if (!shared->is_read_only)
        TRY(d0_array_write(shared->whole, shared->model, bytes_in(shared->rows)));
    shared->is_unknown = false;
    check_now("a restored array", self->array, model_of(self));
}
