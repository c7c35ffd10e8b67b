/* The bytes of a .npy file that come before its values. Nothing here reads or writes a file. */
#ifndef D0IO_NPY_HEADER_H
#define D0IO_NPY_HEADER_H

#include "element.h"

enum {
    NPY_MAX_START_BYTES = 12 + MAX_NPY_HEADER_BYTES, /* with magic, version and length */
    NPY_MAX_WRITTEN_BYTES = 256,
};

typedef struct npy_header {
    element element;
    d0_shape shape;
    bool fortran_order;
    int64_t data_offset;
    int64_t data_bytes;
} npy_header;

/* Also true of a file that ends inside the magic string. */
bool d0io_npy_recognise(const unsigned char *start, size_t count);

/* From the first NPY_MAX_START_BYTES of a file, or all of a shorter one. */
d0_status d0io_npy_parse_header(npy_header *header, const unsigned char *start, size_t count,
                                const char *name);

/* Writes all that precedes row-major values in this machine's byte order, and returns its size. */
size_t d0io_npy_format_header(char bytes[NPY_MAX_WRITTEN_BYTES], d0_type type, d0_shape shape);

#endif
