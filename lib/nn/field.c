#include "field.h"

#include <math.h>

enum { WINDOW_BYTES = 16 * MIB };

/* ---- Making one ---- */

static d0_status check_origin(const field_origin *origin)
{
    const d0_shape shape = origin->shape;
    if (!d0_type_size(origin->type))
        return FAIL(D0_ERR_ARGUMENT, "%d is no element type", (int)origin->type);
    if (shape.rank < 1 || shape.rank > D0_MAX_RANK)
        return FAIL(D0_ERR_SHAPE, "it needs 1 to %d axes, of which the first is the rows",
                    D0_MAX_RANK);
    if (shape.rank > 1 && shape.dims[1] == D0_RAGGED)
        return FAIL(D0_ERR_SHAPE, "the shape %s is ragged: use d0_dataset_add_ragged",
                    d0a_shape_text(shape).chars);
    int64_t room = INT64_MAX / 16; /* for 8 bytes an element, and 16 a row */
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] < (axis > 0))
            return FAIL(D0_ERR_SHAPE, "the shape %s has too small an extent on axis %d",
                        d0a_shape_text(shape).chars, axis);
        room /= larger(1, shape.dims[axis]);
    }
    if (room == 0)
        return FAIL(D0_ERR_SHAPE, "the shape %s is too large", d0a_shape_text(shape).chars);
    return D0_OK;
}

static d0_status share_factors(d0_array **shared, d0_runtime *runtime, const char *role,
                               const float *factors, int64_t channels)
{
    if (!factors)
        return FAIL(D0_ERR_ARGUMENT, "its scaling's '%s' is NULL", role);
    for (int64_t c = 0; c < channels; c++)
        if (!isfinite(factors[c]))
            return FAIL(D0_ERR_ARGUMENT, "the %s of channel %" PRId64 " is not finite", role, c);
    return d0_array_from_host(shared, runtime, D0_F32, D0_SHAPE(channels), D0_SHARED, factors);
}

static d0_status set_scaling(field *self, d0_runtime *runtime, d0_shape shape,
                             const d0_scaling *given)
{
    d0_scaling scaling;
    TRY(read_sized(&scaling, sizeof scaling, given, "d0_scaling"));
    if (scaling.channels != 1 && (shape.rank < 2 || scaling.channels != shape.dims[1]))
        return FAIL(D0_ERR_SHAPE, "a scaling of %" PRId64 " channels does not fit the shape %s",
                    scaling.channels, d0a_shape_text(shape).chars);
    self->channels = scaling.channels;
    TRY(share_factors(&self->scale, runtime, "scale", scaling.scale, scaling.channels));
    return share_factors(&self->shift, runtime, "shift", scaling.shift, scaling.channels);
}

d0_status d0n_field_failed(d0_status status, const char *name)
{
    char *prefix = d0a_format("field '%s'", name);
    if (prefix)
        (void)d0a_error_prefix(status, prefix);
    free(prefix);
    return status;
}

d0_status d0n_field_init(field *self, d0_runtime *runtime, const char *name,
                         const field_origin *origin, const d0_scaling *scaling)
{
    *self = (field){.name = d0a_format("%s", name), .channels = 1};
    d0_status status = self->name ? check_origin(origin) : FAIL_HOST_MEMORY();
    if (!status && scaling)
        status = set_scaling(self, runtime, origin->shape, scaling);
    if (status) {
        d0n_field_destroy(self);
        return d0n_field_failed(status, name);
    }
    self->origin = *origin;
    self->held_type = origin->type == D0_F64 ? D0_F32 : origin->type;
    self->row_bytes = (size_t)row_elements(origin->shape) * d0_type_size(self->held_type);
    return D0_OK;
}

static void free_arrays(batch_arrays *arrays)
{
    d0_array_free(&arrays->fed);
    d0_array_free(&arrays->by_channel);
    d0_array_free(&arrays->staged);
    arrays->rows = 0;
}

