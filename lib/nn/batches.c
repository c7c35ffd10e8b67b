/* Making a data set's batches: which fields are resident, the order, and fetching ahead. */
#include "dataset.h"
#include "shuffle.h"

static selection select_rows(const d0_dataset *self, int64_t first, bool is_shuffled)
{
    return (selection){first, smaller(self->options.batch_rows, self->rows - first), is_shuffled};
}

/* ---- Which fields are resident ---- */

typedef struct allowance {
    uint64_t total, buffer;
} allowance;

/* Half of what is free on each device. The rest is for the model's passes. */
static d0_status find_allowance(allowance *found, d0_runtime *runtime)
{
    *found = (allowance){UINT64_MAX, UINT64_MAX};
    for (int device = 0; device < d0_runtime_device_count(runtime); device++) {
        d0_device_info info = D0_INIT(d0_device_info);
        TRY(d0_runtime_describe(&info, runtime, device));
        if (info.lost)
            continue;
        const uint64_t unused = info.memory > info.memory_used ? info.memory - info.memory_used : 0;
        if (unused / 2 < found->total)
            found->total = unused / 2;
        if (info.max_buffer < found->buffer)
            found->buffer = info.max_buffer;
    }
    return D0_OK;
}

static bool spend(allowance *left, uint64_t bytes)
{
    if (bytes > left->buffer || bytes > left->total)
        return false;
    left->total -= bytes;
    return true;
}

/* The order counts even without a shuffle, which a checkpoint may bring. */
static d0_status plan(d0_dataset *self)
{
    allowance left;
    TRY(find_allowance(&left, self->runtime));
    TRY(d0_array_create(&self->shared_order, self->runtime, D0_I64, D0_SHAPE(1), D0_SHARED));
    const uint64_t rows = (uint64_t)self->rows;
    const bool may_keep = !self->options.stream && spend(&left, rows * sizeof *self->order);
    for (size_t i = 0; i < self->field_count; i++) {
        field *each = &self->fields[i];
        if (is_ragged(each))
            continue;
        each->is_resident = may_keep && spend(&left, rows * each->row_bytes);
        self->has_resident |= each->is_resident;
        self->has_streamed |= !each->is_resident;
    }
    self->is_planned = true;
    return D0_OK;
}

static d0_status prepare_field(d0_dataset *self, field *each)
{
    if (is_ragged(each))
        return D0_OK;
    if (each->is_resident)
        return each->resident ? D0_OK : d0n_field_load(each, self->runtime, &self->reader);
    if (!each->fetched)
        each->fetched = malloc((size_t)select_rows(self, 0, false).rows * each->row_bytes);
    return each->fetched ? D0_OK : FAIL_HOST_MEMORY();
}

/* ---- The order ---- */

static d0_status share_order(d0_dataset *self)
{
    if (row_count(d0_array_shape(self->shared_order)) != self->rows) {
        d0_array *whole = NULL;
        TRY(d0_array_create(&whole, self->runtime, D0_I64, D0_SHAPE(self->rows), D0_SHARED));
        d0_array_free(&self->shared_order);
        self->shared_order = whole;
    }
    return d0_array_write(self->shared_order, self->order,
                          (size_t)self->rows * sizeof *self->order);
}

static d0_status order_epoch(d0_dataset *self)
{
    if (self->ordered_epoch == self->epoch)
        return D0_OK;
    d0n_errand_drop(&self->reader);
    self->ordered_epoch = NO_EPOCH;
    if (!self->order)
        self->order = malloc((size_t)self->rows * sizeof *self->order);
    if (!self->order)
        return FAIL(D0_ERR_MEMORY, "the host has no memory for the order of %" PRId64 " rows",
                    self->rows);
    d0n_shuffle(self->order, self->rows, self->options.seed, self->epoch);
    if (self->has_resident)
        TRY(share_order(self));
    self->ordered_epoch = self->epoch;
    return D0_OK;
}

/* ---- Fetching the streamed fields, within an errand ---- */

typedef struct pick {
    int64_t row, place; /* in the field, and in the batch */
} pick;

static int compare_picks(const void *a, const void *b)
{
    const int64_t first = ((const pick *)a)->row, second = ((const pick *)b)->row;
    return (first > second) - (first < second);
}

