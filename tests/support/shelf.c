#include "shelf.h"

#include "harness.h"

#include <string.h>

shelf shelf_of(void *values, d0_type type, d0_shape shape)
{
    shape.dims[0] = 1;
    return (shelf){.values = values,
                   .row_bytes = (size_t)shape_elements(shape) * d0_type_size(type),
                   .unreadable_row = -1,
                   .unwritable_row = -1};
}

static void count_call(shelf *store, int64_t first_row)
{
    store->calls++;
    store->calls_off_grain += store->grain > 0 && first_row % store->grain != 0;
}

static d0_status read_shelf(void *context, int64_t first_row, int64_t rows, void *data)
{
    shelf *store = context;
    if (store->gate)
        tally_await(store->gate, 1);
    count_call(store, first_row);
    if (store->unreadable_row >= first_row && store->unreadable_row < first_row + rows)
        return d0_error_set(D0_ERR_IO, "cannot read");
    store->rows_read += rows;
    memcpy(data, store->values + (size_t)first_row * store->row_bytes,
           (size_t)rows * store->row_bytes);
    return D0_OK;
}

static d0_status write_shelf(void *context, int64_t first_row, int64_t rows, const void *data)
{
    shelf *store = context;
    count_call(store, first_row);
    if (store->unwritable_row >= first_row && store->unwritable_row < first_row + rows)
        return d0_error_set(D0_ERR_IO, "cannot write");
    store->rows_written += rows;
    memcpy(store->values + (size_t)first_row * store->row_bytes, data,
           (size_t)rows * store->row_bytes);
    return D0_OK;
}

d0_backing backing_of(shelf *store, uint32_t flags)
{
    return (d0_backing){sizeof(d0_backing), read_shelf, write_shelf, NULL, store,
                        store->grain,       flags};
}

d0_array *backed_array(d0_runtime *runtime, d0_type type, d0_shape shape, d0_backing backing)
{
    d0_array *array;
    ASSERT_OK(d0_array_from_backing(&array, runtime, type, shape, D0_SPLIT, &backing));
    return array;
}
