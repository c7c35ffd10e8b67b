/* SGD, Adam and AdamW. */
#include "optimizer.h"

#include "pass.h"

#include <float.h>
#include <math.h>

extern const char d0n_cl_nn_optimizers[];

/* ---- Settings ---- */

const char *d0n_method_name(int64_t method)
{
    switch (method) {
    case D0_SGD:
        return "SGD";
    case D0_ADAM:
        return "Adam";
    case D0_ADAMW:
        return "AdamW";
    default:
        return NULL;
    }
}

static d0_status check_method(d0_method method)
{
    if (!d0n_method_name(method))
        return FAIL(D0_ERR_ARGUMENT,
                    "an optimiser's method is D0_SGD, D0_ADAM or D0_ADAMW, not %d; "
                    "d0_optimizer_defaults sets it",
                    (int)method);
    return D0_OK;
}

d0_status d0_optimizer_defaults(d0_optimizer_options *options, d0_method method)
{
    REQUIRE(options);
    TRY(check_method(method));
    d0_optimizer_options defaults = {.method = method, .learning_rate = 1e-3};
    if (method != D0_SGD) {
        defaults.beta1 = 0.9;
        defaults.beta2 = 0.999;
        defaults.epsilon = 1e-8;
    }
    if (method == D0_ADAMW)
        defaults.weight_decay = 1e-2;
    return write_sized(options, &defaults, sizeof defaults, "d0_optimizer_options");
}

bool d0n_is_usable_setting(double value)
{
    return value >= 0 && value <= FLT_MAX;
}

d0_status d0n_check_setting(const char *name, double value)
{
    if (!d0n_is_usable_setting(value))
        return FAIL(D0_ERR_ARGUMENT,
                    "an optimiser's %s must be at least 0 and finite in float32, not %g", name,
                    value);
    return D0_OK;
}

static d0_status check_beta(const char *name, double value)
{
    if (!(value >= 0 && value < 1))
        return FAIL(D0_ERR_ARGUMENT, "an optimiser's %s must be at least 0 and below 1, not %g",
                    name, value);
    return D0_OK;
}

static d0_status check_unused(d0_method method, const char *name, double value)
{
    if (value != 0)
        return FAIL(D0_ERR_ARGUMENT, "%s has no %s, so leave that 0", d0n_method_name(method),
                    name);
    return D0_OK;
}

static d0_status check_sgd(const d0_optimizer_options *settings)
{
    TRY(d0n_check_setting("momentum", settings->momentum));
    if (settings->flags & D0_NESTEROV && settings->momentum == 0)
        return FAIL(D0_ERR_ARGUMENT, "D0_NESTEROV needs a momentum above 0");
    TRY(check_unused(D0_SGD, "beta1", settings->beta1));
    TRY(check_unused(D0_SGD, "beta2", settings->beta2));
    return check_unused(D0_SGD, "epsilon", settings->epsilon);
}

static d0_status check_adam(const d0_optimizer_options *settings)
{
    TRY(check_beta("beta1", settings->beta1));
    TRY(check_beta("beta2", settings->beta2));
    TRY(d0n_check_setting("epsilon", settings->epsilon));
    TRY(check_unused(settings->method, "flag D0_NESTEROV", settings->flags));
    return check_unused(settings->method, "momentum", settings->momentum);
}

d0_status d0n_optimizer_settings(d0_optimizer_options *settings, const d0_optimizer_options *given)
{
    TRY(read_sized(settings, sizeof *settings, given, "d0_optimizer_options"));
    TRY(check_method(settings->method));
    if (settings->flags & ~(uint32_t)D0_NESTEROV)
        return FAIL(D0_ERR_ARGUMENT, "an optimiser's flags are 0 or D0_NESTEROV, not %#" PRIx32,
                    settings->flags);
    TRY(d0n_check_setting("learning_rate", settings->learning_rate));
    TRY(d0n_check_setting("weight_decay", settings->weight_decay));
    return settings->method == D0_SGD ? check_sgd(settings) : check_adam(settings);
}