void d0n_field_destroy(field *self)
{
    free_arrays(&self->full);
    free_arrays(&self->partial);
    d0_kernel_free(&self->kernel);
    d0_array_free(&self->resident);
    d0_array_free(&self->scale);
    d0_array_free(&self->shift);
    d0_file_close(&self->origin.file);
    free(self->origin.key);
    free(self->origin.offsets);
    free(self->fetched);
    free(self->name);
}

/* ---- Reading ---- */

static int64_t window_rows(const field *self)
{
    return larger(1, WINDOW_BYTES / (int64_t)self->row_bytes);
}

static d0_status read_stored(const field_origin *from, int64_t first_row, int64_t rows, void *data)
{
    const size_t row_bytes = (size_t)row_elements(from->shape) * d0_type_size(from->type);
    if (from->file)
        return d0_file_read_rows(from->file, from->key, first_row, rows, data,
                                 (size_t)rows * row_bytes);
    if (from->source) {
        (void)d0_error_set(D0_ERR_CALLBACK, "its source failed, and set no message");
        return from->source(from->context, first_row, rows, data);
    }
    memcpy(data, (const char *)from->values + (size_t)first_row * row_bytes,
           (size_t)rows * row_bytes);
    return D0_OK;
}

static d0_status read_rounded(const field_origin *from, int64_t first_row, int64_t rows,
                              float *data)
{
    const int64_t count = rows * row_elements(from->shape);
    double *wide = malloc((size_t)count * sizeof *wide);
    const d0_status status = wide ? read_stored(from, first_row, rows, wide) : FAIL_HOST_MEMORY();
    for (int64_t i = 0; i < count && !status; i++)
        data[i] = (float)wide[i];
    free(wide);
    return status;
}

d0_status d0n_field_read(const field *self, int64_t first_row, int64_t rows, void *data)
{
    for (int64_t done = 0; done < rows; done += window_rows(self)) {
        const int64_t count = smaller(window_rows(self), rows - done);
        void *target = (char *)data + (size_t)done * self->row_bytes;
        const d0_status status = self->origin.type == D0_F64
                                     ? read_rounded(&self->origin, first_row + done, count, target)
                                     : read_stored(&self->origin, first_row + done, count, target);
        if (status)
            return d0n_field_failed(status, self->name);
    }
    return D0_OK;
}

/* ---- Loading ---- */

typedef struct window {
    const field *of;
    int64_t first_row, rows;
    void *data;
} window;

static d0_status read_window(void *context)
{
    const window *part = context;
    return d0n_field_read(part->of, part->first_row, part->rows, part->data);
}

static d0_status copy_windows(d0_array *target, window *part, errand *reader)
{
    const int64_t rows = row_count(part->of->origin.shape);
    for (; part->first_row < rows; part->first_row += part->rows) {
        part->rows = smaller(part->rows, rows - part->first_row);
        TRY(d0n_errand_start(reader, d0_array_runtime(target), read_window, part));
        TRY(d0n_errand_finish(reader));
        TRY(d0_array_write_rows(target, part->first_row, part->rows, part->data,
                                (size_t)part->rows * part->of->row_bytes));
    }
    return D0_OK;
}

d0_status d0n_field_load(field *self, d0_runtime *runtime, errand *reader)
{
    const field_origin *from = &self->origin;
    if (from->values && from->type == self->held_type)
        return d0_array_borrow(&self->resident, runtime, from->type, from->shape, D0_SHARED,
                               (void *)from->values, D0_READ, NULL, NULL);

    TRY(d0_array_create(&self->resident, runtime, self->held_type, from->shape, D0_SHARED));
    const int64_t rows = smaller(window_rows(self), row_count(from->shape));
    void *data = malloc((size_t)rows * self->row_bytes);
    const d0_status status =
        data ? copy_windows(self->resident, &(window){self, 0, rows, data}, reader)
             : FAIL_HOST_MEMORY();
    free(data);
    if (status)
        d0_array_free(&self->resident);
    return status;
}

/* ---- Taking a batch ---- */

