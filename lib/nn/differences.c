/* The backward pass against finite differences. */
#include "checkpoint_format.h"
#include "pass.h"
#include "splitmix.h"

#include <float.h>
#include <math.h>

/* What is differentiated is a weighted sum of one node's values. */
typedef struct checker {
    d0_model *model;
    d0_batch batch; /* copies of the user's */
    d0_mode mode;
    d0_check_options options;

    const d0_node *end;
    int64_t count;
    float *weights, *centre, *moved;
    double least_slope; /* what rounding may leave of a gradient whose terms cancel */
} checker;

/* A parameter, or else a feed. */
typedef struct variable {
    const char *name;
    d0_array *feed;
    int64_t count;
    float *values, *gradient;
} variable;

static size_t float_bytes(int64_t count)
{
    return (size_t)count * sizeof(float);
}

static d0_status evaluate(float *values, const checker *self)
{
    TRY(d0n_trial_pass(self->model, self->batch, self->mode));
    TRY(d0n_model_check(self->model));
    return d0_array_read(state_of(self->model->pass, self->end)->value->array, values,
                         float_bytes(self->count));
}

static d0_status both_passes(const checker *self, bool of_loss)
{
    d0_backward_options options = D0_INIT(d0_backward_options);
    options.input_gradients = true;
    TRY(evaluate(self->centre, self));
    TRY(d0n_check_finite(self->centre, self->count, self->end->name));
    d0_status status = D0_OK;
    if (!of_loss)
        status = d0n_copy_out(&options.output_gradient, self->model, self->end, NULL);
    if (status == D0_OK && !of_loss)
        status = d0_array_write(options.output_gradient, self->weights, float_bytes(self->count));
    if (status == D0_OK)
        status = d0_model_backward(self->model, &options);
    d0_array_free(&options.output_gradient);
    return status;
}

static d0_status assign(const checker *self, const variable *one)
{
    return one->feed ? d0_array_write(one->feed, one->values, float_bytes(one->count))
                     : d0_model_write(self->model, one->name, one->values, float_bytes(one->count));
}

typedef struct slope {
    double value, rounding;
} slope;

/* Values that the step leaves as they are add no rounding. The slope is not finite if the step
 * leaves the model's domain. */
static d0_status one_sided_slope(slope *found, const checker *self, const variable *one,
                                 int64_t element, double side)
{
    const float start = one->values[element];
    one->values[element] = (float)(start + side * self->options.step * fmax(1, fabsf(start)));
    const double step = (double)one->values[element] - start;
    d0_status status = assign(self, one);
    one->values[element] = start;
    TRY(status);
    status = evaluate(self->moved, self);
    *found = (slope){NAN, 0};
    if (status != D0_OK)
        return status == D0_ERR_VALUE ? D0_OK : status;
    double change = 0, squares = 0;
    for (int64_t i = 0; i < self->count; i++) {
        change += self->weights[i] * ((double)self->moved[i] - self->centre[i]);
        if (self->moved[i] != self->centre[i])
            squares += pow((double)self->weights[i] * self->centre[i], 2);
    }
    *found = (slope){change / step, 8 * FLT_EPSILON * sqrt(squares) / fabs(step)};
    return D0_OK;
}

/* Anything between the slopes on the two sides passes, so that a kink is no error. */
static d0_status probe(const checker *self, const variable *one, int64_t element, double typical)
{
    slope up, down;
    TRY(one_sided_slope(&up, self, one, element, 1));
    TRY(one_sided_slope(&down, self, one, element, -1));
    const double given = one->gradient[element], middle = (up.value + down.value) / 2;
    const double allowed = fabs(up.value - middle) + fmax(up.rounding, down.rounding) +
                           self->least_slope + self->options.tolerance * (fabs(middle) + typical);
    if (!isfinite(middle) || fabs(given - middle) <= allowed)
        return D0_OK;
    return FAIL(D0_ERR_VALUE,
                "the backward pass gives the %s a slope of %g along element %" PRId64
                " of '%s', but finite differences give %g",
                self->end == self->model->loss ? "loss" : "weighted output", given, element,
                one->name, middle);
}

/* One element from each of `probes` stretches. */
static d0_status probe_some(const checker *self, const variable *one)
{
    const int64_t probes = smaller(self->options.probes, one->count);
    uint64_t stream = 1;
    double squares = 0;
    for (int64_t i = 0; i < one->count; i++)
        squares += isfinite(one->gradient[i]) ? pow(one->gradient[i], 2) : 0;
    d0_status status = D0_OK;
    for (int64_t i = 0; i < probes && status == D0_OK; i++) {
        const int64_t length = one->count / probes + (i < one->count % probes);
        const int64_t first = i * (one->count / probes) + smaller(i, one->count % probes);
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): probes <= count */
        status = probe(self, one, first + (int64_t)(draw(&stream) % (uint64_t)length),
                       sqrt(squares / (double)one->count) / 10);
    }
    const d0_status restoring = assign(self, one);
    return status ? status : restoring;
}

