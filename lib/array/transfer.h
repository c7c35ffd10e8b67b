/* Tasks that bring bytes from one place to another. Devices share no context, so what passes
 * between two goes through the host. All under plan_lock; the tasks are committed at once. */
#ifndef D0I_ARRAY_TRANSFER_H
#define D0I_ARRAY_TRANSFER_H

#include "array/storage.h"

/* What passes through the host does so in windows of about this size. */
enum { WINDOW_BYTES = 4 << 20 };

/* The first window of `rows`: a row at least, and cut at the backing's grain. */
range d0i_first_window(const storage *values, range rows);

/* Where some bytes can be had: in a block, else from a storage's source, else they are zeros. */
typedef struct origin {
    location at;
    task *producer;
    const storage *backing;
    int64_t first_row; /* in the backing */
} origin;

static inline origin origin_skip(origin from, int64_t rows, size_t row_bytes)
{
    from.at.offset += (size_t)rows * row_bytes;
    from.first_row += rows;
    return from;
}

/* The best one for a segment's rows from `row` on. `destination` is NULL for the host. */
origin d0i_origin_of(const storage *values, const segment *part, int64_t row,
                     const device *destination);

/* `last`, for the caller to release, ends after the rest, and fails if any of them does. It is NULL
 * for no bytes or after an error. */
d0_status d0i_transfer(task **last, d0_event *call, location to, origin from, size_t bytes);

/* The same, to the sink of the storage's backing. */
d0_status d0i_transfer_to_sink(task **last, d0_event *call, const storage *values, range rows,
                               origin from);

#endif
