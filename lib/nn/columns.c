#include "columns.h"

extern const char d0n_cl_nn_columns[];

enum { BUNDLE = 16, GPU_GROUP = 128, CPU_STRETCH = 16 * KIB };

typedef struct columns {
    int64_t first, width; /* among the wide rows' */
    int64_t count;        /* in a row of "from" */
    int64_t outputs;      /* of a filter, or the factors of a product; else 0 */
    int64_t taps;         /* of a filter; else 0 */
    int64_t adds;
} columns;

static d0_status read_columns(columns *found, const d0_piece *piece)
{
    TRY(d0_piece_scalar(&found->first, sizeof(int64_t), piece, "first"));
    TRY(d0_piece_scalar(&found->width, sizeof(int64_t), piece, "width"));
    TRY(d0_piece_scalar(&found->count, sizeof(int64_t), piece, "count"));
    TRY(d0_piece_scalar(&found->outputs, sizeof(int64_t), piece, "outputs"));
    TRY(d0_piece_scalar(&found->taps, sizeof(int64_t), piece, "taps"));
    return d0_piece_scalar(&found->adds, sizeof(int64_t), piece, "adds");
}

/* A row form would give a row of millions to one core, or to one work-group. */
static d0_status put_piece(void *context, const d0_piece *piece)
{
    enum { COMMON_VALUES = 9 };
    (void)context;
    columns at;
    piece_array wide, from, factors = {0};
    TRY(read_columns(&at, piece));
    TRY(d0a_piece_array(&wide, piece, "wide"));
    TRY(d0a_piece_array(&from, piece, "from"));
    wide.offset += at.first;
    const bool is_filter = at.taps > 0, is_product = at.outputs > 0 && !is_filter;
    if (is_product)
        TRY(d0a_piece_array(&factors, piece, "factors"));

    const bool on_cpu = piece->kernel_shape == D0_KERNEL_SHAPE_CPU;
    const int32_t adds = (int32_t)at.adds, outputs = (int32_t)at.outputs, taps = (int32_t)at.taps;
    const int32_t length = (int32_t)(is_filter ? at.count / outputs : at.count);
    const int64_t lines =
        piece->rows * (is_filter ? divide_up(outputs, BUNDLE) : larger(outputs, 1));
    const int64_t each = on_cpu ? CPU_STRETCH / (is_filter ? BUNDLE : 1) : 1;
    d0_piece_value values[] = {VALUE(wide.buffer), VALUE(wide.offset),    VALUE(at.width),
                               VALUE(from.buffer), VALUE(from.offset),    VALUE(lines),
                               VALUE(length),      VALUE(each),           VALUE(adds),
                               VALUE(outputs),     VALUE(factors.buffer), VALUE(factors.offset)};
    if (is_filter)
        values[COMMON_VALUES + 1] = (d0_piece_value)VALUE(taps);
    d0_piece_kernel kernel = D0_INIT(d0_piece_kernel);
    kernel.source = d0n_cl_nn_columns;
    kernel.definitions = "#define BUNDLE 16\n";
    kernel.name = is_filter ? "put_filter" : is_product ? "put_products" : "put_plain";
    kernel.group_size = on_cpu ? 1 : GPU_GROUP;
    return d0_piece_enqueue(piece, &kernel, divide_up(lines * length, each * kernel.group_size),
                            values,
                            COMMON_VALUES + (is_filter    ? 2
                                             : is_product ? 3
                                                          : 0));
}

/* `factors` may be NULL. */
static d0_status launch(d0_array *wide, d0_array *from, d0_array *factors, columns at)
{
    const d0_arg items[] = {d0_inout("wide", wide),
                            d0_in("from", from),
                            d0_i64("first", at.first),
                            d0_i64("width", row_elements(d0_array_shape(wide))),
                            d0_i64("count", row_elements(d0_array_shape(from))),
                            d0_i64("outputs", at.outputs),
                            d0_i64("taps", at.taps),
                            d0_i64("adds", at.adds),
                            d0_in("factors", factors)};
    return d0_launch_function(d0_array_runtime(wide), put_piece, NULL, NULL,
                              d0_args_of(items, COUNT_OF(items) - !factors));
}

d0_status d0n_put_columns(d0_array *wide, int64_t first, d0_array *sums, const d0_shape *filter,
                          bool adds)
{
    return launch(wide, sums, NULL,
                  (columns){.first = first,
                            .outputs = filter ? filter->dims[0] : 0,
                            .taps = filter ? filter->dims[2] * filter->dims[3] : 0,
                            .adds = adds});
}

d0_status d0n_put_products(d0_array *wide, int64_t first, d0_array *factors, d0_array *values,
                           bool adds)
{
    return launch(
        wide, values, factors,
        (columns){.first = first, .outputs = row_elements(d0_array_shape(factors)), .adds = adds});
}
