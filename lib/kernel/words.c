#include "kernel/words.h"

#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"
#define WORD_CHARS DIGITS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A list has a space at either end of each word. */
static bool is_listed(const char *list, const char *word, size_t length)
{
    for (const char *at = list; at[1] != '\0'; at = strchr(at + 1, ' '))
        if (strncmp(at + 1, word, length) == 0 && at[1 + length] == ' ')
            return true;
    return false;
}

static bool starts_with(const char *word, const char *prefix)
{
    return strncmp(word, prefix, strlen(prefix)) == 0;
}

/* Whether it is one of the types, or a vector of one. */
static bool is_type(const char *types, const char *word, size_t length)
{
    size_t stem = length;
    while (stem > 0 && strchr(DIGITS, word[stem - 1]))
        stem--;
    return stem > 0 && is_listed(types, word, stem) &&
           (stem == length || is_listed(" 2 3 4 8 16 ", word + stem, length - stem));
}

static const char FLOAT64_CONSTANTS[] = " M_E M_LOG2E M_LOG10E M_LN2 M_LN10 M_PI M_PI_2 M_PI_4 "
                                        "M_1_PI M_2_PI M_2_SQRTPI M_SQRT2 M_SQRT1_2 HUGE_VAL ";

static bool is_float64_word(const char *word, size_t length)
{
    return is_type(" double as_double ", word, length) || starts_with(word, "convert_double") ||
           starts_with(word, "DBL_") || is_listed(FLOAT64_CONSTANTS, word, length) ||
           is_listed(" d0_uniform64 d0_normal64 ", word, length);
}

static size_t number_length(const char *number)
{
    size_t length = 0;
    for (;;) {
        length += strspn(number + length, WORD_CHARS ".");
        if ((number[length] != '+' && number[length] != '-') || !strchr("eEpP", number[length - 1]))
            return length;
        length++;
    }
}

static bool is_float64_number(const char *number, size_t length)
{
    const bool hexadecimal = length > 1 && (number[1] == 'x' || number[1] == 'X');
    return strcspn(number, hexadecimal ? "pP" : ".eE") < length &&
           !strchr("fFhH", number[length - 1]);
}

/* The length of the comment or quotation that starts here, or 0. */
static size_t prose_length(const char *at)
{
    if (starts_with(at, "//"))
        return strcspn(at, "\n");
    if (starts_with(at, "/*")) {
        const char *end = strstr(at + 2, "*/");
        return end ? (size_t)(end + 2 - at) : strlen(at);
    }
    if (*at != '"' && *at != '\'')
        return 0;
    size_t length = 1;
    while (at[length] != '\0' && at[length] != *at && at[length] != '\n')
        length += at[length] == '\\' && at[length + 1] != '\0' ? 2 : 1;
    return length + (at[length] != '\0');
}

