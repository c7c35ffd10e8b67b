/* Giving a sub-model its data. They pass through the host, so a failure shows at once. */
#include "ensemble.h"

d0_status d0n_check_row_count(int64_t rows)
{
    if (rows < 1 || rows > INT32_MAX)
        return FAIL(D0_ERR_SHAPE, "its data need from 1 to %d rows, not %" PRId64, INT32_MAX, rows);
    return D0_OK;
}

static d0_status check_data(int64_t *rows, const submodel *self, d0_batch data)
{
    const family *kin = self->kin;
    const d0_node *first = NULL, *missing = d0n_missing_input(kin->outline, data);
    *rows = self->rows;
    for (int i = 0; i < kin->input_count; i++) {
        const d0_node *input = kin->inputs[i];
        const d0_array *array = d0n_find_feed(data, input->name);
        if (!array)
            continue;
        TRY(d0n_check_rows_of(array, kin->outline, input, "the input"));
        const int64_t own = d0_array_shape(array).dims[0];
        if (own != *rows && (first || missing))
            return FAIL(D0_ERR_SHAPE, "the input '%s' has %" PRId64 " rows, but '%s' has %" PRId64,
                        input->name, own, (missing ? missing : first)->name, *rows);
        first = input;
        *rows = own;
    }
    return d0n_check_row_count(*rows);
}

/* In the input's own type. The caller frees *values, even after a failure. */
static d0_status read_input(void **values, d0_array *array, const d0_node *input)
{
    d0_array *cast = NULL;
    if (d0_array_type(array) != input->type) {
        TRY(d0_array_cast(&cast, array, input->type));
        array = cast;
    }
    const size_t bytes = d0_array_bytes(array);
    *values = malloc(bytes + 1);
    const d0_status status = *values ? d0_array_read(array, *values, bytes) : FAIL_HOST_MEMORY();
    d0_array_free(&cast);
    return status == D0_OK ? D0_OK : d0a_error_prefix(status, input->name);
}

static void give_to_stack(submodel *self, void **values)
{
    for (int i = 0; i < self->kin->input_count; i++)
        if (values[i]) {
            void *earlier = self->waiting[i];
            self->waiting[i] = values[i];
            values[i] = earlier;
        }
}

static d0_status make_input(d0_array **made, d0_runtime *child, const d0_node *input,
                            const d0_array *given, const void *values)
{
    const d0_shape shape = d0_array_shape(given);
    if (!input->lengths)
        return d0_array_from_host(made, child, input->type, shape, D0_SPLIT, values);
    const size_t bytes = (size_t)shape.dims[0] * sizeof(int64_t);
    const int64_t elements = d0_ragged_entries(given) * input->elements;
    int64_t *lengths = malloc(bytes);
    d0_status status = lengths ? d0_ragged_read_lengths(given, lengths, bytes) : FAIL_HOST_MEMORY();
    if (status == D0_OK)
        status = d0_ragged_from_lengths(made, child, input->type, shape, lengths, values,
                                        (size_t)elements * d0_type_size(input->type));
    free(lengths);
    return status;
}

static d0_status give_to_task(submodel *self, d0_batch data, void *const *values)
{
    const family *kin = self->kin;
    const d0_model *model = self->own.model;
    int64_t rows = 0;
    d0_feed *feeds = calloc((size_t)kin->input_count + 1, sizeof *feeds);
    if (!feeds)
        return FAIL_HOST_MEMORY();
    d0_status status = D0_OK;
    for (int i = 0; i < kin->input_count && status == D0_OK; i++) {
        const d0_node *input = kin->inputs[i];
        feeds[i] = (d0_feed){input->name, values[i] ? NULL : self->feeds[i].array};
        if (values[i])
            status = make_input(&feeds[i].array, model->runtime, input,
                                d0n_find_feed(data, input->name), values[i]);
    }
    if (status == D0_OK)
        status = d0n_check_batch(&rows, model, d0_batch_of(feeds, (size_t)kin->input_count), true);
    d0_feed *dropped = status == D0_OK ? self->feeds : feeds;
    self->feeds = status == D0_OK ? feeds : self->feeds;
    for (int i = 0; i < kin->input_count; i++)
        if (values[i])
            d0_array_free(&dropped[i].array);
    free(dropped);
    return status;
}

d0_status d0n_give_data(submodel *self, d0_batch data)
{
    const family *kin = self->kin;
    int64_t rows = 0;
    TRY(check_data(&rows, self, data));
    void **values = calloc((size_t)kin->input_count + 1, sizeof *values);
    if (!values)
        return FAIL_HOST_MEMORY();
    d0_status status = D0_OK;
    for (int i = 0; i < kin->input_count && status == D0_OK; i++) {
        d0_array *array = d0n_find_feed(data, kin->inputs[i]->name);
        if (array)
            status = read_input(&values[i], array, kin->inputs[i]);
    }
    if (status == D0_OK && kin->stack)
        give_to_stack(self, values);
    else if (status == D0_OK)
        status = give_to_task(self, data, values);
    if (status == D0_OK)
        self->rows = rows;
    for (int i = 0; i < kin->input_count; i++)
        free(values[i]);
    free(values);
    return status;
}

/* Where a batch may lack inputs, a misspelt name would otherwise go unnoticed. */
static d0_status replace_data(submodel *self, d0_batch data)
{
    const family *kin = self->kin;
    TRY(d0n_check_feeds(data));
    for (size_t i = 0; i < data.count && d0n_missing_input(kin->outline, data); i++) {
        bool is_known = false;
        for (int k = 0; k < kin->input_count; k++)
            is_known |= strcmp(kin->inputs[k]->name, data.feeds[i].name) == 0;
        if (!is_known)
            return FAIL(D0_ERR_ARGUMENT, "it has no input '%s'", data.feeds[i].name);
    }
    return d0n_give_data(self, data);
}

d0_status d0_ensemble_set_data(d0_ensemble *ensemble, int64_t number, d0_batch data)
{
    REQUIRE(ensemble);
    submodel *self = NULL;
    TRY(d0n_find_submodel(&self, ensemble, number));
    return d0n_name_submodel(replace_data(self, data), self);
}
