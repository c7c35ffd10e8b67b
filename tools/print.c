#include "print.h"

#include <dim0/dim0.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- The shortest decimal ---- */

/* digits × 10^exponent */
typedef struct decimal {
    uint64_t digits;
    int exponent;
} decimal;

static decimal rounded(double magnitude, int precision)
{
    char text[40];
    (void)snprintf(text, sizeof text, "%.*e", precision - 1, magnitude);
    decimal result = {0, 0};
    const char *letter = text;
    for (; *letter != 'e'; letter++)
        if (*letter >= '0' && *letter <= '9')
            result.digits = result.digits * 10 + (uint64_t)(*letter - '0');
    result.exponent = (int)strtol(letter + 1, NULL, 10) - (precision - 1);
    return result;
}

/* Many readers, NumPy among them, reach float32 by way of float64, which rounds twice. */
static bool reads_back(decimal number, double magnitude, d0_type type)
{
    char text[40];
    (void)snprintf(text, sizeof text, "%" PRIu64 "e%d", number.digits, number.exponent);
    if (type == D0_F64)
        return strtod(text, NULL) == magnitude;
    return strtof(text, NULL) == (float)magnitude && (float)strtod(text, NULL) == (float)magnitude;
}

/* The result may end in zeros. */
static decimal shortest(double magnitude, d0_type type)
{
    /* If fewer digits than these identify a normal number, rounding to these finds them. */
    int precision = type == D0_F64 ? DBL_DIG : FLT_DIG;
    if (magnitude < (type == D0_F64 ? DBL_MIN : FLT_MIN))
        precision = 1;
    for (; precision < DBL_DECIMAL_DIG; precision++) {
        decimal nearest = rounded(magnitude, precision);
        if (reads_back(nearest, magnitude, type))
            return nearest;
        /* A power of two stands for a range that reaches further up than down. */
        decimal above = {nearest.digits + 1, nearest.exponent};
        if (reads_back(above, magnitude, type))
            return above;
    }
    return rounded(magnitude, DBL_DECIMAL_DIG);
}

static void print_decimal(decimal number)
{
    static const char zeros[] = "0000000000000000";
    for (; number.digits % 10 == 0; number.digits /= 10)
        number.exponent++;
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, number.digits);
    int before_point = length + number.exponent;

    if (before_point < -3 || before_point > 16)
        printf("%c%s%se%+03d", digits[0], length > 1 ? "." : "", digits + 1, before_point - 1);
    else if (before_point <= 0)
        printf("0.%.*s%s", -before_point, zeros, digits);
    else if (number.exponent >= 0)
        printf("%s%.*s", digits, number.exponent, zeros);
    else
        printf("%.*s.%s", before_point, digits, digits + before_point);
}

void print_float(double value, d0_type type)
{
    if (isnan(value)) {
        fputs("nan", stdout);
        return;
    }
    if (signbit(value))
        putchar('-');
    if (isinf(value))
        fputs("inf", stdout);
    else if (value == 0)
        putchar('0');
    else
        print_decimal(shortest(fabs(value), type));
}

/* ---- Arrays ---- */

static void print_element(const char *bytes, d0_type type)
{
    union {
        int8_t i8;
        uint8_t u8;
        int16_t i16;
        uint16_t u16;
        int32_t i32;
        uint32_t u32;
        int64_t i64;
        uint64_t u64;
        float f32;
        double f64;
    } value = {.u64 = 0};
    memcpy(&value, bytes, d0_type_size(type));

    if (type == D0_F32 || type == D0_F64)
        print_float(type == D0_F32 ? value.f32 : value.f64, type);
    else if (type == D0_BOOL || type == D0_U8 || type == D0_U16)
        printf("%d", type == D0_U16 ? value.u16 : value.u8);
    else if (type == D0_I8 || type == D0_I16)
        printf("%d", type == D0_I16 ? value.i16 : value.i8);
    else if (type == D0_U32 || type == D0_U64)
        printf("%" PRIu64, type == D0_U64 ? value.u64 : value.u32);
    else
        printf("%" PRId64, type == D0_I64 ? value.i64 : value.i32);
}

/* Lengths are in elements. */
typedef struct page {
    d0_type type;
    int64_t row_length, line_length, matrix_length;
} page;

static d0_status print_rows(void *context, int64_t first_row, int64_t rows, const void *data)
{
    const page *layout = context;
    const char *element = data;
    int64_t end = (first_row + rows) * layout->row_length;
    for (int64_t i = first_row * layout->row_length; i < end && !ferror(stdout); i++) {
        if (i > 0 && i % layout->matrix_length == 0)
            putchar('\n');
        print_element(element, layout->type);
        putchar((i + 1) % layout->line_length == 0 ? '\n' : ' ');
        element += d0_type_size(layout->type);
    }
    if (ferror(stdout) || fflush(stdout) != 0)
        return d0_error_set(D0_ERR_IO, "cannot write to standard output: %s", strerror(errno));
    return D0_OK;
}

/* A sink would get this rank's rows alone. */
static d0_status print_rows_of_ranks(d0_array *array, page *layout)
{
    enum { WINDOW_BYTES = 4 << 20 };
    const int64_t rows = d0_array_shape(array).dims[0];
    const int64_t row_bytes = layout->row_length * (int64_t)d0_type_size(layout->type);
    const int64_t window = WINDOW_BYTES / (row_bytes + 1) + 1;
    void *data = malloc((size_t)(window * row_bytes) + 1);
    d0_status status = data ? D0_OK : d0_error_set(D0_ERR_MEMORY, "out of memory");
    for (int64_t first = 0; first < rows && data && !status; first += window) {
        const int64_t count = rows - first < window ? rows - first : window;
        status = d0_array_read_rows(array, first, count, data, (size_t)(count * row_bytes));
        if (!status && d0_runtime_rank(d0_array_runtime(array)) == 0)
            status = print_rows(layout, first, count, data);
    }
    free(data);
    return status;
}

d0_status print_array(d0_array *array)
{
    d0_shape shape = d0_array_shape(array);
    page layout = {d0_array_type(array), 1, 1, INT64_MAX};
    for (int axis = 1; axis < shape.rank; axis++)
        layout.row_length *= shape.dims[axis];
    if (shape.rank >= 2) {
        layout.line_length = shape.dims[shape.rank - 1];
        layout.matrix_length = shape.dims[shape.rank - 2] * layout.line_length;
    }

    if (d0_runtime_rank_count(d0_array_runtime(array)) > 1 && d0_array_placement(array) == D0_SPLIT)
        return print_rows_of_ranks(array, &layout);
    d0_event *printed = NULL;
    d0_status status = d0_array_to_sink(&printed, array, print_rows, &layout);
    if (!status)
        status = d0_event_wait(printed, D0_FOREVER);
    d0_event_free(&printed);
    return status;
}
