#include "annealer.h"

#include <dim0/extend.h>
#include <math.h>
#include <stdlib.h>

enum { STREAM_A, STREAM_PLANTED, STREAM_STEPS };

static const char misfit_code[] = "misfit = fabs(a * trial - b);";

/* The Metropolis rule: true with probability exp(-rise / temperature), taken as (1 - x/256)^256
 * because exp gives different bits on different vendors' devices. False for a NaN. */
static const char decide_helpers[] =
    "bool accepts(double rise, double temperature, double draw) {\n"
    "    if (rise < 0)\n"
    "        return true;\n"
    "    double chance = 1 - rise / temperature / 256;\n"
    "    if (!(chance > 0))\n"
    "        return false;\n"
    "    for (int i = 0; i < 8; i++)\n"
    "        chance *= chance;\n"
    "    return draw < chance;\n"
    "}\n";

/* Settles the trial of step d0_step (step 0 tried w = 0) and proposes the next.
 *
 * Entries take turns, and each sweep over them cools by a tenth. An entry's reach grows when its
 * move is accepted and shrinks when not, so it finds the scale of the data and then follows the
 * temperature down. A move that leaves E as it was is too small to judge, or its entry does not
 * matter: it is undone, and the reach grows. */
static const char decide_code[] =
    "long width = d0_size(w), moved = (d0_step + width - 1) % width, next = d0_step % width;\n"
    "if (d0_step == 0) {\n"
    "    energy = trial_energy;\n"
    "    temperature = 0.01 * energy / width;\n"
    "    for (long k = 0; k < width; k++)\n"
    "        reach[k] = 1;\n"
    "} else {\n"
    "    double rise = trial_energy - energy;\n"
    "    bool accepted = rise != 0 && accepts(rise, temperature, d0_uniform64());\n"
    "    if (accepted) {\n"
    "        w[moved] = trial[moved];\n"
    "        energy = trial_energy;\n"
    "    }\n"
    "    trial[moved] = w[moved];\n"
    "    reach[moved] = fmin(reach[moved] * (accepted || rise == 0 ? 2.5 : 0.65), 1e300);\n"
    "    if (next == 0)\n"
    "        temperature *= 0.9;\n"
    "}\n"
    "trial[next] = w[next] + reach[next] * (2 * d0_uniform64() - 1);\n";

struct annealer {
    d0_array *a, *b; /* the caller's */
    uint64_t seed;
    int64_t next_step;
    d0_kernel *misfit, *decide;
    d0_array *w, *trial, *reach;
    d0_array *energy, *trial_energy, *temperature;
};

static d0_status width_of(int64_t *width, d0_shape shape)
{
    if (shape.rank < 1 || shape.dims[shape.rank - 1] < 1)
        return d0_error_set(D0_ERR_SHAPE, "a and b need a last axis of extent 1 or more, for w");
    *width = shape.dims[shape.rank - 1];
    return D0_OK;
}

d0_status annealer_plant(d0_array **a, d0_array **b, d0_array **planted, d0_runtime *runtime,
                         d0_shape shape, uint64_t seed)
{
    *a = *b = *planted = NULL;
    d0_kernel *product = NULL;
    int64_t width = 0;
    d0_status status = width_of(&width, shape);
    if (!status)
        status = d0_array_create(a, runtime, D0_F64, shape, D0_SPLIT);
    if (!status)
        status = d0_array_random(*a, D0_UNIFORM, seed, STREAM_A);
    if (!status)
        status = d0_array_create(planted, runtime, D0_F64, D0_SHAPE(width), D0_SHARED);
    if (!status)
        status = d0_array_random(*planted, D0_UNIFORM, seed, STREAM_PLANTED);
    if (!status)
        status = d0_kernel_expr(&product, runtime, "a * w");
    if (!status)
        status = d0_map(b, product,
                        D0_ARGS(d0_in("a", *a), d0_shared("w", *planted), d0_result_type(D0_F64)));
    d0_kernel_free(&product);
    if (status) {
        d0_array_free(a);
        d0_array_free(planted);
    }
    return status;
}

