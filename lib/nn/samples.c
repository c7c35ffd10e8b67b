/* Per-sample gradients and their norms: passes over the parts of a batch. */
#include "parts.h"
#include "pass.h"
#include "sample_taker.h"

/* Looking for a fault drains the queues, so it is not done after every part. */
enum { PARTS_A_CHECK = 32 };

typedef struct sampling {
    d0_model *model;
    d0_batch batch;
    d0_mode mode;
    d0_array *target; /* (rows, parameters) or (rows, 1) */
    sample_goal goal;

    part_plan plan;
    sample_taker *taker;
    d0_feed *feeds; /* a part's copies of those that the model takes */
    size_t feed_count;
    int64_t *entry_bytes; /* for the plan; NULL without ragged inputs */
} sampling;

static d0_status check_request(int64_t *rows, d0_model *model, d0_batch batch, d0_mode mode)
{
    if (mode != D0_TRAINING && mode != D0_EVALUATION)
        return FAIL(D0_ERR_ARGUMENT,
                    "per-sample gradients need the mode D0_TRAINING or D0_EVALUATION, not %s",
                    mode == D0_INFERENCE ? "D0_INFERENCE" : "an unknown one");
    const d0_node *mixer = d0n_row_mixer(model, mode);
    if (mixer)
        return FAIL(D0_ERR_UNSUPPORTED,
                    "%s: in training mode, batch norm ties a batch's rows together, so no row has "
                    "a gradient of its own; use D0_EVALUATION",
                    mixer->name);
    return d0n_check_batch(rows, model, batch, true);
}

static d0_status check_target(const d0_array *gradients, const d0_model *model, int64_t rows)
{
    const d0_shape shape = D0_SHAPE(rows, model->parameter_count);
    if (d0_array_runtime(gradients) != model->runtime)
        return FAIL(D0_ERR_ARGUMENT, "`gradients` and the model belong to different runtimes");
    if (d0_array_type(gradients) != D0_F32)
        return FAIL(D0_ERR_ARGUMENT, "`gradients` must be float32, not %s",
                    d0_type_name(d0_array_type(gradients)));
    if (!d0a_shapes_equal(d0_array_shape(gradients), shape))
        return FAIL(D0_ERR_SHAPE,
                    "`gradients` has the shape %s, but the batch's rows and the model's parameters "
                    "need %s",
                    d0a_shape_text(d0_array_shape(gradients)).chars, d0a_shape_text(shape).chars);
    if (d0_array_placement(gradients) != D0_SPLIT)
        return FAIL(D0_ERR_ARGUMENT, "`gradients` must be split, not shared");
    return D0_OK;
}

static bool is_ragged_input(const d0_node *node)
{
    return is_input(node) && node->lengths;
}

/* ---- One part ---- */

static d0_status copy_rows(d0_array *target, int64_t target_row, d0_array *source,
                           int64_t source_row, int64_t rows)
{
    d0_array *to = NULL, *from = NULL;
    d0_status status = d0_array_view_rows(&to, target, target_row, rows);
    if (!status)
        status = d0_array_view_rows(&from, source, source_row, rows);
    if (!status)
        status = d0_array_copy(to, from);
    d0_array_free(&to);
    d0_array_free(&from);
    return status;
}

/* Between the strips of `whole` and `part`, where they follow each other. */
static d0_status copy_strips(const part_plan *plan, d0_array *whole, d0_array *part, bool to_part)
{
    int64_t row = 0;
    for (const strip *one = plan->now; one < plan->now + plan->share_count; row += one++->rows)
        if (one->rows > 0)
            TRY(to_part ? copy_rows(part, row, whole, one->first, one->rows)
                        : copy_rows(whole, one->first, part, row, one->rows));
    return D0_OK;
}

static void free_feeds(sampling *self)
{
    for (size_t i = 0; i < self->feed_count; i++)
        d0_array_free(&self->feeds[i].array);
}

