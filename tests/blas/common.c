#include "blas.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

numbers random_numbers(d0_type type, d0_shape shape, uint64_t *seed)
{
    const int64_t count = shape_elements(shape);
    const numbers made = {type, shape, count, allocate(count, sizeof(long double)),
                          allocate(count, sizeof(long double))};
    for (int64_t i = 0; i < count; i++) {
        const double value = ldexp((double)(next_random(seed) >> 11), -52) - 1;
        made.values[i] = type == D0_F32 ? (double)(float)value : value;
    }
    return made;
}

void fill_numbers(numbers *self, long double value)
{
    for (int64_t i = 0; i < self->count; i++)
        self->values[i] = value;
}

void free_numbers(numbers *self)
{
    free(self->values);
    free(self->slack);
}

d0_array *array_of(d0_runtime *runtime, const numbers *source, d0_placement placement)
{
    void *data = allocate(source->count, d0_type_size(source->type));
    for (int64_t i = 0; i < source->count; i++)
        if (source->type == D0_F32)
            ((float *)data)[i] = (float)source->values[i];
        else
            ((double *)data)[i] = (double)source->values[i];
    d0_array *array = NULL;
    ASSERT_OK(d0_array_from_host(&array, runtime, source->type, source->shape, placement, data));
    free(data);
    return array;
}

void assert_near(d0_array *array, const numbers *expected, const char *label)
{
    ck_assert_int_eq(d0_array_type(array), expected->type);
    ck_assert_int_eq(shape_elements(d0_array_shape(array)), expected->count);
    void *data = read_array(array);
    for (int64_t i = 0; i < expected->count; i++) {
        const long double wanted = expected->values[i];
        const long double got =
            expected->type == D0_F32 ? (double)((float *)data)[i] : ((double *)data)[i];
        if (isnan(wanted) ? !isnan(got)
                          : got != wanted && !(fabsl(got - wanted) <= expected->slack[i]))
            ck_abort_msg("%s: %s element %" PRId64 " of %" PRId64 " is %.17Lg, not %.17Lg", label,
                         d0_type_name(expected->type), i, expected->count, got, wanted);
    }
    free(data);
}

static int64_t index_in(d0_piece_matrix matrix, int64_t batch, int64_t row, int64_t column,
                        bool transposed)
{
    return matrix.offset + batch * matrix.batch_stride +
           (transposed ? column * matrix.row_stride + row : row * matrix.row_stride + column);
}

typedef struct total {
    long double sum, size;
    int64_t terms;
} total;

static void add_term(total *self, long double term)
{
    *self = (total){self->sum + term, self->size + fabsl(term), self->terms + 1};
}

static total dot_on_host(const numbers *a, const numbers *b, const d0_product *p, int64_t result,
                         int64_t i, int64_t j)
{
    const int64_t batch = p->k_grain ? 0 : result, first = result * p->k_grain;
    const int64_t end = p->k_grain && first + p->k_grain < p->k ? first + p->k_grain : p->k;
    total all = {0};
    for (int64_t l = first; l < end && p->alpha != 0; l++)
        add_term(&all, p->alpha *
                           a->values[index_in(p->a, batch, i, l, p->flags & D0_TRANSPOSE_A)] *
                           b->values[index_in(p->b, batch, l, j, p->flags & D0_TRANSPOSE_B)]);
    return all;
}

void multiply_on_host(numbers *c, const numbers *a, const numbers *b, const numbers *bias,
                      d0_product p)
{
    const long double epsilon = c->type == D0_F32 ? (double)FLT_EPSILON : DBL_EPSILON;
    const int64_t results = p.k_grain ? (p.k + p.k_grain - 1) / p.k_grain : p.batches;
    for (int64_t result = 0; result < results; result++)
        for (int64_t place = 0; place < p.m * p.n; place++) {
            const int64_t i = place / p.n, j = place % p.n;
            const int64_t at = index_in(p.c, result, i, j, false);
            total all = dot_on_host(a, b, &p, result, i, j);
            if (p.beta != 0)
                add_term(&all, p.beta * c->values[at]);
            if (bias)
                add_term(&all, bias->values[index_in(p.bias, p.k_grain ? 0 : result, 0, j, false)]);
            c->values[at] = all.sum;
            /* Rounding errors of random signs add up to about the root of their number. */
            c->slack[at] = epsilon * all.size * (2 + sqrtl((long double)all.terms));
        }
}

d0_blas_options blas_options(uint32_t transposes, int64_t grain)
{
    d0_blas_options options = D0_INIT(d0_blas_options);
    options.transpose_a = transposes & D0_TRANSPOSE_A;
    options.transpose_b = transposes & D0_TRANSPOSE_B;
    options.grain = grain;
    return options;
}
