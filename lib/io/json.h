/* JSON from a file, within MAX_JSON_BYTES and MAX_JSON_DEPTH. */
#ifndef D0IO_JSON_H
#define D0IO_JSON_H

#include "common.h"

#include <jansson.h>

/* Call it before allocating room for the text. */
d0_status d0io_json_check_size(uint64_t bytes, const char *name);

/* Gives an object, which the caller frees with json_decref. A repeated key is refused. */
d0_status d0io_json_parse(json_t **object, const char *text, size_t bytes, const char *name);

/* json_loadb and json_dumps in the C locale: Jansson aborts on a decimal point of several bytes.
 * `error` may be NULL, and is left alone if there is no memory for a locale. */
json_t *d0io_json_load(const char *text, size_t bytes, size_t flags, json_error_t *error);
char *d0io_json_dump(const json_t *value, size_t flags);

/* From an array of integers that are not negative; `value` may be anything, or NULL. `what` is the
 * field's name. */
d0_status d0io_json_shape(d0_shape *shape, const json_t *value, const char *what, const char *name);

/* NULL if there is no memory. */
json_t *d0io_json_of_shape(d0_shape shape);

#endif