/* The picks are of neighbouring rows. */
static d0_status fetch_run(const field *from, const pick *picks, int64_t count)
{
    const size_t bytes = from->row_bytes;
    if (count == 1)
        return d0n_field_read(from, picks->row, 1, from->fetched + (size_t)picks->place * bytes);
    char *run = malloc((size_t)count * bytes);
    const d0_status status =
        run ? d0n_field_read(from, picks->row, count, run) : FAIL_HOST_MEMORY();
    for (int64_t i = 0; i < count && !status; i++)
        memcpy(from->fetched + (size_t)picks[i].place * bytes, run + (size_t)i * bytes, bytes);
    free(run);
    return status;
}

static d0_status fetch_picks(const field *from, const pick *picks, int64_t count)
{
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && picks[end].row - picks[first].row == end - first)
            end++;
        TRY(fetch_run(from, picks + first, end - first));
    }
    return D0_OK;
}

/* This rank's rows of the batch, each at its place among all. */
static d0_status fetch_field(const d0_dataset *self, const field *from, pick *picks)
{
    const int64_t first = self->fetching.first, place = from->wanted.first;
    if (!self->fetching.is_shuffled)
        return d0n_field_read(from, first + place, from->wanted.rows,
                              from->fetched + (size_t)place * from->row_bytes);
    for (int64_t i = 0; i < from->wanted.rows; i++)
        picks[i] = (pick){self->order[first + place + i], place + i};
    qsort(picks, (size_t)from->wanted.rows, sizeof *picks, compare_picks);
    return fetch_picks(from, picks, from->wanted.rows);
}

static d0_status fetch(void *context)
{
    const d0_dataset *self = context;
    pick *picks = malloc((size_t)self->fetching.rows * sizeof *picks);
    d0_status status = picks ? D0_OK : FAIL_HOST_MEMORY();
    for (size_t i = 0; i < self->field_count && !status; i++)
        if (self->fields[i].fetched)
            status = fetch_field(self, &self->fields[i], picks);
    free(picks);
    return status;
}

/* ---- Taking ---- */

static d0_status start_fetch(d0_dataset *self, selection wanted)
{
    if (self->reader.event && self->fetching.first == wanted.first &&
        self->fetching.is_shuffled == wanted.is_shuffled)
        return D0_OK;
    d0n_errand_drop(&self->reader);
    self->fetching = wanted;
    for (size_t i = 0; i < self->field_count; i++)
        if (self->fields[i].fetched)
            TRY(d0n_field_expect(&self->fields[i], self->runtime, wanted.rows, &self->options));
    return d0n_errand_start(&self->reader, self->runtime, fetch, self);
}

static d0_status take_field(d0_array **fed, d0_dataset *self, field *each, selection taken)
{
    return is_ragged(each) ? d0n_field_take_items(fed, each, self->runtime, taken, self->order)
                           : d0n_field_take(fed, each, taken, self->shared_order, &self->options);
}

/* Rows are on the host before anything is launched, so a failing source spoils no array. */
static d0_status take_batch(d0_batch *batch, d0_dataset *dataset, int64_t first, bool is_shuffled)
{
    const selection taken = select_rows(dataset, first, is_shuffled);
    if (!dataset->is_planned)
        TRY(plan(dataset));
    for (size_t i = 0; i < dataset->field_count; i++)
        TRY(prepare_field(dataset, &dataset->fields[i]));
    if (is_shuffled)
        TRY(order_epoch(dataset));
    if (dataset->has_streamed) {
        TRY(start_fetch(dataset, taken));
        TRY(d0n_errand_finish(&dataset->reader));
    }
    for (size_t i = 0; i < dataset->field_count; i++)
        TRY(take_field(&dataset->feeds[i].array, dataset, &dataset->fields[i], taken));
    if (dataset->has_streamed && first + taken.rows < dataset->rows)
        TRY(start_fetch(dataset, select_rows(dataset, first + taken.rows, is_shuffled)));
    *batch = (d0_batch){dataset->feeds, dataset->field_count};
    return D0_OK;
}

/* To agree on every batch would keep the host from running ahead. */
d0_status d0n_take_batch(d0_batch *batch, d0_dataset *dataset, int64_t first, bool is_shuffled)
{
    return d0_runtime_note_failure(dataset->runtime,
                                   take_batch(batch, dataset, first, is_shuffled));
}
