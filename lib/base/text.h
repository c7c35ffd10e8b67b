/* A growing string. Running out of memory sticks, so that it is checked once, at the end. */
#ifndef D0I_BASE_TEXT_H
#define D0I_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct text {
    char *chars;
    size_t length;
    size_t capacity;
    bool failed;
} text;

__attribute__((format(printf, 2, 3))) void d0i_text_format(text *target, const char *format, ...);
void d0i_text_append(text *target, const void *chars, size_t length);
void d0i_text_add(text *target, const char *string);

/* The string, for the caller to free, or NULL if memory ran out. */
char *d0i_text_finish(text *source);

/* FNV-1a: it names files and finds damage, and is no defence against forgery. */
uint64_t d0i_hash(const void *data, size_t bytes);

#endif