d0_status d0_optimizer_set_learning_rate(d0_optimizer *optimizer, double learning_rate)
{
    REQUIRE(optimizer);
    TRY(d0n_check_setting("learning_rate", learning_rate));
    optimizer->learning_rate = learning_rate;
    optimizer->rate_was_set = true;
    return D0_OK;
}

double d0_optimizer_learning_rate(const d0_optimizer *optimizer)
{
    return optimizer ? optimizer->learning_rate : NAN;
}

/* ---- Counting steps ---- */

/* In float32, 1 - pow(beta, t) would lose most of its digits for a beta near 1. */
static const char counting_code[] = "if (is_sound[0]) steps += taken;\n"
                                    "const float next = (float)steps + 1;\n"
                                    "correction = -expm1(next * log_beta1);\n"
                                    "root_correction = sqrt(-expm1(next * log_beta2));";

static float logarithm(double beta)
{
    return (float)log(fmax(beta, DBL_MIN));
}

static d0_status count_steps(d0_optimizer *self, int32_t taken)
{
    return d0n_launch(
        self->model, D0_SINGLE, counting_code, NULL,
        D0_ARGS(d0_inout("steps", self->steps), d0_out("correction", self->correction),
                d0_out("root_correction", self->root_correction),
                d0_table("is_sound", self->model->book.is_sound), d0_i32("taken", taken),
                d0_f32("log_beta1", logarithm(self->settings.beta1)),
                d0_f32("log_beta2", logarithm(self->settings.beta2))));
}

d0_status d0_optimizer_set_steps(d0_optimizer *optimizer, int64_t steps)
{
    REQUIRE(optimizer);
    if (steps < 0)
        return FAIL(D0_ERR_ARGUMENT, "an optimiser's steps must be at least 0, not %" PRId64,
                    steps);
    TRY(d0_array_write(optimizer->steps, &steps, sizeof steps));
    return count_steps(optimizer, 0);
}

d0_status d0_optimizer_steps(int64_t *steps, d0_optimizer *optimizer)
{
    REQUIRE(steps);
    REQUIRE(optimizer);
    TRY(d0n_model_check(optimizer->model));
    return d0_array_read(optimizer->steps, steps, sizeof *steps);
}

/* ---- Creating and freeing ---- */

int d0n_name_moments(moment *moments, const d0_optimizer_options *settings)
{
    if (settings->method != D0_SGD) {
        moments[0] = (moment){.name = "exp_avg"};
        moments[1] = (moment){.name = "exp_avg_sq", .is_square = true};
        return 2;
    }
    moments[0] = (moment){.name = "momentum_buffer"};
    return settings->momentum != 0;
}

static d0_status make_state(d0_optimizer *self)
{
    d0_runtime *runtime = self->model->runtime;
    self->moment_count = d0n_name_moments(self->moments, &self->settings);
    for (int i = 0; i < self->moment_count; i++)
        TRY(d0n_make_beside_parameters(&self->moments[i].values, self->model,
                                       d0_array_shape(self->model->parameters)));
    TRY(d0_array_create(&self->steps, runtime, D0_I64, D0_SCALAR, D0_SHARED));
    TRY(d0_array_create(&self->correction, runtime, D0_F32, D0_SCALAR, D0_SHARED));
    TRY(d0_array_create(&self->root_correction, runtime, D0_F32, D0_SCALAR, D0_SHARED));
    return count_steps(self, 0);
}