/* A copy, since a view would take the user's rows wherever the part goes. */
static d0_status gather_ragged(d0_array **part, d0_array *whole, strip taken)
{
    const size_t bytes = (size_t)taken.rows * sizeof(int64_t);
    int64_t *lengths = malloc(bytes);
    d0_array *view = NULL;
    d0_array_free(part);
    d0_status status =
        lengths ? d0_array_view_rows(&view, whole, taken.first, taken.rows) : FAIL_HOST_MEMORY();
    if (!status)
        status = d0_ragged_read_lengths(view, lengths, bytes);
    if (!status)
        status = d0_ragged_create(part, d0_array_runtime(view), d0_array_type(view),
                                  d0_array_shape(view), lengths);
    if (!status)
        status = d0_array_copy(*part, view);
    d0_array_free(&view);
    free(lengths);
    return status;
}

static d0_status gather_feeds(sampling *self, int64_t rows)
{
    for (d0_feed *feed = self->feeds; feed < self->feeds + self->feed_count; feed++) {
        d0_array *whole = d0n_find_feed(self->batch, feed->name);
        if (d0_array_is_ragged(whole)) {
            TRY(gather_ragged(&feed->array, whole, *self->plan.now));
            continue;
        }
        d0_shape shape = d0_array_shape(whole);
        shape.dims[0] = rows;
        if (feed->array && row_count(d0_array_shape(feed->array)) != rows)
            d0_array_free(&feed->array);
        if (!feed->array)
            TRY(d0_array_create_in_grains(&feed->array, self->model->runtime, d0_array_type(whole),
                                          shape, self->plan.unit));
        TRY(copy_strips(&self->plan, whole, feed->array, true));
    }
    return D0_OK;
}

static void count_entries_on(const sampling *self)
{
    const d0_batch part = d0_batch_of(self->feeds, self->feed_count);
    FOR_NODES (state, self->model->pass)
        if (is_ragged_input(state->node))
            state->first_entry += d0_ragged_entries(d0n_find_feed(part, state->node->name));
}

static bool lacks_entries(const sampling *self)
{
    for (size_t i = 0; i < self->feed_count; i++)
        if (d0_ragged_entries(self->feeds[i].array) == 0)
            return true;
    return false;
}

static d0_status take_part(sampling *self, int64_t rows)
{
    d0_array *result = NULL;
    TRY(gather_feeds(self, rows));
    TRY(d0n_taker_begin(self->taker, rows, self->plan.unit, lacks_entries(self)));
    TRY(d0n_sample_pass(self->model, d0_batch_of(self->feeds, self->feed_count), self->mode,
                        self->plan.now[0].first, rows, self->taker));
    count_entries_on(self);
    TRY(d0n_taker_end(&result, self->taker));
    return self->goal == SAMPLE_FAULTS_ALONE
               ? D0_OK
               : copy_strips(&self->plan, self->target, result, false);
}

/* So at most two parts are queued, and a full disk ends the call soon. */
static d0_status await_part_before(const sampling *self)
{
    const part_plan *plan = &self->plan;
    d0_status status = D0_OK;
    for (int share = 0; share < plan->share_count && !status; share++) {
        d0_array *written = NULL;
        TRY(d0_array_view_rows(&written, self->target, plan->before[share].first,
                               plan->before[share].rows));
        status = d0_array_wait(written, D0_FOREVER);
        d0_array_free(&written);
    }
    return status;
}

/* ---- All parts ---- */

/* Of a row, or of an entry of the input `lengths`. Each node has a value and a gradient, and a
 * layer on entries has sums for each of them. */
static int64_t pass_bytes(const d0_model *model, const d0_node *lengths)
{
    int64_t elements = 0;
    FOR_NODES (state, model->pass) {
        const d0_node *node = state->node;
        if (node->lengths != lengths)
            continue;
        elements += 2 * node->elements;
        for (int i = 0; i < node->tensor_count && lengths; i++)
            elements += node->tensors[i]->elements;
    }
    return (int64_t)sizeof(float) * elements;
}

static int64_t row_bytes(const sampling *self)
{
    return pass_bytes(self->model, NULL) +
           (int64_t)sizeof(float) * d0n_taker_row_elements(self->taker);
}

