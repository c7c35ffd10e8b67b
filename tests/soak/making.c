/* New arrays, of every origin. */
#include "operations.h"

#include <stdlib.h>
#include <string.h>

/* Shared arrays are not streamed, and together must fit any limit. */
enum { MOST_SHARED_BYTES = 2048 };

static d0_placement any_placement(dice *chance, int64_t rows)
{
    return one_in(chance, 2) && bytes_in(rows) <= MOST_SHARED_BYTES ? D0_SHARED : D0_SPLIT;
}

static store *store_with_memory(dice *chance, int64_t rows, origin from)
{
    store *made = new_store(random_rows(chance, rows), rows);
    made->memory = copy_of(made->model, rows);
    made->origin = from;
    return made;
}

twin borrow_twin(dice *chance, int64_t rows, bool is_read_only)
{
    store *made = store_with_memory(chance, rows, BORROWED);
    made->is_read_only = is_read_only;
    made->has_release_callback = one_in(chance, 2);
    TRY(d0_array_borrow(&made->whole, stage.runtime, D0_U32, shape_with(rows),
                        any_placement(chance, rows), made->memory,
                        is_read_only ? D0_READ : D0_READ_WRITE,
                        made->has_release_callback ? release_store : NULL, made));
    return twin_of(made);
}

static d0_status give_rows(void *context, int64_t first_row, int64_t rows, void *data)
{
    const store *self = context;
    const d0_status status = backing_fault();
    if (status == D0_OK)
        memcpy(data, self->memory + elements_in(first_row), bytes_in(rows));
    return status;
}

static d0_status keep_rows(void *context, int64_t first_row, int64_t rows, const void *data)
{
    const store *self = context;
    const d0_status status = backing_fault();
    if (status == D0_OK)
        memcpy(self->memory + elements_in(first_row), data, bytes_in(rows));
    return status;
}

twin backed_twin(dice *chance, int64_t rows)
{
    store *made = store_with_memory(chance, rows, BACKED);
    made->is_read_only = one_in(chance, 4);
    made->has_release_callback = true;
    d0_backing backing = D0_INIT(d0_backing);
    backing.source = give_rows;
    backing.sink = made->is_read_only ? NULL : keep_rows;
    backing.release = release_store;
    backing.context = made;
    backing.grain = one_in(chance, 2) ? any_size(chance, 16) : 0;
    backing.flags = one_in(chance, 3) ? D0_STREAM_ONLY : 0;
    TRY(d0_array_from_backing(&made->whole, stage.runtime, D0_U32, shape_with(rows), D0_SPLIT,
                              &backing));
    return twin_of(made);
}

twin owned_twin(dice *chance, int64_t rows)
{
    const d0_placement placement = any_placement(chance, rows);
    store *made = new_store(random_rows(chance, rows), rows);
    if (one_in(chance, 4)) {
        memset(made->model, 0, bytes_in(rows));
        TRY(d0_array_create(&made->whole, stage.runtime, D0_U32, shape_with(rows), placement));
    } else {
        TRY(d0_array_from_host(&made->whole, stage.runtime, D0_U32, shape_with(rows), placement,
                               made->model));
    }
    return twin_of(made);
}

twin make_twin(dice *chance)
{
    const int64_t rows = any_size(chance, stage.conditions.most_rows);
    if (one_in(chance, 4))
        return borrow_twin(chance, rows, one_in(chance, 4));
    return one_in(chance, 3) ? backed_twin(chance, rows) : owned_twin(chance, rows);
}

void shelve(const turn *now, twin made)
{
    twin *slot = &now->shelf->slots[below(now->chance, SLOTS)];
    drop_twin(slot);
    *slot = made;
}

void make_array(const turn *now)
{
    shelve(now, make_twin(now->chance));
}

void make_view(const turn *now)
{
    shelve(now, any_rows_of(now->target, now->chance, any_size(now->chance, now->target->rows)));
}

void place_array(const turn *now)
{
    const twin *x = now->target;
    store *made = new_store(copy_of(model_of(x), x->rows), x->rows);
    TRY(d0_array_place(&made->whole, x->array, any_placement(now->chance, x->rows)));
    shelve(now, twin_of(made));
}

void take_rows(const turn *now)
{
    const twin *x = now->target;
    const int64_t count = any_size(now->chance, stage.conditions.most_rows);
    int64_t *indices = allocate(count, sizeof *indices);
    store *made = new_store(allocate(elements_in(count), sizeof(uint32_t)), count);
    for (int64_t i = 0; i < count; i++) {
        indices[i] = below(now->chance, x->rows);
        memcpy(made->model + elements_in(i), model_of(x) + elements_in(indices[i]), bytes_in(1));
    }
    TRY(d0_array_take(&made->whole, x->array, indices, count));
    free(indices);
    shelve(now, twin_of(made));
}

/* Later arrays then lie otherwise than earlier ones, so launches on both move rows. */
void change_weights(const turn *now)
{
    double weights[DEVICES];
    if (stage.conditions.is_unequal)
        return;
    for (int device = 0; device < DEVICES; device++)
        weights[device] = (double)below(now->chance, 4);
    weights[below(now->chance, DEVICES)] += 1;
    TRY(d0_runtime_set_weights(stage.runtime, weights, DEVICES));
}
