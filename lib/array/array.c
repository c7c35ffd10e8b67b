/* Making, describing and freeing arrays and views. */
#include "array/array.h"

#include "device/ranks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

d0_status d0i_check_new_array(const d0_runtime *runtime, d0_type type, d0_shape shape,
                              d0_placement placement)
{
    TRY(d0i_check_type(type));
    TRY(d0i_check_shape(shape, d0_type_size(type)));
    if (placement != D0_SPLIT && placement != D0_SHARED)
        return FAIL(D0_ERR_ARGUMENT, "%d is no placement", (int)placement);
    return d0i_check_devices_serve(runtime, type == D0_F64 ? "the array is float64" : NULL);
}

d0_status d0i_view_create(view *created, d0_runtime *runtime, d0_type type, d0_shape shape,
                          d0_placement placement, const int64_t *cuts)
{
    *created = (view){.shape = d0_shape_of(shape.rank, shape.dims)};
    return d0i_storage_create(&created->values, runtime, type, shape, placement == D0_SHARED, cuts);
}

static void drop_handle(storage *values)
{
    if (--values->handles == 0 && values->borrowed)
        d0i_borrow_end(values);
    else
        d0i_storage_release(values);
}

static void destroy_array(handle *item)
{
    storage *values = ((d0_array *)item)->view.values;
    free(item);
    drop_handle(values);
}

d0_status d0i_array_keep(d0_array **kept, const view *shown)
{
    storage *values = shown->values;
    d0_array *self = *kept = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    self->view = *shown;
    /* Without a release callback, the user counts on d0_array_free to end a borrow. */
    self->is_guest = values->borrowed && !values->loan->release;
    d0i_storage_retain(values);
    ++*(self->is_guest ? &values->guests : &values->handles);
    return D0_OK;
}

void d0i_array_drop(d0_array *kept)
{
    if (!kept)
        return;
    storage *values = kept->view.values;
    const bool is_guest = kept->is_guest;
    free(kept);
    if (is_guest) {
        values->guests--;
        d0i_storage_release(values);
    } else {
        drop_handle(values);
    }
}

static d0_status create_handle(d0_array **array, const view *shown)
{
    d0_array *self = *array = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    self->view = *shown;
    d0i_storage_retain(shown->values)->handles++;
    d0i_handle_track(shown->values->runtime, &self->handle, destroy_array);
    return D0_OK;
}

d0_status d0i_array_publish(d0_array **array, const view *made, d0_status status)
{
    if (status == D0_OK)
        status = create_handle(array, made);
    d0i_storage_release(made->values);
    return status;
}

void d0_array_free(d0_array **array)
{
    if (!array || !*array)
        return;
    d0i_handle_free(d0_array_runtime(*array), &(*array)->handle);
    *array = NULL;
}

/* `data` is NULL for zeros. It holds this rank's rows if `cuts` is given, and else all. */
static d0_status create_array(d0_array **array, d0_runtime *runtime, d0_type type, d0_shape shape,
                              d0_placement placement, const int64_t *cuts, const char *data)
{
    d0_event *call = NULL;
    view made = {0};
    bool must_wait = false;
    TRY(d0i_call_begin_aside(&call, runtime));
    d0_status status = d0i_view_create(&made, runtime, type, shape, placement, cuts);
    if (status == D0_OK)
        status = d0i_house(call, made.values, made.values->local);
    if (status == D0_OK && data) {
        size_t skipped = cuts ? 0 : (size_t)made.values->local.first * made.values->row_bytes;
        status = d0i_view_write(call, &made, data + skipped, &must_wait);
    }
    status = must_wait ? d0i_call_end_and_wait(call, status) : d0i_call_end(call, status, NULL);
    return d0i_array_publish(array, &made, status);
}

d0_status d0_array_create(d0_array **array, d0_runtime *runtime, d0_type type, d0_shape shape,
                          d0_placement placement)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(runtime);
    TRY(d0i_check_new_array(runtime, type, shape, placement));
    return create_array(array, runtime, type, shape, placement, NULL, NULL);
}

d0_status d0_array_from_host(d0_array **array, d0_runtime *runtime, d0_type type, d0_shape shape,
                             d0_placement placement, const void *data)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(runtime);
    TRY(d0i_check_new_array(runtime, type, shape, placement));
    if (shape_rows(shape) > 0 && d0i_shape_row_length(shape) > 0)
        REQUIRE(data);
    return create_array(array, runtime, type, shape, placement, NULL, data);
}

/* What a rank brings to d0_array_from_local_rows. */
typedef struct offer {
    int64_t status, type, rank, dims[D0_MAX_RANK];
} offer;

static d0_status add_up_offers(d0_shape *shape, int64_t *cuts, const offer *offers, int ranks)
{
    const d0_shape first = d0_shape_of((int)offers[0].rank, offers[0].dims);
    cuts[0] = 0;
    for (int rank = 0; rank < ranks; rank++) {
        const d0_shape theirs = d0_shape_of((int)offers[rank].rank, offers[rank].dims);
        if (offers[rank].status != D0_OK)
            return FAIL((d0_status)offers[rank].status, "rank %d refused its local rows", rank);
        *shape = first;
        shape->dims[0] = theirs.dims[0];
        if (offers[rank].type != offers[0].type || !d0i_shapes_equal(*shape, theirs))
            return FAIL(D0_ERR_SHAPE, "the local rows are %s %s on rank 0, but %s %s on rank %d",
                        d0_type_name((d0_type)offers[0].type), d0i_shape_text(first).chars,
                        d0_type_name((d0_type)offers[rank].type), d0i_shape_text(theirs).chars,
                        rank);
        shape->dims[0] = cuts[rank + 1] = cuts[rank] + theirs.dims[0];
        TRY(d0i_check_shape(*shape, d0_type_size((d0_type)offers[0].type)));
    }
    return D0_OK;
}