static d0_status weigh_entries(sampling *self, const d0_node *input)
{
    const size_t count = (size_t)row_count(d0_array_shape(self->target)) + 1;
    const int64_t bytes = pass_bytes(self->model, input);
    if (!self->entry_bytes)
        self->entry_bytes = calloc(count, sizeof *self->entry_bytes);
    int64_t *offsets = malloc(count * sizeof *offsets);
    const d0_status status = self->entry_bytes && offsets
                                 ? d0_ragged_read_offsets(d0n_find_feed(self->batch, input->name),
                                                          offsets, count * sizeof *offsets)
                                 : FAIL_HOST_MEMORY();
    for (size_t row = 0; row < count && !status; row++)
        self->entry_bytes[row] += offsets[row] * bytes;
    free(offsets);
    return status;
}

static d0_status plan_parts(sampling *self, bool in_order)
{
    const int64_t grain = self->model->grain;
    FOR_NODES (state, self->model->pass)
        if (is_ragged_input(state->node))
            TRY(weigh_entries(self, state->node));
    if (self->entry_bytes)
        return d0n_plan_ragged_parts(&self->plan, self->target, grain, row_bytes(self),
                                     self->entry_bytes);
    return d0n_plan_parts(&self->plan, self->target, grain, row_bytes(self), in_order);
}

/* Drops the arrays that the model keeps for its passes. New ones are cut at multiples of `unit`. */
static void renew_pool(d0_model *model, int64_t unit)
{
    d0n_pass_forget(model);
    d0n_pool_restart(&model->pass->pool, 0);
    model->pass->pool.grain = unit;
    FOR_NODES (state, model->pass) {
        d0n_pool_destroy(&state->entries);
        state->first_entry = 0;
    }
}

static d0_status take_parts(sampling *self, bool in_order)
{
    self->feeds = calloc(self->batch.count, sizeof *self->feeds);
    if (!self->feeds)
        return FAIL_HOST_MEMORY();
    FOR_NODES (state, self->model->pass)
        if (is_input(state->node))
            self->feeds[self->feed_count++].name = state->node->name;
    TRY(d0n_taker_create(&self->taker, self->model, self->goal));
    TRY(plan_parts(self, in_order));
    renew_pool(self->model, self->plan.unit);
    for (int64_t part = 1;; part++) {
        int64_t rows = 0;
        TRY(d0n_next_part(&rows, &self->plan, row_bytes(self)));
        if (rows == 0)
            return d0n_model_check(self->model);
        TRY(take_part(self, rows));
        /* A sink fails on its own rank alone, and the next part may begin with an exchange. */
        TRY(d0_runtime_agree(self->model->runtime, await_part_before(self)));
        if (part % PARTS_A_CHECK == 0)
            TRY(d0n_model_check(self->model));
    }
}

static d0_status run_parts(sampling self, bool in_order)
{
    const d0_status status = take_parts(&self, in_order);
    renew_pool(self.model, self.model->grain);
    free_feeds(&self);
    free(self.feeds);
    free(self.entry_bytes);
    d0n_taker_free(&self.taker);
    d0n_plan_destroy(&self.plan);
    return status;
}

static bool needs_consecutive_rows(const d0_model *model, d0_mode mode)
{
    FOR_NODES (state, model->pass)
        if (is_ragged_input(state->node) ||
            (mode == D0_TRAINING && state->node->kind && state->node->kind->draws_in_training))
            return true;
    return false;
}

static d0_status sample(sampling asked)
{
    d0_runtime *runtime = asked.model->runtime;
    const bool in_order =
        (d0_runtime_device_count(runtime) == 1 && d0_runtime_rank_count(runtime) == 1) ||
        needs_consecutive_rows(asked.model, asked.mode);
    TRY(d0n_model_check(asked.model));
    const d0_status status = run_parts(asked, in_order);
    if (status != D0_ERR_VALUE || in_order)
        return d0_runtime_agree(runtime, status ? status : d0_array_wait(asked.target, D0_FOREVER));

    /* A pass numbers its rows consecutively. In order, the fault comes with the right number, and
     * is the batch's first for any devices. */
    asked.goal = SAMPLE_FAULTS_ALONE;
    TRY(run_parts(asked, true));
    return FAIL(D0_ERR_VALUE, "the losses of the batch's rows are too large to add up");
}