static d0_status step(annealer *self)
{
    d0_status status =
        d0_launch(self->misfit,
                  D0_ARGS(d0_in("a", self->a), d0_in("b", self->b), d0_shared("trial", self->trial),
                          d0_reduced("misfit", D0_F64, D0_SUM, D0_AXIS_ALL, self->trial_energy)));
    if (!status)
        status = d0_launch(self->decide,
                           D0_ARGS(d0_in("trial_energy", self->trial_energy),
                                   d0_inout("w", self->w), d0_inout("trial", self->trial),
                                   d0_inout("reach", self->reach), d0_inout("energy", self->energy),
                                   d0_inout("temperature", self->temperature),
                                   d0_seed(self->seed, STREAM_STEPS, self->next_step)));
    if (!status)
        self->next_step++;
    return status;
}

static d0_status check_same_shape(d0_shape a, d0_shape b)
{
    if (a.rank != b.rank)
        return d0_error_set(D0_ERR_SHAPE, "a and b differ in shape: their ranks are %d and %d",
                            a.rank, b.rank);
    for (int axis = 0; axis < a.rank; axis++)
        if (a.dims[axis] != b.dims[axis])
            return d0_error_set(D0_ERR_SHAPE, "a and b differ in shape: %lld and %lld on axis %d",
                                (long long)a.dims[axis], (long long)b.dims[axis], axis);
    return D0_OK;
}

static d0_status create_state(annealer *self, int64_t width)
{
    d0_runtime *runtime = d0_array_runtime(self->a);
    d0_array **vectors[] = {&self->w, &self->trial, &self->reach};
    d0_array **scalars[] = {&self->energy, &self->trial_energy, &self->temperature};
    d0_status status = d0_kernel_create(&self->misfit, runtime, D0_ELEMENT, misfit_code, NULL);
    if (!status)
        status = d0_kernel_create(&self->decide, runtime, D0_SINGLE, decide_code, decide_helpers);
    for (size_t i = 0; i < sizeof vectors / sizeof *vectors && !status; i++)
        status = d0_array_create(vectors[i], runtime, D0_F64, D0_SHAPE(width), D0_SHARED);
    for (size_t i = 0; i < sizeof scalars / sizeof *scalars && !status; i++)
        status = d0_array_create(scalars[i], runtime, D0_F64, D0_SCALAR, D0_SHARED);
    return status;
}

static d0_status start(annealer *self)
{
    int64_t width = 0;
    double energy = 0;
    d0_status status = check_same_shape(d0_array_shape(self->a), d0_array_shape(self->b));
    if (!status)
        status = width_of(&width, d0_array_shape(self->a));
    if (!status)
        status = create_state(self, width);
    if (!status)
        status = step(self);
    if (!status)
        status = annealer_energy(self, &energy);
    if (!status && !isfinite(energy))
        return d0_error_set(D0_ERR_ARGUMENT, "the energy at w = 0 is not finite: a or b holds a "
                                             "NaN, an infinity or values too large to sum");
    return status;
}

d0_status annealer_create(annealer **result, d0_array *a, d0_array *b, uint64_t seed)
{
    *result = malloc(sizeof **result);
    if (!*result)
        return d0_error_set(D0_ERR_MEMORY, "out of memory");
    **result = (annealer){.a = a, .b = b, .seed = seed};
    d0_status status = start(*result);
    if (status)
        annealer_free(result);
    return status;
}

d0_status annealer_run(annealer *self, int64_t steps)
{
    d0_status status = D0_OK;
    for (int64_t i = 0; i < steps && !status; i++)
        status = step(self);
    return status;
}

int64_t annealer_width(const annealer *self)
{
    return d0_array_shape(self->w).dims[0];
}

d0_status annealer_energy(annealer *self, double *energy)
{
    return d0_array_read(self->energy, energy, sizeof *energy);
}

d0_status annealer_weights(annealer *self, double *w)
{
    return d0_array_read(self->w, w, (size_t)annealer_width(self) * sizeof *w);
}

void annealer_free(annealer **self)
{
    annealer *state = *self;
    if (!state)
        return;
    d0_kernel_free(&state->misfit);
    d0_kernel_free(&state->decide);
    d0_array_free(&state->w);
    d0_array_free(&state->trial);
    d0_array_free(&state->reach);
    d0_array_free(&state->energy);
    d0_array_free(&state->trial_energy);
    d0_array_free(&state->temperature);
    free(state);
    *self = NULL;
}
