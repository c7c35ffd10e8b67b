/* What reading and writing safetensors share. A file is a length, so much JSON, and the values. */
#ifndef D0IO_SAFETENSORS_H
#define D0IO_SAFETENSORS_H

#include "common.h"

enum { SAFETENSORS_LENGTH_BYTES = 8 };

#define SAFETENSORS_METADATA "__metadata__"

/* Such as "F32". */
const char *d0io_safetensors_dtype(d0_type type);

#endif
