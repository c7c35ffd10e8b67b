#include "runtime/job_sum.h"

#include "array/ragged.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct term {
    int64_t job;
    d0_type type;
    d0_shape shape;
    size_t count;
    uint64_t values[]; /* floats as they are, and integers widened */
} term;

/* Stands for a job without a result. */
static const term nothing;

static void free_term(term *self)
{
    if (self != &nothing)
        free(self);
}

d0_status d0i_job_sum_init(job_sum *self, int64_t count)
{
    *self = (job_sum){.waiting = calloc((size_t)count + 1, sizeof(term *))};
    pthread_mutex_init(&self->lock, NULL);
    self->count = self->waiting ? count : 0;
    return self->waiting ? D0_OK : FAIL_HOST_MEMORY();
}

void d0i_job_sum_destroy(job_sum *self)
{
    for (int64_t job = self->added; job < self->count; job++)
        free_term(self->waiting[job]);
    free(self->waiting);
    free(self->total);
    d0i_failure_release(self->mismatch);
    pthread_mutex_destroy(&self->lock);
}

static uint64_t integer_at(const void *values, size_t index, d0_type type)
{
    switch (type) {
    case D0_I8:
        return (uint64_t)(int64_t)((const int8_t *)values)[index];
    case D0_I16:
        return (uint64_t)(int64_t)((const int16_t *)values)[index];
    case D0_I32:
        return (uint64_t)(int64_t)((const int32_t *)values)[index];
    case D0_U16:
        return ((const uint16_t *)values)[index];
    case D0_U32:
        return ((const uint32_t *)values)[index];
    default:
        return ((const uint8_t *)values)[index];
    }
}

static d0_status read_values(term *self, d0_array *result)
{
    const size_t bytes = d0_array_bytes(result);
    if (d0i_type(self->type)->is_float || d0_type_size(self->type) == sizeof(uint64_t))
        return d0_array_read(result, self->values, bytes);
    void *narrow = malloc(bytes + 1);
    const d0_status status = narrow ? d0_array_read(result, narrow, bytes) : FAIL_HOST_MEMORY();
    for (size_t i = 0; i < self->count && status == D0_OK; i++)
        self->values[i] = integer_at(narrow, i, self->type);
    free(narrow);
    return status;
}

static d0_status read_term(term **read, int64_t job, d0_array *result)
{
    TRY(d0i_check_dense(result, "a job's result"));
    const d0_type type = d0_array_type(result);
    const size_t count = d0_array_bytes(result) / d0_type_size(type);
    const size_t width = type == D0_F32 ? sizeof(float) : sizeof(uint64_t);
    term *self = count < SIZE_MAX / 16 ? malloc(sizeof *self + count * width) : NULL;
    if (!self)
        return FAIL_HOST_MEMORY();
    *self = (term){job, type, d0_array_shape(result), count};
    const d0_status status = read_values(self, result);
    if (status == D0_OK)
        *read = self;
    else
        free(self);
    return status;
}

static void add_values(void *total, const void *next, size_t count, d0_type type)
{
    if (type == D0_F32)
        for (size_t i = 0; i < count; i++)
            ((float *)total)[i] += ((const float *)next)[i];
    else if (type == D0_F64)
        for (size_t i = 0; i < count; i++)
            ((double *)total)[i] += ((const double *)next)[i];
    else
        for (size_t i = 0; i < count; i++)
            ((uint64_t *)total)[i] += ((const uint64_t *)next)[i];
}

static void take_term(job_sum *self, term *next)
{
    term *total = self->total;
    if (next == &nothing)
        return;
    if (!total) {
        self->total = next;
        return;
    }
    if (next->type == total->type && d0i_shapes_equal(next->shape, total->shape))
        add_values(total->values, next->values, total->count, total->type);
    else if (!self->mismatch)
        self->mismatch = d0i_failure_capture(
            FAIL(next->type == total->type ? D0_ERR_SHAPE : D0_ERR_ARGUMENT,
                 "the result of job %" PRId64 " is %s %s, but that of job %" PRId64 " is %s %s",
                 total->job, d0_type_name(total->type), d0i_shape_text(total->shape).chars,
                 next->job, d0_type_name(next->type), d0i_shape_text(next->shape).chars));
    free(next);
}

d0_status d0i_job_sum_add(job_sum *self, int64_t job, d0_array *result)
{
    term *read = (term *)&nothing;
    if (result)
        TRY(read_term(&read, job, result));
    pthread_mutex_lock(&self->lock);
    self->waiting[job] = read;
    while (self->added < self->count && self->waiting[self->added])
        take_term(self, self->waiting[self->added++]);
    pthread_mutex_unlock(&self->lock);
    return D0_OK;
}

d0_status d0i_job_sum_finish(d0_array **sum, job_sum *self, d0_runtime *runtime)
{
    const term *total = self->total;
    TRY(d0i_failure_raise(self->mismatch));
    if (!total)
        return FAIL(D0_ERR_ARGUMENT, "no job gave a result, so there is no sum");
    const type_facts *facts = d0i_type(total->type);
    const d0_type wide = facts->is_signed || total->type == D0_BOOL ? D0_I64 : D0_U64;
    return d0_array_from_host(sum, runtime, facts->is_float ? total->type : wide, total->shape,
                              D0_SHARED, total->values);
}
