/* Parses and formats the dictionary {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3)}. */
#include "npy_header.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* ---- Tokens. Each `take` skips spaces, and consumes its token if that comes next. ---- */

enum { MAX_STRING_BYTES = 32 };

typedef struct parser {
    const char *next;
    const char *end;
    const char *name;
} parser;

static d0_status damaged(const parser *in, const char *what)
{
    return FAIL(D0_ERR_FORMAT, "%s: damaged .npy header: %s", in->name, what);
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
        return FAIL(D0_ERR_FORMAT,
                    "%s: structured types are not supported; save each field by itself", in->name);
    char descr[MAX_STRING_BYTES];
    if (!take_string(in, descr))
        return damaged(in, "'descr' is not the name of a type");
    return d0io_element_from_descr(&header->element, descr, in->name);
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
    if (!take(in, "("))
        return damaged(in, "'shape' is not a tuple of integers");
    for (bool separated = true; !take(in, ")"); separated = take(in, ",")) {
        if (!separated)
            return damaged(in, "'shape' is not a tuple of integers");
        int64_t extent = 0;
        TRY(parse_extent(in, &extent));
        TRY(d0io_shape_append(&header->shape, extent, in->name));
    }
    return D0_OK;
}

static const struct {
    const char *key;
    d0_status (*parse)(parser *in, npy_header *header);
} fields[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};
enum { FIELD_COUNT = COUNT_OF(fields) };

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
    return FAIL(D0_ERR_FORMAT, "%s: damaged .npy header: the key '%s' is unknown or repeated",
                in->name, key);
}

static d0_status parse_dictionary(npy_header *header, const char *text, size_t length,
                                  const char *name)
{
    parser in = {text, text + length, name};
    bool seen[FIELD_COUNT] = {false};

    if (!take(&in, "{"))
        return damaged(&in, "it is not a dictionary");
    for (bool separated = true; !take(&in, "}"); separated = take(&in, ",")) {
        if (!separated)
            return damaged(&in, "a comma or the closing brace is missing");
        TRY(parse_field(&in, header, seen));
    }
    skip_spaces(&in);
    if (in.next != in.end)
        return damaged(&in, "something follows the dictionary");
    for (int i = 0; i < FIELD_COUNT; i++)
        if (!seen[i])
            return FAIL(D0_ERR_FORMAT, "%s: damaged .npy header: the key '%s' is missing", name,
                        fields[i].key);
    return d0io_shape_bytes(&header->data_bytes, header->shape, d0io_stored_size(header->element),
                            name);
}

/* ---- The whole header ---- */

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, LENGTH_OFFSET = MAGIC_BYTES + 2 };

bool d0io_npy_recognise(const unsigned char *start, size_t count)
{
    return count && memcmp(start, magic, count < MAGIC_BYTES ? count : MAGIC_BYTES) == 0;
}

static d0_status truncated(const char *name)
{
    return FAIL(D0_ERR_FORMAT, "%s: truncated: it ends inside its header", name);
}

d0_status d0io_npy_parse_header(npy_header *header, const unsigned char *start, size_t count,
                                const char *name)
{
    *header = (npy_header){.data_offset = 0};
    if (!d0io_npy_recognise(start, count))
        return FAIL(D0_ERR_FORMAT, "%s: it does not start as a .npy file does", name);
    if (count < LENGTH_OFFSET)
        return truncated(name);
    int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return FAIL(D0_ERR_FORMAT, "%s: .npy version %d.%d is unknown; 1.0 to 3.0 are read", name,
                    major, minor);

    size_t text_offset = LENGTH_OFFSET + (major == 1 ? 2 : 4);
    if (count < text_offset)
        return truncated(name);
    uint64_t length = load_little_endian(start + LENGTH_OFFSET, text_offset - LENGTH_OFFSET);
    if (length > MAX_NPY_HEADER_BYTES)
        return FAIL(D0_ERR_FORMAT, "%s: its header claims %" PRIu64 " bytes; the limit is %d", name,
                    length, MAX_NPY_HEADER_BYTES);
    if (count - text_offset < length)
        return truncated(name);
    header->data_offset = (int64_t)(text_offset + length);
    return parse_dictionary(header, (const char *)start + text_offset, length, name);
}

size_t d0io_npy_format_header(char bytes[NPY_MAX_WRITTEN_BYTES], d0_type type, d0_shape shape)
{
    enum { TEXT_OFFSET = LENGTH_OFFSET + 2 };
    char descr[MAX_DESCR_BYTES];
    d0io_descr_of(descr, type);

    size_t used = TEXT_OFFSET;
    used += (size_t)snprintf(bytes + used, NPY_MAX_WRITTEN_BYTES - used,
                             "{'descr': '%s', 'fortran_order': False, 'shape': (", descr);
    for (int axis = 0; axis < shape.rank; axis++)
        used += (size_t)snprintf(bytes + used, NPY_MAX_WRITTEN_BYTES - used, "%s%" PRId64,
                                 axis ? ", " : "", shape.dims[axis]);
    used += (size_t)snprintf(bytes + used, NPY_MAX_WRITTEN_BYTES - used, "%s), }",
                             shape.rank == 1 ? "," : "");

    size_t total = (used / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT;
    memset(bytes + used, ' ', total - used);
    bytes[total - 1] = '\n';
    memcpy(bytes, magic, MAGIC_BYTES);
    store_little_endian(bytes + MAGIC_BYTES, 2, 1); /* version 1.0 */
    store_little_endian(bytes + LENGTH_OFFSET, 2, total - TEXT_OFFSET);
    return total;
}