static d0_status check_local_rows(const d0_runtime *runtime, d0_type type, d0_shape shape,
                                  const void *data)
{
    TRY(d0i_check_new_array(runtime, type, shape, D0_SPLIT));
    if (shape.rank == 0)
        return FAIL(D0_ERR_SHAPE, "local rows need a shape of rank 1 or more");
    if (!data && shape_rows(shape) > 0 && d0i_shape_row_length(shape) > 0)
        return FAIL(D0_ERR_ARGUMENT, "d0_array_from_local_rows: 'data' is NULL");
    return D0_OK;
}

d0_status d0_array_from_local_rows(d0_array **array, d0_runtime *runtime, d0_type type,
                                   d0_shape local_shape, const void *data)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(runtime);
    const int ranks = runtime->transport.rank_count;
    /* A rank that refuses still takes part, or the others would wait for it. */
    offer own = {check_local_rows(runtime, type, local_shape, data), type, local_shape.rank, {0}};
    memcpy(own.dims, local_shape.dims, sizeof own.dims);
    offer *offers = calloc((size_t)ranks, sizeof *offers);
    int64_t *cuts = calloc((size_t)ranks + 1, sizeof *cuts);
    d0_shape shape = {0};
    d0_status status =
        offers && cuts ? d0i_ranks_gather(runtime, &own, offers, sizeof own) : FAIL_HOST_MEMORY();
    if (status == D0_OK)
        status = (d0_status)own.status;
    if (status == D0_OK)
        status = add_up_offers(&shape, cuts, offers, ranks);
    if (status == D0_OK)
        status = create_array(array, runtime, type, shape, D0_SPLIT, cuts, data);
    free(offers);
    free(cuts);
    return status;
}

d0_status d0i_view_narrow(view *narrowed, const view *whole, int64_t first_row, int64_t rows)
{
    if (whole->shape.rank == 0)
        return FAIL(D0_ERR_SHAPE, "an array of rank 0 has no rows");
    const int64_t all = whole->shape.dims[0];
    if (first_row < 0 || rows < 0 || first_row > all || rows > all - first_row)
        return FAIL(D0_ERR_SHAPE,
                    "%" PRId64 " rows from row %" PRId64 " on are outside an array of %" PRId64
                    " rows",
                    rows, first_row, all);
    *narrowed = *whole;
    narrowed->first_row += first_row;
    narrowed->shape.dims[0] = rows;
    return D0_OK;
}

d0_status d0_array_view_rows(d0_array **result, d0_array *array, int64_t first_row, int64_t rows)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(array);
    view narrowed;
    TRY(d0i_view_narrow(&narrowed, &array->view, first_row, rows));
    return create_handle(result, &narrowed);
}

d0_status d0_array_reshape(d0_array **result, d0_array *array, d0_shape shape)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(array);
    view reshaped = array->view;
    TRY(d0i_check_shape(shape, d0_type_size(reshaped.values->type)));
    if (shape_rows(shape) != shape_rows(reshaped.shape) ||
        d0i_shape_row_length(shape) != d0i_shape_row_length(reshaped.shape) ||
        (shape.rank == 0 && !reshaped.values->shared))
        return FAIL(D0_ERR_SHAPE,
                    "cannot reshape %s to %s: dimension 0 and the elements in a row must stay",
                    d0i_shape_text(reshaped.shape).chars, d0i_shape_text(shape).chars);
    reshaped.shape = d0_shape_of(shape.rank, shape.dims);
    return create_handle(result, &reshaped);
}

d0_type d0_array_type(const d0_array *array)
{
    return array ? array->view.values->type : D0_NO_TYPE;
}

d0_shape d0_array_shape(const d0_array *array)
{
    return array ? array->view.shape : d0_shape_of(-1, NULL);
}

d0_placement d0_array_placement(const d0_array *array)
{
    return array && array->view.values->shared ? D0_SHARED : D0_SPLIT;
}

uint64_t d0_array_bytes(const d0_array *array)
{
    return array ? storage_bytes(array->view.values, view_rows(&array->view)) : 0;
}

d0_runtime *d0_array_runtime(const d0_array *array)
{
    return array ? array->view.values->runtime : NULL;
}

d0_status d0_array_rows_held(int64_t *rows, d0_array *array, int index)
{
    REQUIRE(rows);
    REQUIRE(array);
    const storage *values = array->view.values;
    const range local = view_local_rows(&array->view);
    TRY(d0i_check_not_on_lane());
    TRY(d0i_check_device_index(values->runtime, index));
    *rows = 0;
    pthread_mutex_lock(&values->runtime->plan_lock);
    FOR_SEGMENTS (part, values, local)
        if (values->shared || part->home == index)
            *rows += range_length(range_within(part->rows, local));
    pthread_mutex_unlock(&values->runtime->plan_lock);
    return D0_OK;
}

d0_status d0_array_local_rows(int64_t *first_row, int64_t *rows, const d0_array *array)
{
    REQUIRE(first_row);
    REQUIRE(rows);
    REQUIRE(array);
    const range held = view_rank_rows(&array->view, d0_array_runtime(array)->transport.rank);
    *first_row = held.first;
    *rows = range_length(held);
    return D0_OK;
}
