/* Parses and formats the dictionary {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3)}. */
#include "header.h"

#include <dim0/extend.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* ---- Element types ---- */

static const char *const type_codes[] = {
    [D0_BOOL] = "b1", [D0_I8] = "i1",  [D0_U8] = "u1",  [D0_I16] = "i2",
    [D0_U16] = "u2",  [D0_I32] = "i4", [D0_U32] = "u4", [D0_I64] = "i8",
    [D0_U64] = "u8",  [D0_F32] = "f4", [D0_F64] = "f8",
};

static const struct {
    const char *prefix;
    const char *name;
} foreign_types[] = {
    {"f2", "float16"},          {"f12", "long double"}, {"f16", "long double"},  {"c", "complex"},
    {"O", "object (a pickle)"}, {"S", "byte string"},   {"U", "Unicode string"}, {"V", "void"},
    {"M", "datetime64"},        {"m", "timedelta64"},
};

static const char supported_types[] = "convert it to bool, an integer type, float32 or float64";

static char native_order(void)
{
    const uint16_t one = 1;
    return *(const unsigned char *)&one ? '<' : '>';
}

static d0_status decode_type(npy_header *header, const char *descr, const char *path)
{
    const char *code = descr[0] && strchr("<>|=", descr[0]) ? descr + 1 : descr;
    for (int type = D0_BOOL; type <= D0_F64; type++) {
        if (strcmp(code, type_codes[type]) != 0)
            continue;
        header->type = (d0_type)type;
        header->swapped =
            d0_type_size(header->type) > 1 && descr[0] == (native_order() == '<' ? '>' : '<');
        return D0_OK;
    }
    const char *name = "unknown";
    for (size_t i = 0; i < sizeof foreign_types / sizeof *foreign_types; i++)
        if (strncmp(code, foreign_types[i].prefix, strlen(foreign_types[i].prefix)) == 0)
            name = foreign_types[i].name;
    return d0_error_set(D0_ERR_UNSUPPORTED, "%s: its type '%s', %s, is not supported; %s", path,
                        descr, name, supported_types);
}

/* ---- Tokens. Each `take` skips spaces, and consumes its token if that comes next. ---- */

enum { MAX_STRING_BYTES = 32 };

typedef struct parser {
    const char *next;
    const char *end;
    const char *path;
} parser;

static d0_status damaged(const parser *in, const char *what)
{
    return d0_error_set(D0_ERR_IO, "%s: damaged .npy header: %s", in->path, what);
}

static void skip_spaces(parser *in)
{
    while (in->next < in->end && *in->next && strchr(" \t\r\n", *in->next))
        in->next++;
}

static bool take(parser *in, const char *token)
{
    skip_spaces(in);
    size_t length = strlen(token);
    if ((size_t)(in->end - in->next) < length || memcmp(in->next, token, length) != 0)
        return false;
    in->next += length;
    return true;
}

/* Printable ASCII only, as messages quote it. */
static bool take_string(parser *in, char string[MAX_STRING_BYTES])
{
    if (!take(in, "'") && !take(in, "\""))
        return false;
    char quote = in->next[-1];
    for (size_t length = 0; length < MAX_STRING_BYTES && in->next < in->end; length++) {
        char letter = *in->next++;
        if (letter == quote) {
            string[length] = '\0';
            return true;
        }
        if (letter < ' ' || letter > '~')
            return false;
        string[length] = letter;
    }
    return false;
}

static bool at_digit(const parser *in)
{
    return in->next < in->end && *in->next >= '0' && *in->next <= '9';
}

/* ---- The dictionary ---- */

static d0_status parse_descr(parser *in, npy_header *header)
{
    if (take(in, "[") || take(in, "("))
        return d0_error_set(D0_ERR_UNSUPPORTED,
                            "%s: structured types are not supported; save each field by itself",
                            in->path);
    char descr[MAX_STRING_BYTES];
    if (!take_string(in, descr))
        return damaged(in, "'descr' is not the name of a type");
    return decode_type(header, descr, in->path);
}

static d0_status parse_order(parser *in, npy_header *header)
{
    header->fortran_order = take(in, "True");
    if (!header->fortran_order && !take(in, "False"))
        return damaged(in, "'fortran_order' is neither True nor False");
    return D0_OK;
}

static d0_status parse_extent(parser *in, int64_t *extent)
{
    if (take(in, "-"))
        return damaged(in, "'shape' has a negative extent");
    if (!at_digit(in))
        return damaged(in, "'shape' is not a tuple of integers");
    for (*extent = 0; at_digit(in); in->next++) {
        int digit = *in->next - '0';
        if (*extent > (INT64_MAX - digit) / 10)
            return damaged(in, "an extent of 'shape' overflows 64 bits");
        *extent = *extent * 10 + digit;
    }
    take(in, "L"); /* Python 2 wrote 3L */
    return D0_OK;
}

