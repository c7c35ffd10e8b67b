#include "annealer.h"

#include <dim0/dim0.h>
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

enum { W, TRIAL, REACH, ENERGY, TEMPERATURE };
static const char *const state_names[] = {"w", "trial", "reach", "energy", "temperature"};

struct annealer {
    d0_array *state[ANNEALER_STATE_COUNT];
    d0_array *trial_energy;
    d0_loop *loop;
    d0_loop *appraisal; /* one launch, which finds the energy of w itself */
};

/* What the loops keep alive by themselves. */
typedef struct parts {
    d0_array *a, *b;
    d0_kernel *misfit, *decide;
    uint64_t seed;
} parts;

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

static d0_status evaluate(const annealer *self, const parts *with, d0_array *trial)
{
    return d0_launch(
        with->misfit,
        D0_ARGS(d0_in("a", with->a), d0_in("b", with->b), d0_shared("trial", trial),
                d0_reduced("misfit", D0_F64, D0_SUM, D0_AXIS_ALL, self->trial_energy)));
}

static d0_status step(const annealer *self, const parts *with, int64_t number)
{
    d0_array *const *state = self->state;
    d0_status status = evaluate(self, with, state[TRIAL]);
    if (status)
        return status;
    return d0_launch(with->decide,
                     D0_ARGS(d0_in("trial_energy", self->trial_energy), d0_inout("w", state[W]),
                             d0_inout("trial", state[TRIAL]), d0_inout("reach", state[REACH]),
                             d0_inout("energy", state[ENERGY]),
                             d0_inout("temperature", state[TEMPERATURE]),
                             d0_seed(with->seed, STREAM_STEPS, number)));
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

static d0_status create_parts(annealer *self, parts *with, const char *misfit)
{
    d0_runtime *runtime = d0_array_runtime(with->a);
    int64_t width = 0;
    d0_status status = check_same_shape(d0_array_shape(with->a), d0_array_shape(with->b));
    if (!status)
        status = width_of(&width, d0_array_shape(with->a));
    if (!status)
        status = d0_kernel_create(&with->misfit, runtime, D0_ELEMENT, misfit, NULL);
    if (!status)
        status = d0_kernel_create(&with->decide, runtime, D0_SINGLE, decide_code, decide_helpers);
    if (!status)
        status = d0_array_create(&self->trial_energy, runtime, D0_F64, D0_SCALAR, D0_SHARED);
    for (int i = 0; i < ANNEALER_STATE_COUNT && !status; i++)
        status = d0_array_create(&self->state[i], runtime, D0_F64,
                                 i < ENERGY ? D0_SHAPE(width) : D0_SCALAR, D0_SHARED);
    return status;
}

/* Step 0 runs now. The loop has the same launches, and adds its own count to their step 1. */
static d0_status start(annealer *self, const parts *with)
{
    double energy = 0;
    d0_status status = step(self, with, 0);
    if (!status)
        status = annealer_energy(self, &energy);
    if (!status && !isfinite(energy))
        return d0_error_set(D0_ERR_ARGUMENT, "the energy at w = 0 is not finite: a or b holds a "
                                             "NaN, an infinity or values too large to sum");
    if (!status)
        status = d0_loop_begin(&self->loop, d0_array_runtime(with->a));
    if (!status)
        status = step(self, with, 1);
    return status ? status : d0_loop_end(self->loop);
}

static d0_status record_appraisal(annealer *self, const parts *with)
{
    d0_status status = d0_loop_begin(&self->appraisal, d0_array_runtime(with->a));
    if (!status)
        status = evaluate(self, with, self->state[W]);
    return status ? status : d0_loop_end(self->appraisal);
}

d0_status annealer_create(annealer **result, d0_array *a, d0_array *b, uint64_t seed,
                          const char *misfit)
{
    parts with = {.a = a, .b = b, .seed = seed};
    *result = calloc(1, sizeof **result);
    if (!*result)
        return d0_error_set(D0_ERR_MEMORY, "out of memory");
    d0_status status = create_parts(*result, &with, misfit ? misfit : misfit_code);
    if (!status)
        status = start(*result, &with);
    if (!status)
        status = record_appraisal(*result, &with);
    d0_kernel_free(&with.misfit);
    d0_kernel_free(&with.decide);
    if (status)
        annealer_free(result);
    return status;
}

d0_loop *annealer_loop(const annealer *self)
{
    return self->loop;
}

d0_array *annealer_state(const annealer *self, int index, const char **name)
{
    *name = state_names[index];
    return self->state[index];
}

int64_t annealer_width(const annealer *self)
{
    return d0_array_shape(self->state[W]).dims[0];
}

d0_status annealer_energy(annealer *self, double *energy)
{
    return d0_array_read(self->state[ENERGY], energy, sizeof *energy);
}

d0_status annealer_appraise(annealer *self, double *energy)
{
    d0_status status = d0_loop_run(self->appraisal, 1, NULL, NULL);
    return status ? status : d0_array_read(self->trial_energy, energy, sizeof *energy);
}

d0_status annealer_weights(annealer *self, double *w)
{
    return d0_array_read(self->state[W], w, (size_t)annealer_width(self) * sizeof *w);
}

void annealer_free(annealer **self)
{
    if (!*self)
        return;
    d0_loop_free(&(*self)->loop);
    d0_loop_free(&(*self)->appraisal);
    d0_array_free(&(*self)->trial_energy);
    for (int i = 0; i < ANNEALER_STATE_COUNT; i++)
        d0_array_free(&(*self)->state[i]);
    free(*self);
    *self = NULL;
}
