#include "item_sums.h"

static const char ADD_ENTRIES[] = "const long width = d0_size(sums);\n"
                                  "d0_for (j, width)\n"
                                  "    sums[j] = 0;\n"
                                  "for (long entry = 0; entry < d0_length(each); entry++) {\n"
                                  "    d0_for (j, width)\n"
                                  "        sums[j] += each[entry * width + j];\n"
                                  "}";

static d0_status sum_by_entry(const layer_run *run, d0_array *sums, d0_piece_fn function,
                              d0_args args)
{
    const d0_shape shape = d0_array_shape(sums);
    d0_array *each = NULL, *values = NULL;
    TRY(d0_ragged_create_like(&each, run->items, D0_F32,
                              D0_SHAPE(shape.dims[0], D0_RAGGED, shape.dims[1])));
    d0_status status = d0_ragged_values(&values, each);
    if (!status)
        status = d0n_launch_row_sums(run, values, function, args);
    if (!status)
        status = d0n_launch(run->model, D0_TEAM_ROW, ADD_ENTRIES, NULL,
                            D0_ARGS(d0_in("each", each), d0_out("sums", sums)));
    d0_array_free(&values);
    d0_array_free(&each);
    return status;
}

static d0_status sum_at_once(const layer_run *run, d0_array *sums, d0_piece_fn function,
                             d0_args args)
{
    d0_array *total = NULL;
    TRY(d0_array_create(&total, run->runtime, D0_F32, without_first_axis(d0_array_shape(sums)),
                        D0_SHARED));
    d0_status status = d0n_launch_sums(run, total, function, args);
    if (!status)
        status = d0n_launch(run->model, D0_ELEMENT, "sums = total;", NULL,
                            D0_ARGS(d0_shared("total", total), d0_out("sums", sums)));
    d0_array_free(&total);
    return status;
}

d0_status d0n_launch_item_sums(const layer_run *run, d0_array *sums, d0_piece_fn function,
                               d0_args args)
{
    if (run->rows == 0)
        return d0_array_fill(sums, &(const float){0});
    return (sums_each_row(run) ? sum_by_entry : sum_at_once)(run, sums, function, args);
}
