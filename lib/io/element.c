#include "element.h"

#include <stdio.h>
#include <string.h>

size_t d0io_stored_size(element stored)
{
    return stored.encoding == AS_LOADED ? d0_type_size(stored.type) : 2;
}

const char *d0io_stored_name(element stored)
{
    if (stored.encoding == AS_LOADED)
        return d0_type_name(stored.type);
    return stored.encoding == FLOAT16 ? "float16" : "bfloat16";
}

static bool is_swapped(element stored)
{
    return d0io_stored_size(stored) > 1 && stored.big_endian != HOST_IS_BIG_ENDIAN;
}

bool d0io_element_is_native(element stored)
{
    return stored.encoding == AS_LOADED && stored.type != D0_BOOL && !is_swapped(stored);
}

/* ---- Conversion ---- */

/* Exact, NaN payloads included, and not at the mercy of a thread that flushes subnormals. */
static uint32_t float_bits_of_half(uint32_t half)
{
    uint32_t sign = (half & 0x8000) << 16, exponent = half >> 10 & 31, fraction = half & 1023;
    if (exponent == 31)
        return sign | 0x7f800000 | fraction << 13;
    if (exponent)
        return sign | (exponent + 112) << 23 | fraction << 13;
    float subnormal = (float)fraction * 0x1p-24F;
    uint32_t bits = 0;
    memcpy(&bits, &subnormal, sizeof bits);
    return sign | bits;
}

static void widen(char *target, const char *source, size_t count, element stored)
{
    bool swapped = is_swapped(stored);
    for (size_t i = 0; i < count; i++) {
        uint16_t narrow = 0;
        memcpy(&narrow, source + 2 * i, 2);
        if (swapped)
            narrow = __builtin_bswap16(narrow);
        uint32_t wide =
            stored.encoding == FLOAT16 ? float_bits_of_half(narrow) : (uint32_t)narrow << 16;
        memcpy(target + 4 * i, &wide, 4);
    }
}

#define SWAP_EACH(bits)                                                                            \
    for (size_t i = 0; i < count; i++) {                                                           \
        uint##bits##_t value = 0;                                                                  \
        memcpy(&value, source + i * sizeof value, sizeof value);                                   \
        value = __builtin_bswap##bits(value);                                                      \
        memcpy(target + i * sizeof value, &value, sizeof value);                                   \
    }

static void swap(char *target, const char *source, size_t count, size_t size)
{
    if (size == 2) {
        SWAP_EACH(16)
    } else if (size == 4) {
        SWAP_EACH(32)
    } else {
        SWAP_EACH(64)
    }
}

void d0io_convert(void *target, const void *source, size_t count, element stored)
{
    if (stored.encoding != AS_LOADED) {
        widen(target, source, count, stored);
    } else if (stored.type == D0_BOOL) {
        for (size_t i = 0; i < count; i++)
            ((char *)target)[i] = ((const char *)source)[i] != 0;
    } else if (is_swapped(stored)) {
        swap(target, source, count, d0_type_size(stored.type));
    } else if (target != source && count) {
        memcpy(target, source, count * d0_type_size(stored.type));
    }
}

void *d0io_stored_place(void *target, size_t count, element stored)
{
    return (char *)target + count * (d0_type_size(stored.type) - d0io_stored_size(stored));
}

/* ---- NumPy's type strings ---- */

static const char *const type_codes[] = {
    [D0_BOOL] = "b1", [D0_I8] = "i1",  [D0_U8] = "u1",  [D0_I16] = "i2",
    [D0_U16] = "u2",  [D0_I32] = "i4", [D0_U32] = "u4", [D0_I64] = "i8",
    [D0_U64] = "u8",  [D0_F32] = "f4", [D0_F64] = "f8",
};

static const char *foreign_type_name(const char *code)
{
    static const struct {
        const char *prefix;
        const char *name;
    } types[] = {
        {"f12", "long double"}, {"f16", "long double"},
        {"c", "complex"},       {"O", "object (a pickle)"},
        {"S", "byte string"},   {"U", "Unicode string"},
        {"V", "void"},          {"M", "datetime64"},
        {"m", "timedelta64"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strncmp(code, types[i].prefix, strlen(types[i].prefix)) == 0)
            return types[i].name;
    return "unknown";
}

d0_status d0io_element_from_descr(element *stored, const char *descr, const char *name)
{
    const char *code = descr[0] && strchr("<>|=", descr[0]) ? descr + 1 : descr;
    bool big_endian = descr[0] == '>' || (descr[0] != '<' && HOST_IS_BIG_ENDIAN);
    if (strcmp(code, "f2") == 0) {
        *stored = (element){D0_F32, FLOAT16, big_endian};
        return D0_OK;
    }
    for (int type = D0_BOOL; type <= D0_F64; type++) {
        if (strcmp(code, type_codes[type]) == 0) {
            *stored = (element){(d0_type)type, AS_LOADED, big_endian};
            return D0_OK;
        }
    }
    return FAIL(D0_ERR_FORMAT, "%s: its type '%.40s', %s, is not supported; " TYPE_ADVICE, name,
                descr, foreign_type_name(code));
}

void d0io_descr_of(char descr[MAX_DESCR_BYTES], d0_type type)
{
    char order = HOST_IS_BIG_ENDIAN ? '>' : '<';
    snprintf(descr, MAX_DESCR_BYTES, "%c%s", d0_type_size(type) == 1 ? '|' : order,
             type_codes[type]);
}
