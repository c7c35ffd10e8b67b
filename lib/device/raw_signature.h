/* What an application's own kernel takes, as far as its driver will say. */
#ifndef D0I_DEVICE_RAW_SIGNATURE_H
#define D0I_DEVICE_RAW_SIGNATURE_H

#include "device/program.h"

#include <string.h>

typedef enum parameter_kind {
    PARAMETER_UNKNOWN,
    PARAMETER_VALUE,
    PARAMETER_BUFFER,
    PARAMETER_LOCAL,
} parameter_kind;

/* For a pointer, its type is what it points to. */
typedef struct raw_parameter {
    parameter_kind kind;
    bool is_read_only;
    char type[64], name[64];
    size_t bytes;        /* 0 if that is not known */
    size_t number_bytes; /* of the type or of a vector's element; 0 for a struct */
    bool is_float;
} raw_parameter;

static inline bool is_opaque(const raw_parameter *self)
{
    return strcmp(self->type, "sampler_t") == 0 ||
           (strncmp(self->type, "image", 5) == 0 && self->type[5] >= '1' && self->type[5] <= '3');
}

typedef struct raw_signature {
    size_t required_group[3]; /* zeros if it has none */
    size_t largest_group;
    cl_ulong local_bytes; /* that it declares itself */
    size_t count;
    raw_parameter parameters[];
} raw_signature;

/* For the caller to free. Call it before any lane has the program. */
d0_status d0i_raw_signature(raw_signature **found, const program *code, device *where,
                            const program_source *source);

#endif