d0_status d0_optimizer_create(d0_optimizer **optimizer, d0_model *model,
                              const d0_optimizer_options *options)
{
    REQUIRE(optimizer);
    *optimizer = NULL;
    REQUIRE(model);
    REQUIRE(options);
    d0_optimizer_options settings;
    TRY(d0n_optimizer_settings(&settings, options));
    if (model->parameter_count == 0)
        return FAIL(D0_ERR_ARGUMENT, "the model has no parameters to optimise");

    d0_optimizer *self = malloc(sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    *self = (d0_optimizer){.model = d0n_model_retain(model),
                           .settings = settings,
                           .learning_rate = settings.learning_rate};
    const d0_status status = make_state(self);
    if (status)
        d0_optimizer_free(&self);
    *optimizer = self;
    return status;
}

void d0_optimizer_free(d0_optimizer **optimizer)
{
    if (!optimizer || !*optimizer)
        return;
    d0_optimizer *self = *optimizer;
    *optimizer = NULL;
    for (int i = 0; i < self->moment_count; i++)
        d0_array_free(&self->moments[i].values);
    d0_array_free(&self->steps);
    d0_array_free(&self->correction);
    d0_array_free(&self->root_correction);
    d0n_model_release(self->model);
    free(self);
}

/* ---- Steps ---- */

#define COMMON_ARGS(self, weight_decay)                                                            \
    d0_when((self)->model->book.is_sound), d0_inout("p", (self)->model->parameters),               \
        d0_in("g", (self)->model->gradients), d0_f32("rate", (float)(self)->learning_rate),        \
        d0_f32("decay", (float)(weight_decay))

static d0_status update_by_sgd(d0_optimizer *self)
{
    const d0_optimizer_options *settings = &self->settings;
    if (self->moment_count == 0)
        return d0n_launch(self->model, D0_ELEMENT, "p -= rate * (g + decay * p);", NULL,
                          D0_ARGS(COMMON_ARGS(self, settings->weight_decay)));
    return d0n_launch(self->model, D0_ELEMENT,
                      "p -= rate * with_momentum(&buffer, g + decay * p, momentum, is_nesterov);",
                      d0n_cl_nn_optimizers,
                      D0_ARGS(COMMON_ARGS(self, settings->weight_decay),
                              d0_inout("buffer", self->moments[0].values),
                              d0_f32("momentum", (float)settings->momentum),
                              d0_i32("is_nesterov", (settings->flags & D0_NESTEROV) != 0)));
}

/* Adam's decay joins the gradient; AdamW's shrinks the parameter. */
static const char adam_code[] =
    "const float gradient = g + decay * p;\n"
    "average = flushed(interpolated(average, gradient, weight1));\n"
    "square = flushed(beta2 * square + weight2 * gradient * gradient);\n"
    "p = kept * p - adam_change(average, square, rate / correction, root_correction, epsilon);";

static d0_status update_by_adam(d0_optimizer *self)
{
    const d0_optimizer_options *settings = &self->settings;
    const bool shrinks = settings->method == D0_ADAMW;
    const double kept = shrinks ? 1 - self->learning_rate * settings->weight_decay : 1;
    return d0n_launch(self->model, D0_ELEMENT, adam_code, d0n_cl_nn_optimizers,
                      D0_ARGS(COMMON_ARGS(self, shrinks ? 0 : settings->weight_decay),
                              d0_inout("average", self->moments[0].values),
                              d0_inout("square", self->moments[1].values),
                              d0_shared("correction", self->correction),
                              d0_shared("root_correction", self->root_correction),
                              d0_f32("kept", (float)fmax(kept, -FLT_MAX)),
                              d0_f32("weight1", (float)(1 - settings->beta1)),
                              d0_f32("weight2", (float)(1 - settings->beta2)),
                              d0_f32("beta2", (float)settings->beta2),
                              d0_f32("epsilon", (float)settings->epsilon)));
}

d0_status d0_optimizer_step(d0_optimizer *optimizer)
{
    REQUIRE(optimizer);
    if (optimizer->model->pass) /* an ensemble's shared part has none */
        optimizer->model->pass->can_go_back = false;
    TRY(optimizer->settings.method == D0_SGD ? update_by_sgd(optimizer)
                                             : update_by_adam(optimizer));
    return count_steps(optimizer, 1);
}

d0_status d0_optimizer_train_step(d0_optimizer *optimizer, d0_batch batch)
{
    REQUIRE(optimizer);
    int64_t rows = 0;
    /* Without its labels, the forward pass would go ahead and change the statistics. */
    TRY(d0n_check_batch(&rows, optimizer->model, batch, true));
    TRY(d0_model_forward(optimizer->model, batch, D0_TRAINING));
    TRY(d0_model_backward(optimizer->model, NULL));
    return d0_optimizer_step(optimizer);
}