static d0_status parse_shape(parser *in, npy_header *header)
{
    d0_shape *shape = &header->shape;
    if (!take(in, "("))
        return damaged(in, "'shape' is not a tuple of integers");
    for (bool separated = true; !take(in, ")"); separated = take(in, ",")) {
        if (!separated)
            return damaged(in, "'shape' is not a tuple of integers");
        int64_t extent = 0;
        d0_status status = parse_extent(in, &extent);
        if (status)
            return status;
        if (shape->rank == D0_MAX_RANK)
            return d0_error_set(D0_ERR_SHAPE, "%s: it has more than %d dimensions; reshape it",
                                in->path, D0_MAX_RANK);
        shape->dims[shape->rank++] = extent;
    }
    return D0_OK;
}

static const struct {
    const char *key;
    d0_status (*parse)(parser *in, npy_header *header);
} fields[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};
enum { FIELD_COUNT = sizeof fields / sizeof *fields };

static d0_status parse_field(parser *in, npy_header *header, bool seen[FIELD_COUNT])
{
    char key[MAX_STRING_BYTES];
    if (!take_string(in, key) || !take(in, ":"))
        return damaged(in, "a key and a colon are missing");
    for (int i = 0; i < FIELD_COUNT; i++) {
        if (strcmp(key, fields[i].key) == 0 && !seen[i]) {
            seen[i] = true;
            return fields[i].parse(in, header);
        }
    }
    return d0_error_set(D0_ERR_IO, "%s: damaged .npy header: the key '%s' is unknown or repeated",
                        in->path, key);
}

/* As in NumPy, an extent of 0 does not excuse the others. */
static d0_status measure(const parser *in, npy_header *header)
{
    int64_t bytes = (int64_t)d0_type_size(header->type);
    bool empty = false;
    for (int axis = 0; axis < header->shape.rank; axis++) {
        int64_t extent = header->shape.dims[axis];
        if (extent == 0)
            empty = true;
        else if (bytes > PTRDIFF_MAX / extent)
            return damaged(in, "the size of its 'shape' overflows");
        else
            bytes *= extent;
    }
    header->data_bytes = empty ? 0 : (size_t)bytes;
    return D0_OK;
}

d0_status npy_parse_header(npy_header *header, const char *text, size_t length, const char *path)
{
    parser in = {text, text + length, path};
    bool seen[FIELD_COUNT] = {false};
    *header = (npy_header){.type = D0_NO_TYPE};

    if (!take(&in, "{"))
        return damaged(&in, "it is not a dictionary");
    for (bool separated = true; !take(&in, "}"); separated = take(&in, ",")) {
        if (!separated)
            return damaged(&in, "a comma or the closing brace is missing");
        d0_status status = parse_field(&in, header, seen);
        if (status)
            return status;
    }
    skip_spaces(&in);
    if (in.next != in.end)
        return damaged(&in, "something follows the dictionary");
    for (int i = 0; i < FIELD_COUNT; i++)
        if (!seen[i])
            return d0_error_set(D0_ERR_IO, "%s: damaged .npy header: the key '%s' is missing", path,
                                fields[i].key);
    return measure(&in, header);
}

size_t npy_format_header(char bytes[NPY_MAX_WRITTEN_BYTES], d0_type type, d0_shape shape)
{
    /* Twice NumPy's alignment is what OpenCL asks of memory that a device uses in place. */
    enum { PREFIX_BYTES = NPY_MAGIC_BYTES + 2, ALIGNMENT = 128 };
    static const char magic[NPY_MAGIC_BYTES] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0};

    size_t used = PREFIX_BYTES;
    used += (size_t)snprintf(bytes + used, NPY_MAX_WRITTEN_BYTES - used,
                             "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                             d0_type_size(type) == 1 ? '|' : native_order(), type_codes[type]);
    for (int axis = 0; axis < shape.rank; axis++)
        used += (size_t)snprintf(bytes + used, NPY_MAX_WRITTEN_BYTES - used, "%s%" PRId64,
                                 axis ? ", " : "", shape.dims[axis]);
    used += (size_t)snprintf(bytes + used, NPY_MAX_WRITTEN_BYTES - used, "%s), }",
                             shape.rank == 1 ? "," : "");

    size_t total = (used / ALIGNMENT + 1) * ALIGNMENT;
    memset(bytes + used, ' ', total - used);
    bytes[total - 1] = '\n';
    memcpy(bytes, magic, sizeof magic);
    bytes[NPY_MAGIC_BYTES] = (char)((total - PREFIX_BYTES) & 0xff);
    bytes[NPY_MAGIC_BYTES + 1] = (char)((total - PREFIX_BYTES) >> 8);
    return total;
}
