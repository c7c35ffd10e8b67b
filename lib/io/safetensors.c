/* Reading safetensors files. */
#include "safetensors.h"

#include "dense.h"
#include "descriptor.h"
#include "formats.h"
#include "json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct tensors {
    const input *bytes;
    json_t *header;
    int64_t data_offset;
} tensors;

/* A tensor's bytes, counted from the first value in the file. */
typedef struct extent {
    int64_t first, end;
    const char *key;
} extent;

const char *d0io_safetensors_dtype(d0_type type)
{
    static const char *const names[] = {
        [D0_BOOL] = "BOOL", [D0_I8] = "I8",   [D0_U8] = "U8",   [D0_I16] = "I16",
        [D0_U16] = "U16",   [D0_I32] = "I32", [D0_U32] = "U32", [D0_I64] = "I64",
        [D0_U64] = "U64",   [D0_F32] = "F32", [D0_F64] = "F64",
    };
    return names[type];
}

/* Its type is D0_NO_TYPE if dim0 lacks it. */
static element element_of(const char *dtype)
{
    if (strcmp(dtype, "F16") == 0)
        return (element){D0_F32, FLOAT16, false};
    if (strcmp(dtype, "BF16") == 0)
        return (element){D0_F32, BFLOAT16, false};
    for (int type = D0_BOOL; type <= D0_F64; type++)
        if (strcmp(dtype, d0io_safetensors_dtype((d0_type)type)) == 0)
            return (element){(d0_type)type, AS_LOADED, false};
    return (element){D0_NO_TYPE, AS_LOADED, false};
}

bool d0io_safetensors_recognise(const unsigned char *start, size_t count)
{
    /* No header has anything like 2^48 bytes. */
    enum { BRACE = SAFETENSORS_LENGTH_BYTES };
    if (count <= BRACE || start[BRACE - 2] != 0 || start[BRACE - 1] != 0 || start[BRACE] != '{')
        return false;
    return count == BRACE + 1 || (start[BRACE + 1] && strchr("\"} \t\r\n", start[BRACE + 1]));
}

/* ---- One tensor ---- */

static const char *dtype_of(const json_t *tensor)
{
    return json_string_value(json_object_get(tensor, "dtype"));
}

static d0_status parse_extent(extent *bytes, const json_t *tensor, const char *name)
{
    const json_t *offsets = json_object_get(tensor, "data_offsets");
    const json_t *first = json_array_get(offsets, 0), *end = json_array_get(offsets, 1);
    bytes->first = json_integer_value(first);
    bytes->end = json_integer_value(end);
    if (json_array_size(offsets) != 2 || !json_is_integer(first) || !json_is_integer(end) ||
        bytes->first < 0 || bytes->end < bytes->first || bytes->end > INT64_MAX / 2)
        return FAIL(D0_ERR_FORMAT, "%s: its \"data_offsets\" are not a start and an end", name);
    return D0_OK;
}

/* A type or a rank that dim0 lacks is no fault of the file, and is left to open_member. */
static d0_status check_tensor(extent *bytes, const json_t *tensor, const char *name)
{
    if (!dtype_of(tensor))
        return FAIL(D0_ERR_FORMAT, "%s: it has no \"dtype\"", name);
    TRY(parse_extent(bytes, tensor, name));
    element stored = element_of(dtype_of(tensor));
    const json_t *extents = json_object_get(tensor, "shape");
    if (stored.type == D0_NO_TYPE || json_array_size(extents) > D0_MAX_RANK)
        return D0_OK;

    d0_shape shape;
    int64_t needed = 0;
    TRY(d0io_json_shape(&shape, extents, "shape", name));
    TRY(d0io_shape_bytes(&needed, shape, d0io_stored_size(stored), name));
    if (needed != bytes->end - bytes->first)
        return FAIL(D0_ERR_FORMAT,
                    "%s: its type and shape need %" PRId64 " bytes, but its offsets span %" PRId64,
                    name, needed, bytes->end - bytes->first);
    return D0_OK;
}