/* The built-ins that need not round correctly, and what tells drivers apart or hides a word. */
static bool is_vendor_word(const char *word, size_t length)
{
    static const char listed[] =
        " acos acosh acospi asin asinh asinpi atan atan2 atanh atanpi atan2pi cbrt cos cosh cospi "
        "erf erfc exp exp2 exp10 expm1 hypot lgamma lgamma_r log log2 log10 log1p mad pow pown "
        "powr rootn rsqrt sin sincos sinh sinpi tan tanh tanpi tgamma degrees radians mix "
        "smoothstep cross dot distance normalize mad24 mul24 nan ilogb d0_normal d0_normal64 "
        "include FP_CONTRACT fp asm ";
    static const char *const prefixes[] = {"__",  "native_", "half_", "fast_",     "cl_",    "CL_",
                                           "FP_", "get_",    "atom",  "sub_group", "_Pragma"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (starts_with(word, prefixes[i]))
            return !is_listed(" __global __local __constant __private __attribute__ __typeof__ ",
                              word, length);
    /* This one is a common name too. */
    if (is_listed(" length ", word, length))
        return word[length + strspn(word + length, " \t\n")] == '(';
    return is_listed(listed, word, length);
}

static void note_word(mentions *found, const char *word, size_t length)
{
    found->axes |= is_listed(" d0_index d0_extent ", word, length);
    found->divides |= is_listed(" sqrt ", word, length);
    found->is_vendor_bound |= is_vendor_word(word, length);
    found->row_count |= is_listed(" d0_rows ", word, length);
    found->dims |= is_listed(" d0_dim d0_length ", word, length);
    found->draws |= is_listed(" d0_rng d0_bits d0_bits64 d0_below d0_uniform d0_uniform64 "
                              "d0_normal d0_normal64 ",
                              word, length);
    found->row |= found->draws || is_listed(" d0_row d0_position ", word, length);
    found->loops |= is_listed(" for while goto include ", word, length);
    if (!found->float64[0] && is_float64_word(word, length))
        snprintf(found->float64, sizeof found->float64, "the code uses '%.*s'", (int)length, word);
}

/* A # may include a file or paste a sign; the longer signs are other spellings of [ and #. */
static bool may_make_an_address(const char *sign)
{
    const char *word = sign + 1 + strspn(sign + 1, " \t");
    if (*sign == '#' && is_listed(" line define undef if ifdef ifndef elif else endif ", word,
                                  strspn(word, WORD_CHARS)))
        return false;
    return strchr("[&#", *sign) || starts_with(sign, "<:") || starts_with(sign, "%:") ||
           starts_with(sign, "?\?");
}

void d0i_scan_code(mentions *found, const char *code)
{
    for (const char *at = code; at && *at;) {
        size_t length = prose_length(at);
        if (length == 0 && strspn(at + (*at == '.'), DIGITS) > 0) {
            length = number_length(at);
            if (!found->float64[0] && is_float64_number(at, length))
                snprintf(found->float64, sizeof found->float64,
                         "the literal %.*s is a double without an f",
                         length < 32 ? (int)length : 32, at);
        } else if (length == 0 && strchr(WORD_CHARS, *at)) {
            length = strspn(at, WORD_CHARS);
            note_word(found, at, length);
        } else if (length == 0) {
            found->divides |= *at == '/';
            found->is_vendor_bound |= starts_with(at, "##");
            length = starts_with(at, "&&") ? 2 : 1;
            found->addresses |= length == 1 && may_make_an_address(at);
        }
        at += length;
    }
}

static bool is_reserved(const char *name, size_t length)
{
    static const char keywords[] =
        " auto break case const continue default do else enum extern for goto if inline register "
        "restrict return signed sizeof static struct switch typedef union unsigned void volatile "
        "while kernel global local constant private generic read_only write_only read_write pipe "
        "true false vec_step size_t ptrdiff_t intptr_t uintptr_t event_t sampler_t bool NULL NAN "
        "INFINITY MAXFLOAT HUGE_VALF CHAR_BIT CHAR_MIN CHAR_MAX SCHAR_MIN SCHAR_MAX UCHAR_MAX "
        "SHRT_MIN SHRT_MAX USHRT_MAX INT_MIN INT_MAX UINT_MAX LONG_MIN LONG_MAX ULONG_MAX ";
    static const char *const prefixes[] = {"_",       "d0_",      "D0_",      "CL_",
                                           "CLK_",    "FLT_",     "DBL_",     "FP_",
                                           "cl_khr_", "image1d_", "image2d_", "image3d_"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (starts_with(name, prefixes[i]))
            return true;
    const bool ends_in_f = length > 2 && strcmp(name + length - 2, "_F") == 0;
    return is_listed(keywords, name, length) ||
           is_listed(FLOAT64_CONSTANTS, name, ends_in_f ? length - 2 : length) ||
           is_type(" char uchar short ushort int uint long ulong half float double ", name, length);
}

d0_status d0i_check_name(const char *name, bool for_code)
{
    if (!name)
        return FAIL(D0_ERR_ARGUMENT, "an argument's name is NULL");
    const size_t length = strlen(name);
    if (length == 0 || strspn(name, WORD_CHARS) != length || strchr(DIGITS, name[0]))
        return FAIL(D0_ERR_ARGUMENT,
                    "'%s' cannot name an argument: a name has letters, digits and '_', and starts "
                    "with a letter",
                    name);
    if (length > LONGEST_NAME)
        return FAIL(D0_ERR_ARGUMENT, "the name '%s' is longer than %d characters", name,
                    LONGEST_NAME);
    if (for_code && is_reserved(name, length))
        return FAIL(D0_ERR_ARGUMENT, "the name '%s' is reserved, by dim0 or by OpenCL C", name);
    return D0_OK;
}
