/* What the formats share that write one file, with each member's values in one range of it. */
#ifndef D0IO_FLAT_H
#define D0IO_FLAT_H

#include "output.h"
#include "writer.h"

typedef struct flat_file {
    output_file *file;
    int fd; /* for reading back; -1 if all is written in order */
} flat_file;

/* A format may extend it, as the first field of a larger struct. */
typedef struct flat_member {
    int64_t offset; /* of the values; the format's begin sets it */
    int64_t row_bytes, bytes;
} flat_member;

/* Gives the member a zeroed state of `state_bytes`. */
d0_status d0io_flat_add(const destination *output, written_member *added, size_t state_bytes);

/* Call it once the offsets are set, and before writing. `revisits` is for a format that goes back
 * to fill something in. */
d0_status d0io_flat_begin(destination *output, int64_t size, bool revisits);

/* Bytes other than values, which a guest leaves to rank 0. */
d0_status d0io_flat_put(const destination *output, const void *data, size_t bytes, int64_t offset);

/* As in format_writer. */
d0_status d0io_flat_open(destination *output);
d0_status d0io_flat_publish(draft_name *name, destination *output);
d0_status d0io_flat_attach(destination *output, const draft_name *name);
d0_status d0io_flat_write(destination *output, written_member *target, int64_t first_row,
                          int64_t rows, const void *data);
d0_status d0io_flat_read(destination *output, written_member *source, int64_t first_row,
                         int64_t rows, void *data);
d0_status d0io_flat_finish(destination *output);
d0_status d0io_flat_commit(destination *output);
void d0io_flat_release(destination *output);

#endif
