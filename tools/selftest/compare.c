/* Comparing results with the host's, and saying where they first differ. */
#include "check.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct words {
    char text[200];
} words;

/* Such as "[3, 17]", or nothing at rank 0. */
static words place_of(int64_t index, d0_shape shape)
{
    words place = {""};
    int64_t stride = element_count(shape);
    for (int axis = 0; axis < shape.rank; axis++) {
        const size_t used = strlen(place.text);
        stride /= shape.dims[axis];
        snprintf(place.text + used, sizeof place.text - used, "%s%" PRId64 "%s", axis ? ", " : "[",
                 index / stride % shape.dims[axis], axis + 1 == shape.rank ? "]" : "");
    }
    return place;
}

static words value_at(const void *values, d0_type type, int64_t index)
{
    const size_t size = d0_type_size(type);
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
    } value = {.u64 = 0};
    memcpy(&value, (const char *)values + (size_t)index * size, size);
    const uint64_t bits = size == 1   ? value.u8
                          : size == 2 ? value.u16
                          : size == 4 ? value.u32
                                      : value.u64;
    const uint64_t sign = (uint64_t)1 << (8 * size - 1);
    words result;
    const int used = snprintf(result.text, sizeof result.text, "0x%0*" PRIx64, 2 * (int)size, bits);
    char *rest = result.text + used;
    const size_t room = sizeof result.text - (size_t)used;
    if (type == D0_F32)
        snprintf(rest, room, " (%.9g)", value.f32);
    else if (type == D0_F64)
        snprintf(rest, room, " (%.17g)", value.f64);
    else if (type == D0_I8 || type == D0_I16 || type == D0_I32 || type == D0_I64)
        snprintf(rest, room, " (%" PRId64 ")", (int64_t)((bits ^ sign) - sign));
    else
        snprintf(rest, room, " (%" PRIu64 ")", bits);
    return result;
}

void expect_values(const char *name, const void *found, d0_type type, d0_shape shape,
                   const void *expected)
{
    const size_t size = d0_type_size(type);
    const int64_t count = element_count(shape);
    if (memcmp(found, expected, (size_t)count * size) == 0)
        return;
    int64_t first = 0, differing = 0;
    for (int64_t i = count; i-- > 0;)
        if (memcmp((const char *)found + i * size, (const char *)expected + i * size, size) != 0) {
            first = i;
            differing++;
        }
    fail("%" PRId64 " of %" PRId64 " values differ\nfirst %s%s: expected %s, found %s", differing,
         count, name, place_of(first, shape).text, value_at(expected, type, first).text,
         value_at(found, type, first).text);
}

void expect_array(const char *name, d0_array *found, d0_type type, const void *expected)
{
    if (d0_array_type(found) != type)
        fail("%s is %s, not %s", name, d0_type_name(d0_array_type(found)), d0_type_name(type));
    const d0_shape shape = d0_array_is_ragged(found)
                               ? D0_SHAPE((int64_t)(d0_array_bytes(found) / d0_type_size(type)))
                               : d0_array_shape(found);
    expect_values(name, values_of(found), type, shape, expected);
}

void expect_close(const char *name, d0_array *found, const double *expected, double ulps,
                  double margin)
{
    const d0_type type = d0_array_type(found);
    const d0_shape shape = d0_array_shape(found);
    const void *values = values_of(found);
    for (int64_t i = 0, count = element_count(shape); i < count; i++) {
        const double value =
            type == D0_F32 ? ((const float *)values)[i] : ((const double *)values)[i];
        int exponent = 0;
        (void)frexp(expected[i], &exponent);
        const double ulp = ldexp(1, exponent - (type == D0_F32 ? FLT_MANT_DIG : DBL_MANT_DIG));
        const double error = fabs(value - expected[i]);
        if (!(error <= ulps * ulp + margin))
            fail("a value is off by %.3g ulp, where %.3g are allowed\n"
                 "first %s%s: expected %.17g, found %s",
                 error / ulp, ulps + margin / ulp, name, place_of(i, shape).text, expected[i],
                 value_at(values, type, i).text);
    }
}
