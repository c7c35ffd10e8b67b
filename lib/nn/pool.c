#include "pool.h"

void d0n_pool_restart(buffer_pool *self, int64_t rows)
{
    for (buffer **link = &self->first; *link;) {
        buffer *one = *link;
        one->users = 0;
        if (rows == self->rows && !one->is_guest) {
            link = &one->next;
            continue;
        }
        *link = one->next;
        d0_array_free(&one->array);
        free(one);
    }
    self->rows = rows;
}

/* Takes over `array`. */
static d0_status add(buffer **added, buffer_pool *self, d0_array *array, bool is_guest)
{
    *added = malloc(sizeof **added);
    if (!*added) {
        d0_array_free(&array);
        return FAIL_HOST_MEMORY();
    }
    **added = (buffer){self->first, array, 1, is_guest};
    self->first = *added;
    return D0_OK;
}

d0_status d0n_pool_take(buffer **taken, buffer_pool *self, d0_type type, int64_t elements)
{
    for (buffer *one = self->first; one; one = one->next)
        if (one->users == 0 && !one->is_guest && d0_array_type(one->array) == type &&
            d0_array_shape(one->array).dims[1] == elements) {
            *taken = also_use(one);
            return D0_OK;
        }
    d0_array *array = NULL;
    TRY(d0_array_create_in_grains(&array, self->runtime, type, D0_SHAPE(self->rows, elements),
                                  larger(1, self->grain)));
    return add(taken, self, array, false);
}

d0_status d0n_pool_invite(buffer **guest, buffer_pool *self, d0_array *array)
{
    d0_array *flat = NULL;
    TRY(d0_array_reshape(&flat, array, D0_SHAPE(self->rows, row_elements(d0_array_shape(array)))));
    return add(guest, self, flat, true);
}
