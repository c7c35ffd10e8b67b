#include "base/text.h"

#include "base/containers.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool make_room(text *target, size_t extra)
{
    if (!target->failed &&
        !d0i_grow(&target->chars, &target->capacity, target->length + extra + 1, 1))
        target->failed = true;
    return !target->failed;
}

void d0i_text_format(text *target, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    int length = vsnprintf(NULL, 0, format, values);
    va_end(values);
    if (length < 0 || !make_room(target, (size_t)length)) {
        target->failed = true;
        return;
    }
    va_start(values, format);
    vsnprintf(target->chars + target->length, (size_t)length + 1, format, values);
    va_end(values);
    target->length += (size_t)length;
}

void d0i_text_append(text *target, const void *chars, size_t length)
{
    if (!make_room(target, length))
        return;
    memcpy(target->chars + target->length, chars, length);
    target->length += length;
    target->chars[target->length] = '\0';
}

void d0i_text_add(text *target, const char *string)
{
    d0i_text_append(target, string, strlen(string));
}

char *d0i_text_finish(text *source)
{
    d0i_text_add(source, "");
    char *chars = source->chars;
    if (source->failed) {
        free(chars);
        chars = NULL;
    }
    *source = (text){0};
    return chars;
}

uint64_t d0i_hash(const void *data, size_t bytes)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3;
    return hash;
}