static d0_status open_member(member *opened, container *file, int64_t index, const char *key)
{
    (void)index;
    const tensors *self = file->state;
    const json_t *tensor = json_object_get(self->header, key);
    dense_values values = {.element = element_of(dtype_of(tensor)), .pool = file->pool};
    if (values.element.type == D0_NO_TYPE)
        return FAIL(D0_ERR_FORMAT, "%s: its type %.40s is not supported; " TYPE_ADVICE,
                    opened->name, dtype_of(tensor));
    extent bytes;
    TRY(d0io_json_shape(&values.shape, json_object_get(tensor, "shape"), "shape", opened->name));
    TRY(parse_extent(&bytes, tensor, opened->name));
    TRY(d0io_plain_source(&values.bytes,
                          (file_range){self->bytes->fd, self->data_offset + bytes.first,
                                       bytes.end - bytes.first, opened->name}));
    return d0io_dense_open(opened, values);
}

/* ---- The header ---- */

static d0_status read_header(tensors *self, input *bytes)
{
    unsigned char field[SAFETENSORS_LENGTH_BYTES];
    TRY(d0io_read_at(bytes->fd, field, sizeof field, 0, bytes->path));
    uint64_t length = load_little_endian(field, sizeof field);
    TRY(d0io_json_check_size(length, bytes->path));
    self->data_offset = (int64_t)(sizeof field + length);
    TRY(d0io_input_reach(bytes, self->data_offset));
    if (bytes->size < self->data_offset)
        return FAIL(D0_ERR_FORMAT, "%s: truncated: it ends inside its header", bytes->path);

    char *text = malloc(length + 1);
    if (!text)
        return FAIL_MEMORY(bytes->path);
    d0_status status = d0io_read_at(bytes->fd, text, length, sizeof field, bytes->path);
    if (!status)
        status = d0io_json_parse(&self->header, text, length, bytes->path);
    free(text);
    return status;
}

static d0_status add_metadata(container *file, json_t *metadata)
{
    if (!json_is_object(metadata) && !json_is_null(metadata))
        return FAIL(D0_ERR_FORMAT, "%s: its metadata is not an object", file->path);
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at)) {
        const char *key = json_object_iter_key(at);
        const char *value = json_string_value(json_object_iter_value(at));
        if (!value)
            return FAIL(D0_ERR_FORMAT, "%s: its metadata \"%s\" is not a string", file->path, key);
        TRY(d0io_add_metadata(file, key, value));
    }
    return D0_OK;
}

static d0_status add_tensor(container *file, extent *bytes, const char *key, const json_t *tensor)
{
    char *name = d0io_member_name(file->path, key);
    d0_status status = name ? check_tensor(bytes, tensor, name) : FAIL_MEMORY(file->path);
    free(name);
    bytes->key = key;
    return status ? status : d0io_add_member(file, key);
}

static int by_place(const void *left, const void *right)
{
    const extent *a = left, *b = right;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

/* The format demands that the tensors cover the values exactly. */
static d0_status list_tensors(container *file, input *bytes, extent *extents)
{
    const tensors *self = file->state;
    json_t *header = self->header;
    size_t count = 0;
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        const char *key = json_object_iter_key(at);
        if (strcmp(key, SAFETENSORS_METADATA) == 0)
            TRY(add_metadata(file, json_object_iter_value(at)));
        else
            TRY(add_tensor(file, &extents[count++], key, json_object_iter_value(at)));
    }
    qsort(extents, count, sizeof *extents, by_place);
    int64_t covered = 0;
    for (size_t i = 0; i < count; covered = extents[i++].end)
        if (extents[i].first != covered)
            return FAIL(D0_ERR_FORMAT, "%s: damaged: the tensor \"%s\" %s", file->path,
                        extents[i].key,
                        extents[i].first < covered ? "overlaps another" : "starts after a gap");
    return d0io_input_check_rest(bytes, self->data_offset, covered);
}

static void release(void *state)
{
    tensors *self = state;
    json_decref(self->header);
    free(self);
}

d0_status d0io_safetensors_open(container *file, input *bytes)
{
    tensors *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(file->path);
    self->bytes = bytes;
    file->format = D0_FORMAT_SAFETENSORS;
    file->state = self;
    file->open_member = open_member;
    file->release = release;
    TRY(read_header(self, bytes));

    extent *extents = calloc(json_object_size(self->header) + 1, sizeof *extents);
    d0_status status = extents ? list_tensors(file, bytes, extents) : FAIL_MEMORY(file->path);
    free(extents);
    return status;
}
