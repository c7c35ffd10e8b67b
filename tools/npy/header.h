/* The bytes of a .npy file that come before its values. Nothing here reads or writes a file;
 * `path` is for messages. */
#ifndef TOOLS_NPY_HEADER_H
#define TOOLS_NPY_HEADER_H

#include <dim0/dim0.h>

enum {
    NPY_MAGIC_BYTES = 8,        /* with the version */
    NPY_MAX_TEXT_BYTES = 65535, /* NumPy itself refuses more than 10,000 */
    NPY_MAX_WRITTEN_BYTES = 256,
};

typedef struct npy_header {
    d0_type type;
    d0_shape shape;
    bool swapped; /* not in this machine's byte order */
    bool fortran_order;
    size_t data_bytes;
} npy_header;

/* Checks the first `count` bytes of a file, which are fewer than NPY_MAGIC_BYTES only if it has no
 * more, and gives the size of the length field that follows them. */
d0_status npy_check_magic(size_t *length_bytes, const unsigned char *start, size_t count,
                          const char *path);

/* Parses the Python dictionary that follows the length field. */
d0_status npy_parse_header(npy_header *header, const char *text, size_t length, const char *path);

/* Writes all that precedes row-major values in this machine's byte order, and returns its size. */
size_t npy_format_header(char bytes[NPY_MAX_WRITTEN_BYTES], d0_type type, d0_shape shape);

#endif
