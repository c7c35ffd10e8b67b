/* Making, describing and freeing arrays and views. */
#include "array/array.h"

#include "array/ragged.h"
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

d0_status d0i_array_create_unhoused(d0_array **array, d0_runtime *runtime, d0_type type,
                                    d0_shape shape, d0_placement placement)
{
    d0_event *call = NULL;
    view made = {0};
    TRY(d0i_call_begin_aside(&call, runtime));
    const d0_status status = d0i_view_create(&made, runtime, type, shape, placement, NULL);
    return d0i_array_publish(array, &made, d0i_call_end(call, status, NULL));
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
    const view shown = ((d0_array *)item)->view;
    free(item);
    d0i_index_release(shown.index);
    drop_handle(shown.values);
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
    d0i_index_retain(shown->index);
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
    d0i_index_release(kept->view.index);
    free(kept);
    if (is_guest) {
        values->guests--;
        d0i_storage_release(values);
    } else {
        drop_handle(values);
    }
}

d0_status d0i_array_allocate(d0_array **blank)
{
    *blank = calloc(1, sizeof **blank);
    return *blank ? D0_OK : FAIL_HOST_MEMORY();
}

d0_array *d0i_array_adopt(d0_array *blank, const view *shown)
{
    blank->view = *shown;
    d0i_index_retain(shown->index);
    d0i_storage_retain(shown->values)->handles++;
    d0i_handle_track(shown->values->runtime, &blank->handle, destroy_array);
    return blank;
}

d0_status d0i_array_show(d0_array **array, const view *shown)
{
    TRY(d0i_array_allocate(array));
    d0i_array_adopt(*array, shown);
    return D0_OK;
}

d0_status d0i_array_publish(d0_array **array, const view *made, d0_status status)
{
    if (status == D0_OK)
        status = d0i_array_show(array, made);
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

d0_status d0_array_create_in_grains(d0_array **array, d0_runtime *runtime, d0_type type,
                                    d0_shape shape, int64_t grain)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(runtime);
    TRY(d0i_check_new_array(runtime, type, shape, D0_SPLIT));
    if (grain < 1)
        return FAIL(D0_ERR_ARGUMENT, "a grain has 1 row or more, not %" PRId64, grain);
    d0_event *call = NULL;
    view made = {0};
    TRY(d0i_call_begin_aside(&call, runtime));
    d0_status status = d0i_view_create(&made, runtime, type, shape, D0_SPLIT, NULL);
    if (status == D0_OK)
        status = d0i_storage_cut_in_grains(made.values, grain);
    if (status == D0_OK)
        status = d0i_house(call, made.values, made.values->local);
    return d0i_array_publish(array, &made, d0i_call_end(call, status, NULL));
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
    int64_t type, rank, dims[D0_MAX_RANK];
} offer;

static d0_status add_up_offers(d0_shape *shape, int64_t *cuts, const offer *offers, int ranks)
{
    const d0_shape first = d0_shape_of((int)offers[0].rank, offers[0].dims);
    cuts[0] = 0;
    for (int rank = 0; rank < ranks; rank++) {
        const d0_shape theirs = d0_shape_of((int)offers[rank].rank, offers[rank].dims);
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
    offer own = {type, local_shape.rank, {0}};
    memcpy(own.dims, local_shape.dims, sizeof own.dims);
    offer *offers = calloc((size_t)ranks, sizeof *offers);
    int64_t *cuts = calloc((size_t)ranks + 1, sizeof *cuts);
    d0_shape shape = {0};
    d0_status status =
        offers && cuts ? check_local_rows(runtime, type, local_shape, data) : FAIL_HOST_MEMORY();
    status = d0i_ranks_vote(runtime, status, &own, offers, sizeof own);
    if (status == D0_OK && offers && cuts)
        status = add_up_offers(&shape, cuts, offers, ranks);
    if (status == D0_OK)
        status = create_array(array, runtime, type, shape, D0_SPLIT, cuts, data);
    free(offers);
    free(cuts);
    return status;
}

d0_status d0_array_view_rows(d0_array **result, d0_array *array, int64_t first_row, int64_t rows)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(array);
    view narrowed;
    TRY(d0i_view_narrow(&narrowed, &array->view, first_row, rows));
    return d0i_array_show(result, &narrowed);
}

