/* Where a stack's members lie, and their data. */
#include "ensemble.h"

static d0_status do_nothing(void *context, const d0_piece *piece)
{
    (void)context;
    (void)piece;
    return D0_OK;
}

/* No launch moves rows to another rank, so the draft is replaced by one that starts there. */
static d0_status put_on_same_ranks(d0_array **draft, d0_array *pattern, const int64_t *lengths)
{
    d0_runtime *runtime = d0_array_runtime(pattern);
    int64_t first = 0, rows = 0, entries = 0;
    if (d0_runtime_rank_count(runtime) == 1)
        return D0_OK;
    TRY(d0_array_local_rows(&first, &rows, pattern));
    for (int64_t row = first; row < first + rows; row++)
        entries += lengths[row];
    void *zeros = calloc((size_t)entries + 1, 1);
    if (!zeros)
        return FAIL_HOST_MEMORY();
    d0_array *values = NULL, *old = *draft;
    *draft = NULL;
    d0_status status = d0_array_from_local_rows(&values, runtime, D0_U8, D0_SHAPE(entries), zeros);
    if (status == D0_OK)
        status = d0_ragged_view_like(draft, values, old);
    d0_array_free(&values);
    d0_array_free(&old);
    free(zeros);
    return status;
}

/* A ragged array of these lengths, whose rows lie where those of `pattern` do. A launch follows
 * its largest ragged argument, and so takes a draft there. */
static d0_status lay_beside(d0_array **laid, d0_array *pattern, const int64_t *lengths)
{
    d0_runtime *runtime = d0_array_runtime(pattern);
    const int64_t count = d0_array_shape(pattern).dims[0];
    const d0_shape shape = D0_SHAPE(count, D0_RAGGED);
    d0_array *draft = NULL, *leader = NULL;
    TRY(d0_ragged_create(&draft, runtime, D0_U8, shape, lengths));
    const int64_t width = d0_ragged_entries(draft) / d0_ragged_entries(pattern) + 1;
    d0_status status = put_on_same_ranks(&draft, pattern, lengths);
    if (status == D0_OK)
        status = d0_ragged_create_like(&leader, pattern, D0_U8, D0_SHAPE(count, D0_RAGGED, width));
    if (status == D0_OK)
        status = d0_launch_function(runtime, do_nothing, NULL, NULL,
                                    D0_ARGS(d0_in("leader", leader), d0_out("draft", draft)));
    if (status == D0_OK)
        status = d0_ragged_create_like(laid, draft, D0_U8, shape);
    d0_array_free(&leader);
    d0_array_free(&draft);
    return status;
}

/* NULL if the host is out of memory. */
static int64_t *list_rows(const stack *self)
{
    int64_t *rows = malloc((size_t)self->kin->count * sizeof *rows);
    for (int64_t place = 0; rows && place < self->kin->count; place++)
        rows[place] = self->members[place]->rows;
    return rows;
}

d0_status d0n_stack_place(stack *self)
{
    d0_model *model = self->own.model;
    d0_array **like = &model->pass->pool.like;
    int64_t *lengths = list_rows(self);
    if (!lengths)
        return FAIL_HOST_MEMORY();
    d0_status status = d0_ragged_create(like, model->runtime, D0_U8,
                                        D0_SHAPE(self->kin->count, D0_RAGGED), lengths);
    for (int64_t place = 0; place < self->kin->count; place++)
        lengths[place] = 1;
    if (status == D0_OK)
        status = lay_beside(&model->slots, *like, lengths);
    free(lengths);
    return status;
}

/* ---- Laying the rows out ---- */

static int64_t rows_laid(const stack *self, int64_t place)
{
    return self->starts[place + 1] - self->starts[place];
}

static size_t input_bytes(const d0_node *input, int64_t rows)
{
    return (size_t)(rows * input->elements) * d0_type_size(input->type);
}

