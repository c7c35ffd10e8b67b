/* Reading IDX, the format of MNIST: two zeros, a type, a rank, extents and values, all big-endian.
 */
#include "dense.h"
#include "formats.h"

#include <stdlib.h>

enum { MAGIC_BYTES = 4, EXTENT_BYTES = 4 };
enum { MAX_HEADER_BYTES = MAGIC_BYTES + (D0_MAX_RANK + 1) * EXTENT_BYTES }; /* one axis too many */

typedef struct idx {
    const input *bytes;
    bool gzipped;
    dense_values values; /* without a source */
    int64_t data_bytes;
} idx;

static d0_type type_of(unsigned char code)
{
    static const d0_type types[] = {[0x08] = D0_U8,  [0x09] = D0_I8,  [0x0b] = D0_I16,
                                    [0x0c] = D0_I32, [0x0d] = D0_F32, [0x0e] = D0_F64};
    return code < COUNT_OF(types) ? types[code] : D0_NO_TYPE;
}

bool d0io_idx_recognise(const unsigned char *start, size_t count)
{
    return count >= MAGIC_BYTES && start[0] == 0 && start[1] == 0 &&
           type_of(start[2]) != D0_NO_TYPE;
}

static d0_status parse_header(idx *self, const unsigned char *start, size_t count)
{
    const char *path = self->bytes->path;
    dense_values *values = &self->values;
    values->element = (element){type_of(start[2]), AS_LOADED, true};
    values->offset = MAGIC_BYTES;
    for (int axis = 0; axis < start[3]; axis++) {
        if ((size_t)values->offset + EXTENT_BYTES > count)
            return FAIL(D0_ERR_FORMAT, "%s: truncated: it ends inside its header", path);
        int64_t extent = 0;
        for (int i = 0; i < EXTENT_BYTES; i++)
            extent = extent << 8 | start[values->offset++];
        TRY(d0io_shape_append(&values->shape, extent, path));
    }
    return d0io_shape_bytes(&self->data_bytes, values->shape, d0io_stored_size(values->element),
                            path);
}

static d0_status open_source(source **bytes, const idx *self)
{
    if (!self->gzipped)
        return d0io_plain_source(bytes, whole_input(self->bytes));
    return d0io_gzip_source(bytes, whole_input(self->bytes),
                            self->values.offset + self->data_bytes);
}

static d0_status open_member(member *opened, container *file, int64_t index, const char *key)
{
    (void)index, (void)key;
    const idx *self = file->state;
    dense_values values = self->values;
    TRY(open_source(&values.bytes, self));
    return d0io_dense_open(opened, values);
}

static d0_status open_from_header(container *file, input *bytes, bool gzipped,
                                  const unsigned char *start, size_t count)
{
    idx parsed = {.bytes = bytes, .gzipped = gzipped, .values = {.pool = file->pool}};
    TRY(parse_header(&parsed, start, count));
    TRY(gzipped ? d0io_input_reach(bytes, INT64_MAX)
                : d0io_input_check_rest(bytes, parsed.values.offset, parsed.data_bytes));

    idx *self = malloc(sizeof *self);
    if (!self)
        return FAIL_MEMORY(file->path);
    *self = parsed;
    file->format = D0_FORMAT_IDX;
    file->state = self;
    file->open_member = open_member;
    file->release = free;
    return d0io_add_member(file, "");
}

d0_status d0io_idx_open(container *file, input *bytes)
{
    unsigned char start[MAX_HEADER_BYTES] = {0};
    size_t count = 0;
    TRY(d0io_input_start(&count, bytes, start, sizeof start));
    return open_from_header(file, bytes, false, start, count);
}

d0_status d0io_gzipped_idx_open(container *file, input *bytes)
{
    unsigned char start[MAX_HEADER_BYTES] = {0};
    size_t count = 0;
    TRY(d0io_input_reach(bytes, 256 * KIB)); /* past gzip's own header */
    TRY(d0io_gzip_start(&count, whole_input(bytes), start, sizeof start));
    if (!d0io_idx_recognise(start, count))
        return d0io_refuse_format(
            file->path, "compressed with gzip, and holds no IDX file; decompress it first");
    return open_from_header(file, bytes, true, start, count);
}
