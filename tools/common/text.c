#include "text.h"

#include <stdint.h>

typedef struct character {
    uint32_t code;
    int length;    /* in bytes */
    bool is_plain; /* valid, and no order to a terminal */
} character;

/* The length of the character at `text`, or 0 if it is not UTF-8. */
static int utf8_length(const unsigned char *text)
{
    unsigned lead = text[0];
    if (lead < 0x80)
        return 1;
    if (lead < 0xc2 || lead > 0xf4)
        return 0;
    unsigned lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (text[1] < lowest || text[1] > highest)
        return 0;
    int length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    for (int i = 2; i < length; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

/* C0 and C1, and Unicode's marks that break a line or turn the text after them round. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* A byte that is not UTF-8 stands for itself. */
static character first_character(const char *string)
{
    const unsigned char *text = (const unsigned char *)string;
    int length = utf8_length(text);
    if (length == 0)
        return (character){text[0], 1, false};
    uint32_t code = length == 1 ? text[0] : text[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++)
        code = code << 6 | (text[i] & 0x3fU);
    return (character){code, length, !is_control(code)};
}

void print_escaped(FILE *stream, const char *string, bool keeps_lines)
{
    const char *unprinted = string;
    while (*string) {
        character next = first_character(string);
        if (!next.is_plain && !(keeps_lines && (next.code == '\n' || next.code == '\t'))) {
            (void)fwrite(unprinted, 1, (size_t)(string - unprinted), stream);
            for (int i = 0; i < next.length; i++)
                fprintf(stream, "\\x%02x", (unsigned char)string[i]);
            unprinted = string + next.length;
        }
        string += next.length;
    }
    fputs(unprinted, stream);
}

void print_json_string(const char *before, const char *string)
{
    printf("%s%s", before, string ? "\"" : "null");
    if (!string)
        return;
    while (*string) {
        character next = first_character(string);
        if (next.is_plain)
            printf("%s%.*s", *string == '"' || *string == '\\' ? "\\" : "", next.length, string);
        else
            printf("\\u%04x", (unsigned)next.code);
        string += next.length;
    }
    putchar('"');
}