d0_status d0_model_sample_gradients(d0_array *gradients, d0_model *model, d0_batch batch,
                                    d0_mode mode)
{
    REQUIRE(gradients);
    REQUIRE(model);
    int64_t rows = 0;
    TRY(check_request(&rows, model, batch, mode));
    TRY(check_target(gradients, model, rows));
    return sample((sampling){.model = model,
                             .batch = batch,
                             .mode = mode,
                             .target = gradients,
                             .goal = SAMPLE_GRADIENTS});
}

static d0_status find_squares(d0_array *squares, sampling asked)
{
    const int64_t rows = row_count(d0_array_shape(squares));
    TRY(d0_array_reshape(&asked.target, squares, D0_SHAPE(rows, 1)));
    const d0_status status = sample(asked);
    d0_array_free(&asked.target);
    return status;
}

static d0_status count_overflows(int64_t *count, d0_model *model, d0_array *norms)
{
    d0_array *sum = NULL;
    TRY(d0_array_create(&sum, model->runtime, D0_I64, D0_SCALAR, D0_SHARED));
    d0_status status = d0n_launch(
        model, D0_ELEMENT, "overflows = x < INFINITY ? 0 : 1;", NULL,
        D0_ARGS(d0_in("x", norms), d0_reduced("overflows", D0_I64, D0_SUM, D0_AXIS_ALL, sum)));
    if (!status)
        status = d0_array_read(sum, count, sizeof *count);
    d0_array_free(&sum);
    return status;
}

/* Only norms that are not finite change, so that a row's bits do not depend on the others. */
static d0_status mend_overflows(d0_array *norms, sampling asked)
{
    const float factor = asked.goal == SAMPLE_SCALED_SQUARES ? 1 / SAMPLE_SCALE : 1;
    d0_array *squares = NULL;
    TRY(d0_array_create(&squares, asked.model->runtime, D0_F32, d0_array_shape(norms), D0_SPLIT));
    d0_status status = find_squares(squares, asked);
    if (!status)
        status = d0n_launch(
            asked.model, D0_ELEMENT, "x = x < INFINITY ? x : factor * sqrt(square);", NULL,
            D0_ARGS(d0_inout("x", norms), d0_in("square", squares), d0_f32("factor", factor)));
    d0_array_free(&squares);
    return status;
}

static d0_status find_norms(d0_array *norms, d0_model *model, d0_batch batch, d0_mode mode)
{
    static const sample_goal remedies[] = {SAMPLE_FORMED_SQUARES, SAMPLE_SCALED_SQUARES};
    sampling asked = {.model = model, .batch = batch, .mode = mode, .goal = SAMPLE_SQUARES};
    TRY(find_squares(norms, asked));
    TRY(d0n_launch(model, D0_ELEMENT, "x = sqrt(x);", NULL, D0_ARGS(d0_inout("x", norms))));
    for (size_t i = 0; i < COUNT_OF(remedies); i++) {
        int64_t overflows = 0;
        TRY(count_overflows(&overflows, model, norms));
        if (overflows == 0)
            break;
        asked.goal = remedies[i];
        TRY(mend_overflows(norms, asked));
    }
    return d0_array_wait(norms, D0_FOREVER);
}

d0_status d0_model_sample_norms(d0_array **norms, d0_model *model, d0_batch batch, d0_mode mode)
{
    REQUIRE(norms);
    *norms = NULL;
    REQUIRE(model);
    int64_t rows = 0;
    TRY(check_request(&rows, model, batch, mode));
    TRY(d0_array_create(norms, model->runtime, D0_F32, D0_SHAPE(rows), D0_SPLIT));
    const d0_status status = find_norms(*norms, model, batch, mode);
    if (status)
        d0_array_free(norms);
    return status;
}
