#include "literal.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool is_integer_suffix(const char *text)
{
    static const char *const suffixes[] = {"", "u", "l", "ul", "lu", "ll", "ull", "llu"};
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        if (strcasecmp(text, suffixes[i]) == 0)
            return true;
    return false;
}

/* The first type in C's list for the literal that holds it. */
static d0_type integer_type(uint64_t magnitude, bool decimal, const char *suffix)
{
    bool is_unsigned = strpbrk(suffix, "uU") != NULL, is_long = strpbrk(suffix, "lL") != NULL;
    if (!is_long && !is_unsigned && magnitude <= INT32_MAX)
        return D0_I32;
    if (!is_long && (is_unsigned || !decimal) && magnitude <= UINT32_MAX)
        return D0_U32;
    return !is_unsigned && magnitude <= INT64_MAX ? D0_I64 : D0_U64;
}

static literal_outcome parse_integer(literal *result, const char *digits, bool negative)
{
    if (!isdigit((unsigned char)digits[0]))
        return LITERAL_NOT_A_NUMBER;
    char *suffix = NULL;
    errno = 0;
    uint64_t magnitude = strtoull(digits, &suffix, 0);
    if (!is_integer_suffix(suffix))
        return is_integer_suffix(digits + strspn(digits, "0123456789")) ? LITERAL_BAD_OCTAL
                                                                        : LITERAL_NOT_A_NUMBER;
    if (errno == ERANGE)
        return LITERAL_OUT_OF_RANGE;

    bool decimal = digits[0] != '0';
    result->type = integer_type(magnitude, decimal, suffix);
    if (negative && decimal && result->type == D0_U64 && !strpbrk(suffix, "uU")) {
        if (magnitude - 1 > INT64_MAX)
            return LITERAL_OUT_OF_RANGE;
        result->type = D0_I64;
    }
    uint64_t bits = negative ? 0 - magnitude : magnitude;
    if (d0_type_size(result->type) == sizeof(uint32_t))
        result->value.bits32 = (uint32_t)bits;
    else
        result->value.bits64 = bits;
    return LITERAL_OK;
}

static literal_outcome parse_float(literal *result, const char *text)
{
    char *suffix = NULL;
    errno = 0;
    double value = strtod(text, &suffix);
    if (suffix == text || isspace((unsigned char)text[0]))
        return LITERAL_NOT_A_NUMBER;
    if (!*suffix) {
        *result = (literal){D0_F64, {.f64 = value}};
    } else if (strcasecmp(suffix, "f") == 0) {
        *result = (literal){D0_F32, {.f32 = strtof(text, NULL)}};
        value = result->value.f32;
    } else {
        return LITERAL_NOT_A_NUMBER;
    }
    return errno == ERANGE && (isinf(value) || value == 0) ? LITERAL_OUT_OF_RANGE : LITERAL_OK;
}

literal_outcome literal_parse(literal *result, const char *text)
{
    bool negative = text[0] == '-';
    literal_outcome outcome = parse_integer(result, text + (negative || text[0] == '+'), negative);
    return outcome == LITERAL_NOT_A_NUMBER ? parse_float(result, text) : outcome;
}
