/* From the order in which a file stores values to row-major order and native bytes. */
#ifndef TOOLS_NPY_LAYOUT_H
#define TOOLS_NPY_LAYOUT_H

#include "header.h"

/* Whether the stored values can be used as they are. */
bool npy_layout_is_native(const npy_header *header);

/* Both have header->data_bytes bytes, at any alignment, and do not overlap. */
void npy_layout_convert(void *target, const void *stored, const npy_header *header);

#endif