#define GATHERED "x[(is_shuffled ? order[first + d0_row] : first + d0_row) * width + d0_position]"
#define SCALED(value) "(float)" value " * scale[d0_index(1)] + shift[d0_index(1)]"

static d0_status launch(field *self, d0_runtime *runtime, const char *code, d0_args args)
{
    if (!self->kernel)
        TRY(d0_kernel_create(&self->kernel, runtime, D0_ELEMENT, code, NULL));
    return d0_launch(self->kernel, args);
}

static d0_status gather(field *self, d0_array *y, selection taken, d0_array *order)
{
    const d0_arg args[] = {d0_out("y", y),
                           d0_table("x", self->resident),
                           d0_table("order", order),
                           d0_i64("first", taken.first),
                           d0_i64("width", row_elements(self->origin.shape)),
                           d0_i32("is_shuffled", taken.is_shuffled),
                           d0_table("scale", self->scale),
                           d0_table("shift", self->shift)};
    d0_runtime *runtime = d0_array_runtime(y);
    if (self->scale)
        return launch(self, runtime, "y = " SCALED(GATHERED) ";", d0_args_of(args, COUNT_OF(args)));
    return launch(self, runtime, "y = " GATHERED ";", d0_args_of(args, COUNT_OF(args) - 2));
}

d0_status d0n_field_scale(field *self, d0_array *y, d0_array *x)
{
    return launch(self, d0_array_runtime(y), "y = " SCALED("x") ";",
                  D0_ARGS(d0_out("y", y), d0_in("x", x), d0_table("scale", self->scale),
                          d0_table("shift", self->shift)));
}

/* The rows go to an array of their own, so that they travel while a step reads the batch before. */
static d0_status send(field *self, const batch_arrays *arrays)
{
    TRY(d0_array_write(arrays->staged, self->fetched, (size_t)arrays->rows * self->row_bytes));
    return self->scale ? d0n_field_scale(self, arrays->by_channel, arrays->staged)
                       : d0_array_copy(arrays->by_channel, arrays->staged);
}

static d0_status make_arrays(batch_arrays *arrays, const field *self, d0_runtime *runtime,
                             int64_t rows, int64_t grain)
{
    d0_shape shape = self->origin.shape;
    shape.dims[0] = rows;
    const d0_shape by_channel =
        D0_SHAPE(rows, self->channels, row_elements(shape) / self->channels);
    free_arrays(arrays);
    TRY(d0_array_create_in_grains(&arrays->fed, runtime, self->scale ? D0_F32 : self->held_type,
                                  shape, grain));
    TRY(d0_array_reshape(&arrays->by_channel, arrays->fed, by_channel));
    if (!self->is_resident)
        TRY(d0_array_create_in_grains(&arrays->staged, runtime, self->held_type, by_channel,
                                      grain));
    arrays->rows = rows;
    return D0_OK;
}

static d0_status find_arrays(batch_arrays **found, field *self, d0_runtime *runtime, int64_t rows,
                             const d0_dataset_options *options)
{
    *found = rows == options->batch_rows ? &self->full : &self->partial;
    return (*found)->rows == rows
               ? D0_OK
               : make_arrays(*found, self, runtime, rows, larger(1, options->grain));
}

d0_status d0n_field_expect(field *self, d0_runtime *runtime, int64_t rows,
                           const d0_dataset_options *options)
{
    batch_arrays *arrays = NULL;
    TRY(find_arrays(&arrays, self, runtime, rows, options));
    return d0_array_local_rows(&self->wanted.first, &self->wanted.rows, arrays->staged);
}

d0_status d0n_field_take(d0_array **fed, field *self, selection taken, d0_array *order,
                         const d0_dataset_options *options)
{
    batch_arrays *arrays = NULL;
    TRY(find_arrays(&arrays, self, d0_array_runtime(order), taken.rows, options));
    *fed = arrays->fed;
    return self->is_resident ? gather(self, arrays->by_channel, taken, order) : send(self, arrays);
}
