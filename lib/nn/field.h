/* A field of a data set: where its rows come from, and how a batch is made of them. */
#ifndef D0N_FIELD_H
#define D0N_FIELD_H

#include "errand.h"

#include <dim0/io.h>
#include <dim0/nn.h>

/* One of `values`, `file` and `source` is set. */
typedef struct field_origin {
    d0_type type;
    d0_shape shape;
    const void *values;
    d0_file *file;
    char *key;
    d0_source_fn source;
    void *context;
    int64_t *offsets; /* NULL unless it is ragged; the rows of `shape` are then the entries */
} field_origin;

/* The arrays for batches of one size. */
typedef struct batch_arrays {
    int64_t rows;
    d0_array *fed;
    d0_array *by_channel; /* a view of `fed`, of the shape (rows, channels, the rest) */
    d0_array *staged;     /* of that shape: a streamed field's rows, as they are held */
} batch_arrays;

typedef struct field {
    char *name;
    field_origin origin;
    /* The stored type, except that the host rounds float64, which not every device has. */
    d0_type held_type;
    size_t row_bytes; /* in that type */
    int64_t channels;
    d0_array *scale, *shift; /* NULL without a scaling */

    bool is_resident;
    d0_array *resident; /* NULL until it is loaded */
    char *fetched;      /* a streamed field's next batch */
    struct {
        int64_t first, rows;
    } wanted; /* of that batch, by this rank */
    batch_arrays full, partial;
    d0_kernel *kernel;
} field;

/* On success, the field owns the origin's file, key and offsets. */
d0_status d0n_field_init(field *self, d0_runtime *runtime, const char *name,
                         const field_origin *origin, const d0_scaling *scaling);
void d0n_field_destroy(field *self);

/* Puts "field 'NAME': " before the message. */
d0_status d0n_field_failed(d0_status status, const char *name);

/* Launches y = x * scale + shift, for arrays of the shape (rows, channels, the rest). */
d0_status d0n_field_scale(field *self, d0_array *y, d0_array *x);

/* In the held type. Unless the origin is `values`, call it within an errand. */
d0_status d0n_field_read(const field *self, int64_t first_row, int64_t rows, void *data);

/* Makes `resident`, and waits until the origin has been read. */
d0_status d0n_field_load(field *self, d0_runtime *runtime, errand *reader);

/* Some rows of an epoch. */
typedef struct selection {
    int64_t first, rows;
    bool is_shuffled;
} selection;

/* Sets `wanted`, for a streamed batch of so many rows. */
d0_status d0n_field_expect(field *self, d0_runtime *runtime, int64_t rows,
                           const d0_dataset_options *options);

/* Launches the making of a batch: from `fetched`, or from `resident` by the shared array `order`,
 * whose values count only if the rows are shuffled. The field keeps *fed. */
d0_status d0n_field_take(d0_array **fed, field *self, selection taken, d0_array *order,
                         const d0_dataset_options *options);

/* ---- Ragged fields, which are neither resident nor fetched ahead ---- */

static inline bool is_ragged(const field *self)
{
    return self->origin.offsets != NULL;
}

/* Checks the arguments of d0_dataset_add_ragged, and copies the offsets. */
d0_status d0n_ragged_origin(field_origin *origin, d0_type type, d0_shape shape,
                            const int64_t *offsets, const void *values, size_t bytes);

/* Makes a ragged array of the items that `order`, on the host, selects. The field keeps *fed. */
d0_status d0n_field_take_items(d0_array **fed, field *self, d0_runtime *runtime, selection taken,
                               const int64_t *order);

#endif
