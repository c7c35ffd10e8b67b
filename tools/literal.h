/* Numbers on the command line. */
#ifndef TOOLS_LITERAL_H
#define TOOLS_LITERAL_H

#include <dim0/dim0.h>

typedef struct literal {
    d0_type type;
    union {
        uint32_t bits32; /* of either integer type */
        uint64_t bits64;
        float f32;
        double f64;
    } value;
} literal;

typedef enum literal_outcome {
    LITERAL_OK,
    LITERAL_NOT_A_NUMBER,
    LITERAL_OUT_OF_RANGE,
    LITERAL_BAD_OCTAL,
} literal_outcome;

/* Types a literal, with an optional sign, as OpenCL C does. Beyond C, it takes inf, nan and 1f, and
 * any value that int64 or uint64 can hold. */
literal_outcome literal_parse(literal *result, const char *text);

#endif
