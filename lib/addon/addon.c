#include "addon.h"

#include <stdarg.h>
#include <stdio.h>

d0_status d0a_error_prefix(d0_status status, const char *name)
{
    return d0_error_set(status, "%s: %s", name, d0_error_message());
}

char *d0a_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

d0_status d0a_compare_ranks(int *rank, void *pair, d0_runtime *runtime, const void *own,
                            size_t bytes)
{
    const int ranks = d0_runtime_rank_count(runtime);
    char *all = calloc((size_t)ranks, bytes);
    *rank = 0;
    if (!all)
        return d0_runtime_agree(runtime, FAIL_HOST_MEMORY());
    const d0_status status = d0_runtime_gather(all, runtime, own, bytes);
    for (int other = ranks - 1; other > 0 && !status; other--)
        *rank = memcmp(all, all + (size_t)other * bytes, bytes) != 0 ? other : *rank;
    if (pair) {
        memcpy(pair, all, bytes);
        memcpy((char *)pair + bytes, all + (size_t)*rank * bytes, bytes);
    }
    free(all);
    return status;
}

uint64_t d0a_hash(uint64_t hash, const void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += sizeof hash) {
        uint64_t word = 0;
        if (bytes - done >= sizeof word)
            memcpy(&word, (const char *)data + done, sizeof word);
        else
            memcpy(&word, (const char *)data + done, bytes - done);
        hash = (hash + word + 1) * 0x9E3779B97F4A7C15;
        hash ^= hash >> 29;
    }
    return hash;
}

shape_text d0a_shape_text(d0_shape shape)
{
    shape_text text = {"("};
    size_t length = 1;
    for (int axis = 0; axis < shape.rank && axis < D0_MAX_RANK; axis++)
        length += (size_t)snprintf(text.chars + length, sizeof text.chars - length,
                                   shape.dims[axis] == D0_RAGGED ? "%sragged" : "%s%" PRId64,
                                   axis > 0 ? ", " : "", shape.dims[axis]);
    text.chars[length] = ')';
    return text;
}

bool d0a_shapes_equal(d0_shape a, d0_shape b)
{
    return a.rank == b.rank && memcmp(a.dims, b.dims, (size_t)a.rank * sizeof *a.dims) == 0;
}

d0_status d0a_piece_array(piece_array *found, const d0_piece *piece, const char *name)
{
    size_t offset = 0;
    TRY(d0_piece_buffer(&found->buffer, &offset, piece, name));
    found->offset = (int64_t)offset;
    return D0_OK;
}

d0_status d0a_piece_matrix(d0_piece_matrix *matrix, const d0_piece *piece, const char *name)
{
    piece_array found;
    TRY(d0a_piece_array(&found, piece, name));
    matrix->buffer = found.buffer;
    matrix->offset = found.offset;
    return D0_OK;
}