static d0_status read_variable(const checker *self, const variable *one)
{
    const size_t bytes = float_bytes(one->count);
    d0_array *gradient = NULL;
    if (!one->feed) {
        TRY(d0_model_read(self->model, one->name, one->values, bytes));
        return d0_model_read_gradient(self->model, one->name, one->gradient, bytes);
    }
    TRY(d0_array_read(one->feed, one->values, bytes));
    TRY(d0_model_input_gradient(&gradient, self->model, one->name));
    const d0_status status = d0_array_read(gradient, one->gradient, bytes);
    d0_array_free(&gradient);
    return status;
}

static d0_status check_variable(const checker *self, variable one, bool of_loss)
{
    one.values = malloc(2 * float_bytes(one.count) + 1);
    if (!one.values)
        return FAIL_HOST_MEMORY();
    one.gradient = one.values + one.count;
    d0_status status = both_passes(self, of_loss);
    if (status == D0_OK)
        status = read_variable(self, &one);
    if (status == D0_OK)
        status = probe_some(self, &one);
    free(one.values);
    return status;
}

static int64_t floats_in(const d0_array *array)
{
    return (int64_t)(d0_array_bytes(array) / sizeof(float));
}

static d0_status check_variables(const checker *self, bool of_loss)
{
    const d0_model *model = self->model;
    for (const model_tensor *one = model->tensors + model->tensor_count; one-- > model->tensors;)
        if (one->gradient)
            TRY(check_variable(self, (variable){one->of->names[0], .count = one->of->elements},
                               of_loss));
    for (const d0_feed *feed = self->batch.feeds; feed < self->batch.feeds + self->batch.count;
         feed++)
        if (d0_array_type(feed->array) == D0_F32)
            TRY(check_variable(self,
                               (variable){feed->name, feed->array, .count = floats_in(feed->array)},
                               of_loss));
    return D0_OK;
}

static d0_status check_end(checker self, bool of_loss)
{
    uint64_t stream = 2;
    self.end = of_loss ? self.model->loss : self.model->output;
    TRY(d0n_trial_pass(self.model, self.batch, self.mode));
    if (of_loss && !self.model->pass->has_loss)
        return D0_OK;
    self.count = floats_in(state_of(self.model->pass, self.end)->value->array);
    self.weights = malloc(3 * float_bytes(self.count) + 1);
    if (!self.weights)
        return FAIL_HOST_MEMORY();
    self.centre = self.weights + self.count;
    self.moved = self.centre + self.count;
    for (int64_t i = 0; i < self.count; i++)
        self.weights[i] = (float)(of_loss ? 1 / (double)self.count : 2 * draw_uniform(&stream) - 1);
    self.least_slope = 16 * FLT_EPSILON * pow((double)self.count + 1, of_loss ? -0.5 : 0.5);
    const d0_status status = check_variables(&self, of_loss);
    free(self.weights);
    return status;
}

static d0_status copy_feeds(d0_feed *copies, size_t *count, const d0_model *model, d0_batch batch)
{
    FOR_NODES (state, model->pass) {
        d0_array *feed = is_input(state->node) ? d0n_find_feed(batch, state->node->name) : NULL;
        if (!feed)
            continue;
        copies[*count].name = state->node->name;
        TRY(d0_array_place(&copies[(*count)++].array, feed, D0_SPLIT));
    }
    return D0_OK;
}

static d0_status check_on_copies(checker self, d0_batch batch)
{
    d0_feed *copies = calloc(batch.count + 1, sizeof *copies);
    size_t count = 0;
    d0_status status = copies ? copy_feeds(copies, &count, self.model, batch) : FAIL_HOST_MEMORY();
    self.batch = d0_batch_of(copies, count);
    if (status == D0_OK)
        status = check_end(self, false);
    if (status == D0_OK)
        status = check_end(self, true);
    while (count > 0)
        d0_array_free(&copies[--count].array);
    free(copies);
    return status;
}

static d0_status read_options(d0_check_options *options, const d0_check_options *given)
{
    TRY(read_sized(options, sizeof *options, given, "d0_check_options"));
    options->step = options->step == 0 ? 1.0 / 512 : options->step;
    options->tolerance = options->tolerance == 0 ? 0.01 : options->tolerance;
    options->probes = options->probes == 0 ? 16 : options->probes;
    if (!(options->step >= FLT_EPSILON && options->step <= 1))
        return FAIL(D0_ERR_ARGUMENT, "the step is from %g to 1, not %g", FLT_EPSILON,
                    options->step);
    if (!(options->tolerance > 0) || options->probes < 0)
        return FAIL(D0_ERR_ARGUMENT, "the tolerance and the number of probes must be above 0");
    return D0_OK;
}

d0_status d0_model_check_gradients(d0_model *model, d0_batch batch, d0_mode mode,
                                   const d0_check_options *options)
{
    REQUIRE(model);
    checker self = {.model = model, .mode = mode == D0_INFERENCE ? D0_EVALUATION : mode};
    d0_array *gradients = NULL;
    int64_t rows = 0;
    TRY(read_options(&self.options, options));
    TRY(d0n_check_batch(&rows, model, batch, false));
    TRY(d0n_model_check(model));
    TRY(d0_array_place(&gradients, model->gradients, D0_SHARED));
    const d0_status status = check_on_copies(self, batch);
    d0n_pass_forget(model);
    const d0_status restoring = d0_array_copy(model->gradients, gradients);
    d0_array_free(&gradients);
    return status ? status : restoring;
}
