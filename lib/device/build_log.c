#include "device/build_log.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char WHOLE_PROGRAM[] = "<kernel>";

typedef struct position {
    const char *file;
    size_t file_length;
    unsigned long line;
} position;

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

/* To a compiler, a lone carriage return ends a line too. */
static const char *next_line(const char *at)
{
    at += strcspn(at, "\r\n");
    return at + (strncmp(at, "\r\n", 2) == 0 ? 2 : *at != '\0');
}

/* The digits of a #line directive, or NULL if the line is something else. */
static const char *directive_number(const char *line)
{
    const char *at = skip_blanks(line);
    if (*at != '#')
        return NULL;
    at = skip_blanks(at + 1);
    if (strncmp(at, "line", strlen("line")) != 0)
        return NULL;
    at = skip_blanks(at + strlen("line"));
    return isdigit((unsigned char)*at) ? at : NULL;
}

static position position_after(const char *line, position here)
{
    const char *number = directive_number(line);
    char *end = NULL;
    here.line = number ? strtoul(number, &end, 10) : here.line + 1;
    if (number && *skip_blanks(end) == '"') {
        here.file = skip_blanks(end) + 1;
        here.file_length = strcspn(here.file, "\"\r\n");
    }
    return here;
}

static position locate(const char *source, unsigned long physical_line)
{
    position here = {WHOLE_PROGRAM, strlen(WHOLE_PROGRAM), 1};
    unsigned long reached = 1;
    for (const char *line = source; *line && reached < physical_line; line = next_line(line)) {
        here = position_after(line, here);
        reached++;
    }
    here.line += physical_line - reached;
    return here;
}

char *d0i_build_log_relocate(const char *log, const char *source)
{
    text mended = {0};
    const char *copied = log;
    for (const char *at = log; (at = strstr(at, WHOLE_PROGRAM)); at++) {
        const char *colon = at + strlen(WHOLE_PROGRAM);
        if (colon[0] != ':' || !isdigit((unsigned char)colon[1]))
            continue;
        char *end = NULL;
        const position meant = locate(source, strtoul(colon + 1, &end, 10));
        d0i_text_append(&mended, copied, (size_t)(at - copied));
        d0i_text_format(&mended, "%.*s:%lu", (int)meant.file_length, meant.file, meant.line);
        copied = end;
    }
    d0i_text_add(&mended, copied);
    return d0i_text_finish(&mended);
}