static d0_status reshape_entries(d0_array **result, const view *ragged, d0_shape shape)
{
    view reshaped = *ragged;
    TRY(d0i_entries_shape(&reshaped.shape, shape, ragged->values->type));
    reshaped.shape.dims[0] = ragged->shape.dims[0];
    if (shape.dims[0] != own_rows(ragged) ||
        d0i_shape_row_length(reshaped.shape) != d0i_shape_row_length(ragged->shape))
        return FAIL(D0_ERR_SHAPE,
                    "cannot reshape %s to %s: the rows and the elements in an entry must stay",
                    d0i_shape_text(d0i_view_own_shape(ragged)).chars, d0i_shape_text(shape).chars);
    TRY(d0i_check_shape(reshaped.shape, d0_type_size(ragged->values->type)));
    return d0i_array_show(result, &reshaped);
}

d0_status d0_array_reshape(d0_array **result, d0_array *array, d0_shape shape)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(array);
    if (array->view.index)
        return reshape_entries(result, &array->view, shape);
    view reshaped = array->view;
    TRY(d0i_check_shape(shape, d0_type_size(reshaped.values->type)));
    if (shape_rows(shape) != shape_rows(reshaped.shape) ||
        d0i_shape_row_length(shape) != d0i_shape_row_length(reshaped.shape) ||
        (shape.rank == 0 && !reshaped.values->shared))
        return FAIL(D0_ERR_SHAPE,
                    "cannot reshape %s to %s: dimension 0 and the elements in a row must stay",
                    d0i_shape_text(reshaped.shape).chars, d0i_shape_text(shape).chars);
    reshaped.shape = d0_shape_of(shape.rank, shape.dims);
    return d0i_array_show(result, &reshaped);
}

d0_type d0_array_type(const d0_array *array)
{
    return array ? array->view.values->type : D0_NO_TYPE;
}

d0_shape d0_array_shape(const d0_array *array)
{
    return array ? d0i_view_own_shape(&array->view) : d0_shape_of(-1, NULL);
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

static int64_t count_rows_held(const view *shown, int index)
{
    const d0_runtime *runtime = shown->values->runtime;
    const bool float64 = shown->values->type == D0_F64;
    range rest = d0i_view_own_rank_rows(shown, runtime->transport.rank);
    if (shown->values->shared)
        return range_length(rest);
    /* Ragged rows that are all empty lie nowhere, and a launch shares them out. */
    if (range_length(stored_rows(shown, rest)) == 0)
        return range_length(d0i_split_share(runtime, rest, index, float64));
    int64_t count = 0;
    while (range_length(rest) > 0) {
        int home = 0;
        const int64_t end = d0i_view_home_run(shown, rest, &home);
        count += home == index ? end - rest.first : 0;
        rest.first = end;
    }
    return count;
}

d0_status d0_array_rows_held(int64_t *rows, d0_array *array, int index)
{
    REQUIRE(rows);
    REQUIRE(array);
    d0_runtime *runtime = d0_array_runtime(array);
    TRY(d0i_check_may_queue());
    TRY(d0i_check_device_index(runtime, index));
    pthread_mutex_lock(&runtime->plan_lock);
    *rows = count_rows_held(&array->view, index);
    pthread_mutex_unlock(&runtime->plan_lock);
    return D0_OK;
}

d0_status d0_array_local_rows(int64_t *first_row, int64_t *rows, const d0_array *array)
{
    REQUIRE(first_row);
    REQUIRE(rows);
    REQUIRE(array);
    const range held =
        d0i_view_own_rank_rows(&array->view, d0_array_runtime(array)->transport.rank);
    *first_row = held.first;
    *rows = range_length(held);
    return D0_OK;
}
