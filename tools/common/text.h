/* Printing strings that come from files and drivers, and so may hold anything. */
#ifndef TOOLS_COMMON_TEXT_H
#define TOOLS_COMMON_TEXT_H

#include <stdbool.h>
#include <stdio.h>

/* Writes control characters, and bytes that are not UTF-8, as \xNN. With `keeps_lines`, line breaks
 * and tabs pass. */
void print_escaped(FILE *stream, const char *string, bool keeps_lines);

/* Prints `before` as it is, then `string` as JSON, on standard output. NULL is null. */
void print_json_string(const char *before, const char *string);

#endif
