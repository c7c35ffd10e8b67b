#include "document.h"

#include "descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { ESCAPE_BYTES = 6 };

static bool word_is(const char *word, size_t length, const char *text)
{
    return length == strlen(text) && memcmp(word, text, length) == 0;
}

static bool exceeds_int64(const char *word, size_t length)
{
    const size_t sign = word[0] == '-';
    const char *most = sign ? "9223372036854775808" : "9223372036854775807";
    for (size_t i = sign; i < length; i++)
        if (word[i] < '0' || word[i] > '9')
            return false;
    if (length - sign != strlen(most))
        return length - sign > strlen(most);
    return memcmp(word + sign, most, length - sign) > 0;
}

static bool needs_quotes(const char *word, size_t length)
{
    return word_is(word, length, "NaN") || word_is(word, length, "Infinity") ||
           word_is(word, length, "-Infinity") || exceeds_int64(word, length);
}

static bool ends_word(char c)
{
    return strchr("\"{}[]:, \t\r\n", c) != NULL;
}

/* Of the string, word or single character that starts `text`. */
static size_t token_length(const char *text, size_t bytes)
{
    size_t length = 1;
    if (text[0] == '"') {
        while (length < bytes && text[length] != '"')
            length += text[length] == '\\' ? 2 : 1;
        return length < bytes ? length + 1 : bytes;
    }
    while (!ends_word(text[0]) && length < bytes && !ends_word(text[length]))
        length++;
    return length;
}

/* Of the \uXXXX that starts `text`, or -1. */
static long escaped_unit(const char *text, size_t bytes)
{
    if (bytes < ESCAPE_BYTES || text[0] != '\\' || text[1] != 'u')
        return -1;
    const char digits[] = {text[2], text[3], text[4], text[5], '\0'};
    return digits[strspn(digits, "0123456789abcdefABCDEF")] ? -1 : strtol(digits, NULL, 16);
}

/* A NUL or half a surrogate pair, which no UTF-8 string in C can hold, becomes U+FFFD. */
static void replace_odd_escapes(char *text, size_t bytes)
{
    enum { HIGH = 0xd800, LOW = 0xdc00, END = 0xe000 };
    static const char replacement[ESCAPE_BYTES] = {'\\', 'u', 'f', 'f', 'f', 'd'};
    for (size_t at = 0; at < bytes; at += text[at] == '\\' ? 2 : 1) {
        const long unit = escaped_unit(text + at, bytes - at);
        const long next = unit >= HIGH && unit < LOW
                              ? escaped_unit(text + at + ESCAPE_BYTES, bytes - at - ESCAPE_BYTES)
                              : -1;
        if (next >= LOW && next < END)
            at += ESCAPE_BYTES;
        else if (unit == 0 || (unit >= HIGH && unit < END))
            memcpy(text + at, replacement, sizeof replacement);
    }
}

d0_status d0io_zarr_parse_document(json_t **object, const char *text, size_t bytes,
                                   const char *name)
{
    *object = NULL;
    TRY(d0io_json_check_size(bytes, name));
    char *strict = malloc(2 * bytes + 1);
    if (!strict)
        return FAIL_MEMORY(name);
    size_t used = 0;
    for (size_t at = 0, length = 0; at < bytes; at += length) {
        length = token_length(text + at, bytes - at);
        const bool quoted = needs_quotes(text + at, length);
        if (quoted)
            strict[used++] = '"';
        memcpy(strict + used, text + at, length);
        used += length;
        if (quoted)
            strict[used++] = '"';
    }
    replace_odd_escapes(strict, used);
    d0_status status = d0io_json_parse(object, strict, used, name);
    free(strict);
    return status;
}

static d0_status read_open_document(json_t **object, struct stat *identity, int fd,
                                    const char *name)
{
    if (fstat(fd, identity) != 0)
        return FAIL_SYSTEM(name, "read it");
    if (!S_ISREG(identity->st_mode))
        return FAIL(D0_ERR_FORMAT, "%s: it is not a regular file", name);
    TRY(d0io_json_check_size((uint64_t)identity->st_size, name));
    const size_t bytes = (size_t)identity->st_size;
    char *text = malloc(bytes + 1);
    if (!text)
        return FAIL_MEMORY(name);
    d0_status status = d0io_read_at(fd, text, bytes, 0, name);
    if (!status)
        status = d0io_zarr_parse_document(object, text, bytes, name);
    free(text);
    return status;
}

d0_status d0io_zarr_read_document(json_t **object, struct stat *identity, int folder,
                                  const char *path, const char *name)
{
    *object = NULL;
    char *file_name = d0a_format("%s: %s", name, path);
    if (!file_name)
        return FAIL_MEMORY(name);
    struct stat unwanted;
    d0_status status = D0_OK;
    const int fd = d0io_open_at(folder, path, O_RDONLY | O_NONBLOCK, 0);
    if (fd >= 0) {
        status = read_open_document(object, identity ? identity : &unwanted, fd, file_name);
        close(fd);
    } else if (errno != ENOENT) {
        status = FAIL_SYSTEM(file_name, "open it");
    }
    free(file_name);
    return status;
}

static d0_status write_text(const char *text, int folder, const char *path, bool sync,
                            const char *name)
{
    TRY(d0io_json_check_size(strlen(text), name));
    const int fd = d0io_open_at(folder, path, O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (fd < 0)
        return FAIL_SYSTEM(name, "write it");
    d0_status status = d0io_write_at(fd, text, strlen(text), 0, name);
    if (!status && sync)
        status = d0io_sync(fd, name);
    if (close(fd) != 0 && !status)
        status = FAIL_SYSTEM(name, "write it");
    return status;
}

d0_status d0io_zarr_write_document(json_t *object, int folder, const char *path, bool sync,
                                   const char *name)
{
    /* zarr-python 2 reads ASCII alone. */
    char *text = object ? d0io_json_dump(object, JSON_INDENT(2) | JSON_ENSURE_ASCII) : NULL;
    json_decref(object);
    d0_status status = text ? write_text(text, folder, path, sync, name) : FAIL_MEMORY(name);
    free(text);
    return status;
}

char *d0io_zarr_attribute_text(const json_t *value)
{
    if (json_is_string(value))
        return strdup(json_string_value(value));
    /* 0.1 rather than 0.10000000000000001, where that loses nothing. */
    char *text = d0io_json_dump(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_t *again = text ? d0io_json_load(text, strlen(text), JSON_DECODE_ANY, NULL) : NULL;
    const bool exact = json_equal(value, again);
    json_decref(again);
    if (exact)
        return text;
    free(text);
    return d0io_json_dump(value, JSON_ENCODE_ANY);
}
