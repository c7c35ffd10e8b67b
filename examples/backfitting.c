#include "backfitting.h"

#include "try.h"

#include <dim0/dim0.h>
#include <math.h>
#include <stdlib.h>

static const float noise = 0.1F;

static d0_status out_of_memory(void)
{
    (void)d0_error_set(D0_ERR_MEMORY, "out of memory");
    return D0_ERR_MEMORY;
}

/* The wide model's first target, which is random, serves as the noise. */
static d0_status make_response(float **response, const member *wide, const member *slim)
{
    const int64_t u_width = wide->kind->widths[0], v_width = slim->kind->widths[0];
    float *u = malloc(d0_array_bytes(wide->x)), *v = malloc(d0_array_bytes(slim->x));
    float *y = *response = malloc(d0_array_bytes(wide->target));
    d0_status status = u && v && y ? D0_OK : out_of_memory();
    if (!status)
        status = d0_array_read(wide->x, u, d0_array_bytes(wide->x));
    if (!status)
        status = d0_array_read(slim->x, v, d0_array_bytes(slim->x));
    if (!status)
        status = d0_array_read(wide->target, y, d0_array_bytes(wide->target));
    for (int64_t i = 0; !status && i < wide->rows; i++)
        y[i] = u[i * u_width] * u[i * u_width + 1] + sinf(2 * v[i * v_width]) + noise * y[i];
    free(u);
    free(v);
    return status;
}

d0_status backfitting_create(backfitting *self, d0_runtime *runtime, int64_t pairs, uint64_t seed)
{
    const int64_t count = 2 * pairs;
    const size_t most_rows = (size_t)pair_member(count - 1, FIRST_PAIR_ROWS).rows;
    *self = (backfitting){
        .pairs = pairs,
        .members = calloc((size_t)count, sizeof(member)),
        .responses = calloc((size_t)pairs, sizeof(float *)),
        .fitted = {calloc(most_rows, sizeof(float)), calloc(most_rows, sizeof(float))}};
    if (!self->members || !self->responses || !self->fitted[0] || !self->fitted[1])
        return out_of_memory();
    for (int64_t i = 0; i < count; i++)
        self->members[i] = pair_member(i, FIRST_PAIR_ROWS);
    TRY(members_draw(self->members, count, runtime, seed));
    for (int64_t j = 0; j < pairs; j++)
        TRY(make_response(&self->responses[j], &self->members[2 * j], &self->members[2 * j + 1]));
    return members_gather(&self->ensemble, self->members, count, runtime, seed);
}

void backfitting_destroy(backfitting *self)
{
    d0_ensemble_free(&self->ensemble);
    for (int64_t j = 0; self->responses && j < self->pairs; j++)
        free(self->responses[j]);
    free(self->responses);
    free(self->members);
    free(self->fitted[0]);
    free(self->fitted[1]);
}

/* Both models learn at once, so each is to add half of what the pair leaves. If each took on all
 * of it, the pair would overshoot by as much as it fell short. */
static d0_status retarget_pair(double *residual, backfitting *self, int64_t pair)
{
    const int64_t rows = self->members[2 * pair].rows;
    const size_t bytes = (size_t)rows * sizeof(float);
    for (int side = 0; side < 2; side++)
        TRY(d0_ensemble_read_output(self->ensemble, 2 * pair + side, self->fitted[side], bytes));
    for (int64_t i = 0; i < rows; i++) {
        const float left = self->responses[pair][i] - self->fitted[0][i] - self->fitted[1][i];
        self->fitted[0][i] += left / 2;
        self->fitted[1][i] += left / 2;
        *residual += (double)left * left / (double)rows;
    }
    for (int side = 0; side < 2; side++) {
        d0_array *target = self->members[2 * pair + side].target;
        TRY(d0_array_write(target, self->fitted[side], bytes));
        TRY(d0_ensemble_set_data(self->ensemble, 2 * pair + side, D0_BATCH({"target", target})));
    }
    return D0_OK;
}

d0_status backfitting_retarget(double *residual, backfitting *self)
{
    *residual = 0;
    TRY(d0_ensemble_forward(self->ensemble, D0_EVALUATION));
    for (int64_t pair = 0; pair < self->pairs; pair++)
        TRY(retarget_pair(residual, self, pair));
    return D0_OK;
}
