#include "fill.h"

#include "document.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* Rounds to nearest, ties to even, into a binary format that is narrower than float64. */
static uint64_t narrow_float_bits(double value, int exponent_bits, int fraction_bits)
{
    const uint64_t sign = (uint64_t)(signbit(value) != 0) << (exponent_bits + fraction_bits);
    const uint64_t infinity = ((UINT64_C(1) << exponent_bits) - 1) << fraction_bits;
    if (isnan(value))
        return infinity | UINT64_C(1) << (fraction_bits - 1);
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    const uint64_t hidden_bit = UINT64_C(1) << 52;
    const uint64_t significand = (bits & (hidden_bit - 1)) | hidden_bit;
    const int exponent = (int)(bits >> 52 & 2047) - 1023 + (1 << (exponent_bits - 1)) - 1;
    const int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53)
        return sign;
    const uint64_t almost_half = (UINT64_C(1) << (dropped - 1)) - 1;
    const uint64_t kept = (significand + almost_half + (significand >> dropped & 1)) >> dropped;
    const uint64_t magnitude = ((uint64_t)larger(exponent - 1, 0) << fraction_bits) + kept;
    return sign | (magnitude < infinity ? magnitude : infinity);
}

static uint64_t float_bits(double value, element stored)
{
    if (stored.encoding == FLOAT16)
        return narrow_float_bits(value, 5, 10);
    if (stored.encoding == BFLOAT16)
        return narrow_float_bits(value, 8, 7);
    if (stored.type == D0_F32)
        return narrow_float_bits(value, 8, 23);
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static bool is_made_of(const char *text, const char *characters)
{
    return text[0] && text[strspn(text, characters)] == '\0';
}

static bool parse_float(uint64_t *bits, const json_t *value, element stored)
{
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    if (strncmp(text, "0x", 2) == 0) {
        *bits = strtoull(text, NULL, 16);
        return is_made_of(text + 2, "0123456789abcdefABCDEF") &&
               strlen(text + 2) == 2 * d0io_stored_size(stored);
    }
    double number = 0;
    if (json_is_number(value))
        number = json_number_value(value);
    else if (text_is(value, "NaN"))
        number = NAN;
    else if (text_is(value, "Infinity") || text_is(value, "+Infinity"))
        number = INFINITY;
    else if (text_is(value, "-Infinity"))
        number = -INFINITY;
    else if (is_made_of(text + (text[0] == '-'), "0123456789"))
        number = strtod(text, NULL); /* without a decimal point, the locale has no say */
    else
        return false;
    *bits = float_bits(number, stored);
    return true;
}

/* Gives the two's complement. */
static bool parse_whole_number(uint64_t *bits, bool *negative, const json_t *value)
{
    *negative = json_number_value(value) < 0;
    if (json_is_boolean(value)) {
        *bits = json_is_true(value);
    } else if (json_is_integer(value)) {
        *bits = (uint64_t)json_integer_value(value);
    } else if (json_is_real(value)) {
        const double number = json_real_value(value);
        if (number < -0x1p53 || number > 0x1p53 || (double)(int64_t)number != number)
            return false;
        *bits = (uint64_t)(int64_t)number;
    } else if (json_is_string(value) && is_made_of(json_string_value(value), "0123456789")) {
        errno = 0;
        *bits = strtoull(json_string_value(value), NULL, 10);
        return errno == 0;
    } else {
        return false;
    }
    return true;
}

static bool parse_integer(uint64_t *bits, const json_t *value, d0_type type)
{
    bool negative = false;
    if (!parse_whole_number(bits, &negative, value))
        return false;
    const bool is_signed = type == D0_I8 || type == D0_I16 || type == D0_I32 || type == D0_I64;
    const uint64_t most =
        type == D0_BOOL ? 1 : UINT64_MAX >> (64 - 8 * d0_type_size(type) + is_signed);
    return negative ? is_signed && ~*bits <= most : *bits <= most;
}

d0_status d0io_zarr_parse_fill(void *loaded, const json_t *value, element stored, const char *name)
{
    uint64_t bits = 0;
    const bool is_float = stored.type == D0_F32 || stored.type == D0_F64;
    if (!is_absent(value) &&
        !(is_float ? parse_float(&bits, value, stored) : parse_integer(&bits, value, stored.type)))
        return FAIL(D0_ERR_FORMAT, "%s: its \"fill_value\" is not a value of %s", name,
                    d0io_stored_name(stored));
    char bytes[sizeof bits];
    store_little_endian(bytes, sizeof bytes, bits);
    stored.big_endian = false;
    d0io_convert(loaded, bytes, 1, stored);
    return D0_OK;
}
