/* How a file stores an element, and the way from there to a d0_type in this machine's order. */
#ifndef D0IO_ELEMENT_H
#define D0IO_ELEMENT_H

#include "common.h"

typedef enum encoding { AS_LOADED, FLOAT16, BFLOAT16 } encoding;

typedef struct element {
    d0_type type; /* as loaded; D0_F32 for both 16-bit floats */
    encoding encoding;
    bool big_endian;
} element;

enum { HOST_IS_BIG_ENDIAN = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ };

size_t d0io_stored_size(element stored);

/* NumPy's name, such as "float16". */
const char *d0io_stored_name(element stored);

/* Whether stored values can be used as they are. Never for bool, where any byte but 0 is true. */
bool d0io_element_is_native(element stored);

/* Converts `count` elements at any alignment. `source` lies apart from `target`, or is
 * d0io_stored_place(target, count, stored). */
void d0io_convert(void *target, const void *source, size_t count, element stored);

/* Where in `target` to put stored elements so that they can be converted in place. */
void *d0io_stored_place(void *target, size_t count, element stored);

/* From and to NumPy's type strings, such as "<f8". A type that dim0 lacks is refused by name. */
enum { MAX_DESCR_BYTES = 4 };
d0_status d0io_element_from_descr(element *stored, const char *descr, const char *name);
void d0io_descr_of(char descr[MAX_DESCR_BYTES], d0_type type);

/* Ends a message about a type that dim0 lacks. */
#define TYPE_ADVICE "convert it to bool, an integer type, float32 or float64"

#endif
