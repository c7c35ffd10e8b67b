#include "pool.h"

static void free_buffer(buffer *self)
{
    d0_array_free(&self->array);
    d0_array_free(&self->items);
    d0_array_free(&self->room);
    free(self);
}

static void free_buffers(buffer_pool *self, bool guests_alone)
{
    for (buffer **link = &self->first; *link;) {
        buffer *one = *link;
        one->users = 0;
        if (guests_alone && !one->is_guest) {
            link = &one->next;
            continue;
        }
        *link = one->next;
        free_buffer(one);
    }
}

void d0n_pool_restart(buffer_pool *self, int64_t rows)
{
    free_buffers(self, rows == self->rows);
    self->rows = rows;
}

void d0n_pool_destroy(buffer_pool *self)
{
    free_buffers(self, false);
    d0_array_free(&self->like);
    self->rows = 0;
}

static int64_t rows_of(const d0_array *array)
{
    return d0_array_shape(array).dims[0];
}

d0_status d0n_compare_lengths(int64_t *row, int64_t lengths[2], const d0_array *a,
                              const d0_array *b)
{
    const int64_t rows = rows_of(a);
    const size_t bytes = (size_t)rows * sizeof(int64_t);
    int64_t *both = malloc(2 * bytes + 1);
    d0_status status = both ? d0_ragged_read_lengths(a, both, bytes) : FAIL_HOST_MEMORY();
    if (status == D0_OK)
        status = d0_ragged_read_lengths(b, both + rows, bytes);
    *row = -1;
    for (int64_t i = 0; i < rows && *row < 0 && status == D0_OK; i++) {
        lengths[0] = both[i];
        lengths[1] = both[rows + i];
        *row = lengths[0] != lengths[1] ? i : -1;
    }
    free(both);
    return status;
}

/* On several devices, the cuts between them change with the lengths. */
static bool keeps_room(const buffer_pool *self)
{
    return self->like && self->rows > 0 && d0_runtime_device_count(self->runtime) == 1 &&
           d0_runtime_rank_count(self->runtime) == 1;
}

static d0_status view_room(buffer *one, const buffer_pool *self)
{
    d0_array_free(&one->array);
    d0_array_free(&one->items);
    TRY(d0_array_view_rows(&one->array, one->room, 0, self->rows));
    return d0_ragged_view_like(&one->items, one->array, self->like);
}

/* Takes over the buffers of earlier lengths, and keeps those that are of about the right size. */
static void refit(buffer_pool *self, buffer *earlier)
{
    while (earlier) {
        buffer *one = earlier;
        earlier = one->next;
        const int64_t room = one->room && keeps_room(self) ? rows_of(one->room) : -1;
        if (room >= self->rows && room <= 2 * self->rows && view_room(one, self) == D0_OK) {
            one->next = self->first;
            self->first = one;
        } else {
            free_buffer(one);
        }
    }
}

/* `like` is a new array, so that it is cut by the weights wherever the user's lies. */
d0_status d0n_pool_follow(buffer_pool *self, const d0_array *ragged)
{
    const int64_t rows = rows_of(ragged);
    int64_t differing = 0, pair[2];
    if (self->like && rows_of(self->like) == rows)
        TRY(d0n_compare_lengths(&differing, pair, self->like, ragged));
    free_buffers(self, true);
    if (differing < 0)
        return D0_OK;
    buffer *earlier = self->first;
    self->first = NULL;
    d0n_pool_destroy(self);
    int64_t *lengths = malloc((size_t)rows * sizeof *lengths);
    d0_status status = lengths
                           ? d0_ragged_read_lengths(ragged, lengths, (size_t)rows * sizeof *lengths)
                           : FAIL_HOST_MEMORY();
    if (status == D0_OK)
        status =
            d0_ragged_create(&self->like, self->runtime, D0_U8, D0_SHAPE(rows, D0_RAGGED), lengths);
    free(lengths);
    self->rows = status == D0_OK ? d0_ragged_entries(self->like) : 0;
    refit(self, earlier);
    return status;
}

/* Takes over `array`, which is ragged in a pool of entries. */
static d0_status add(buffer **added, buffer_pool *self, d0_array *array, bool is_guest)
{
    buffer *one = malloc(sizeof *one);
    d0_status status = one ? D0_OK : FAIL_HOST_MEMORY();
    if (one) {
        *one = (buffer){self->first, array, self->like ? array : NULL, NULL, 1, is_guest};
        status = self->like ? d0_ragged_values(&one->array, array) : D0_OK;
    }
    if (status != D0_OK) {
        d0_array_free(&array);
        free(one);
        return status;
    }
    *added = self->first = one;
    return D0_OK;
}

static d0_shape shape_in(const buffer_pool *self, int64_t elements)
{
    return self->like ? D0_SHAPE(rows_of(self->like), D0_RAGGED, elements)
                      : D0_SHAPE(self->rows, elements);
}

/* An eighth more rows serve most batches that follow. */
static d0_status add_with_room(buffer **added, buffer_pool *self, d0_type type, int64_t elements)
{
    buffer *one = malloc(sizeof *one);
    if (!one)
        return FAIL_HOST_MEMORY();
    *one = (buffer){.next = self->first, .users = 1};
    d0_status status = d0_array_create(&one->room, self->runtime, type,
                                       D0_SHAPE(self->rows + self->rows / 8, elements), D0_SPLIT);
    if (status == D0_OK)
        status = view_room(one, self);
    if (status == D0_OK)
        *added = self->first = one;
    else
        free_buffer(one);
    return status;
}

d0_status d0n_pool_take(buffer **taken, buffer_pool *self, d0_type type, int64_t elements)
{
    for (buffer *one = self->first; one; one = one->next)
        if (one->users == 0 && !one->is_guest && d0_array_type(one->array) == type &&
            d0_array_shape(one->array).dims[1] == elements) {
            *taken = also_use(one);
            return D0_OK;
        }
    if (keeps_room(self))
        return add_with_room(taken, self, type, elements);
    const d0_shape shape = shape_in(self, elements);
    d0_array *array = NULL;
    TRY(self->like ? d0_ragged_create_like(&array, self->like, type, shape)
                   : d0_array_create_in_grains(&array, self->runtime, type, shape,
                                               larger(1, self->grain)));
    return add(taken, self, array, false);
}

d0_status d0n_pool_invite(buffer **guest, buffer_pool *self, d0_array *array)
{
    d0_shape given = d0_array_shape(array);
    given.dims[1] = self->like ? 1 : given.dims[1];
    d0_array *flat = NULL;
    TRY(d0_array_reshape(&flat, array, shape_in(self, row_elements(given))));
    return add(guest, self, flat, true);
}