static d0_status recall_input(const stack *self, int64_t place, int input)
{
    void **waiting = &self->members[place]->waiting[input];
    const size_t bytes = input_bytes(self->kin->inputs[input], rows_laid(self, place));
    void *values = malloc(bytes);
    const d0_status status =
        values ? d0_array_read_rows(self->feeds[input].array, place, 1, values, bytes)
               : FAIL_HOST_MEMORY();
    if (status == D0_OK)
        *waiting = values;
    else
        free(values);
    return status;
}

/* All data then wait on the host, so a failure from here on loses none. */
static d0_status take_up(stack *self)
{
    for (int64_t place = 0; place < self->kin->count; place++)
        for (int i = 0; i < self->kin->input_count; i++)
            if (!self->members[place]->waiting[i])
                TRY(recall_input(self, place, i));
    self->is_laid_out = false;
    d0n_pass_forget(self->own.model);
    d0n_pool_destroy(&self->own.model->pass->pool);
    return D0_OK;
}

static d0_status make_seeds(stack *self, d0_array *like)
{
    const int64_t count = self->kin->count;
    const size_t bytes = (size_t)self->starts[count] * sizeof(float);
    d0_array_free(&self->seeds);
    TRY(d0_ragged_create_like(&self->seeds, like, D0_F32, D0_SHAPE(count, D0_RAGGED, 1)));
    float *seeds = malloc(bytes);
    if (!seeds)
        return FAIL_HOST_MEMORY();
    for (int64_t place = 0; place < count; place++)
        for (int64_t row = self->starts[place]; row < self->starts[place + 1]; row++)
            seeds[row] = (float)(1 / (double)rows_laid(self, place));
    const d0_status status = d0_array_write(self->seeds, seeds, bytes);
    free(seeds);
    return status;
}

static d0_status follow_slots(const stack *self, buffer_pool *pool)
{
    int64_t *lengths = list_rows(self);
    const d0_status status =
        lengths ? lay_beside(&pool->like, self->own.model->slots, lengths) : FAIL_HOST_MEMORY();
    free(lengths);
    return status;
}

static d0_status lay_out(stack *self)
{
    const family *kin = self->kin;
    buffer_pool *pool = &self->own.model->pass->pool;
    for (int64_t place = 0; place < kin->count; place++)
        self->starts[place + 1] = self->starts[place] + self->members[place]->rows;
    if (!pool->like)
        TRY(follow_slots(self, pool));
    pool->rows = self->starts[kin->count];
    for (int i = 0; i < kin->input_count; i++) {
        const d0_node *input = kin->inputs[i];
        d0_array_free(&self->feeds[i].array);
        self->feeds[i].name = input->name;
        TRY(d0_ragged_create_like(&self->feeds[i].array, pool->like, input->type,
                                  D0_SHAPE(kin->count, D0_RAGGED, input->elements)));
    }
    return make_seeds(self, pool->like);
}

static bool rows_have_changed(const stack *self)
{
    for (int64_t place = 0; place < self->kin->count; place++)
        if (self->members[place]->rows != rows_laid(self, place))
            return true;
    return false;
}

d0_status d0n_stack_take_data(stack *self)
{
    if (self->is_laid_out && rows_have_changed(self))
        TRY(take_up(self));
    if (!self->is_laid_out) {
        const d0_status status = lay_out(self);
        if (status != D0_OK) {
            d0n_pool_destroy(&self->own.model->pass->pool);
            return status;
        }
        self->is_laid_out = true;
    }
    for (int64_t place = 0; place < self->kin->count; place++)
        for (int i = 0; i < self->kin->input_count; i++) {
            void **waiting = &self->members[place]->waiting[i];
            if (!*waiting)
                continue;
            TRY(d0_array_write_rows(self->feeds[i].array, place, 1, *waiting,
                                    input_bytes(self->kin->inputs[i], rows_laid(self, place))));
            free(*waiting);
            *waiting = NULL;
        }
    return D0_OK;
}
