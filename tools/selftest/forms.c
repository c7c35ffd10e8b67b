/* Each form of kernel. */
#include "staples.h"

#include <inttypes.h>
#include <math.h>

static void check_expression(const trial *self)
{
    (void)self;
    static const int64_t shapes[][3] = {{2, 2, 2}, {37, 11, 101}, {3, 7, 5003}, {20011, 2, 3}};
    d0_kernel *misfit = kernel_of(D0_EXPRESSION, "fabs(a * w - b) + fma(a, b, t)", NULL);
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        const d0_shape shape = d0_shape_of(3, shapes[i]);
        const int64_t count = element_count(shape), width = shapes[i][2];
        const float *a = random_values(D0_F32, count), *b = random_values(D0_F32, count);
        const float *w = random_values(D0_F32, width), t = 0.1f;
        float *expected = zeros(count, sizeof *expected);
        for (int64_t j = 0; j < count; j++)
            expected[j] = fabsf(a[j] * w[j % width] - b[j]) + fmaf(a[j], b[j], t);
        about("%" PRId64 " x %" PRId64 " x %" PRId64, shapes[i][0], shapes[i][1], width);
        d0_array **result = array_handle();
        MUST(d0_map(result, misfit,
                    D0_ARGS(d0_in("a", split_array(D0_F32, shape, a)),
                            d0_in("b", split_array(D0_F32, shape, b)),
                            d0_shared("w", shared_array(D0_F32, D0_SHAPE(width), w)),
                            d0_f32("t", t))));
        expect_array("result", *result, D0_F32, expected);
    }
}

static void check_element(const trial *self)
{
    (void)self;
    enum { ROWS = 131, LINES = 7, WIDTH = 53, COUNT = ROWS * LINES * WIDTH, ENTRIES = 17 };
    static const char helpers[] = "float blend(float a, float b) { return a + 0.25f * (b - a); }";
    static const char code[] = "place = (d0_rows - d0_row) * 1000000 + d0_index(1) * 1000 +\n"
                               "        d0_extent(2) - d0_index(2);\n"
                               "if (x < 0) return;\n"
                               "x = blend(x, entries[d0_position % d0_size(entries)]) * gain;\n"
                               "is_large = x > 0.5f;";
    const d0_shape shape = D0_SHAPE(ROWS, LINES, WIDTH);
    float *x = random_values(D0_F32, COUNT);
    const float *gain = random_values(D0_F32, ROWS), *entries = random_values(D0_F32, ENTRIES);
    d0_array *xs = split_array(D0_F32, shape, x), *places = split_array(D0_I64, shape, NULL);
    d0_array *flags = split_array(D0_BOOL, shape, random_values(D0_BOOL, COUNT));
    MUST(d0_launch(kernel_of(D0_ELEMENT, code, helpers),
                   D0_ARGS(d0_inout("x", xs), d0_out("place", places), d0_out("is_large", flags),
                           d0_in("gain", split_array(D0_F32, D0_SHAPE(ROWS), gain)),
                           d0_table("entries", shared_array(D0_F32, D0_SHAPE(ENTRIES), entries)))));
    int64_t *place = zeros(COUNT, sizeof *place);
    uint8_t *is_large = zeros(COUNT, sizeof *is_large);
    for (int i = 0; i < COUNT; i++) {
        const int row = i / (LINES * WIDTH), position = i % (LINES * WIDTH);
        place[i] = (ROWS - row) * 1000000 + position / WIDTH * 1000 + WIDTH - position % WIDTH;
        if (x[i] < 0)
            continue;
        x[i] = (x[i] + 0.25f * (entries[position % ENTRIES] - x[i])) * gain[row];
        is_large[i] = x[i] > 0.5f;
    }
    expect_array("place", places, D0_I64, place);
    expect_array("x", xs, D0_F32, x);
    expect_array("is_large", flags, D0_BOOL, is_large);
}

static void check_serial_row(const trial *self)
{
    (void)self;
    enum { ROWS = 2053, LENGTH = 45 };
    static const char code[] = "const long n = d0_size(x);\n"
                               "float run = 0;\n"
                               "for (long j = 0; j < n; j++) runs[j] = run = run * 0.75f + x[j];\n"
                               "for (long j = 0; j < n; j++) y[j] = runs[n - 1 - j];\n"
                               "last = run * (d0_row % 5 + 1);";
    const d0_shape shape = D0_SHAPE(ROWS, LENGTH);
    const float *x = random_values(D0_F32, ROWS * LENGTH);
    float *y = zeros(ROWS * LENGTH, sizeof *y), *last = zeros(ROWS, sizeof *last);
    for (int row = 0; row < ROWS; row++) {
        float run = 0;
        for (int j = 0; j < LENGTH; j++)
            y[row * LENGTH + LENGTH - 1 - j] = run = run * 0.75f + x[row * LENGTH + j];
        last[row] = run * (float)(row % 5 + 1);
    }
    d0_array *ys = split_array(D0_F32, shape, NULL), *total = shared_array(D0_F32, D0_SCALAR, NULL);
    MUST(d0_launch(kernel_of(D0_SERIAL_ROW, code, NULL),
                   D0_ARGS(d0_in("x", split_array(D0_F32, shape, x)), d0_out("y", ys),
                           d0_scratch("runs", D0_F32, LENGTH),
                           d0_reduced("last", D0_F32, D0_SUM, D0_AXIS_ALL, total))));
    expect_array("y", ys, D0_F32, y);
    expect_array("total", total, D0_F32,
                 reduce_on_host(D0_SUM, D0_AXIS_ALL, (table){D0_F32, ROWS, 1, last}));
}

static float reduce_floats(d0_op op, const float *values, int64_t count)
{
    return *(float *)reduce_on_host(op, D0_AXIS_ALL, (table){D0_F32, 1, count, values});
}

static void check_team_row(const trial *self)
{
    (void)self;
    /* The sum reads what other members of the team wrote. */
    static const char code[] = "const long n = d0_size(x);\n"
                               "const float top = d0_max(j, n, x[j]);\n"
                               "d0_for (j, n) y[j] = (x[j] - top) * x[j];\n"
                               "const float total = d0_sum(j, n, y[n - 1 - j]);\n"
                               "d0_once { y[0] = total; }";
    static const int64_t shapes[][2] = {{301, 5}, {67, 200}, {41, 1000}, {5, 9001}};
    d0_kernel *team = kernel_of(D0_TEAM_ROW, code, NULL);
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        const int64_t rows = shapes[i][0], n = shapes[i][1];
        const float *x = random_values(D0_F32, rows * n);
        float *y = zeros(rows * n, sizeof *y), *reversed = zeros(n, sizeof *reversed);
        for (int64_t start = 0; start < rows * n; start += n) {
            const float top = reduce_floats(D0_MAX, x + start, n);
            for (int64_t j = 0; j < n; j++)
                reversed[n - 1 - j] = y[start + j] = (x[start + j] - top) * x[start + j];
            y[start] = reduce_floats(D0_SUM, reversed, n);
        }
        about("%" PRId64 " x %" PRId64, rows, n);
        d0_array *ys = split_array(D0_F32, D0_SHAPE(rows, n), NULL);
        MUST(d0_launch(
            team, D0_ARGS(d0_in("x", split_array(D0_F32, D0_SHAPE(rows, n), x)), d0_out("y", ys))));
        expect_array("y", ys, D0_F32, y);
    }
}

static void check_single(const trial *self)
{
    (void)self;
    enum { LENGTH = 33, LAUNCHES = 3 };
    static const char code[] = "for (long j = 0; j < d0_size(state); j++)\n"
                               "    state[j] = level = level * 0.5f + state[j];\n"
                               "launches += 1;";
    float *state = random_values(D0_F32, LENGTH), level = 1;
    d0_array *states = shared_array(D0_F32, D0_SHAPE(LENGTH), state);
    d0_array *levels = shared_array(D0_F32, D0_SCALAR, &level);
    d0_array *launches = shared_array(D0_I32, D0_SCALAR, NULL);
    d0_kernel *single = kernel_of(D0_SINGLE, code, NULL);
    for (int i = 0; i < LAUNCHES; i++) {
        MUST(d0_launch(single, D0_ARGS(d0_inout("state", states), d0_inout("level", levels),
                                       d0_inout("launches", launches))));
        for (int j = 0; j < LENGTH; j++)
            state[j] = level = level * 0.5f + state[j];
    }
    expect_array("launches", launches, D0_I32, &(int32_t){LAUNCHES});
    expect_array("state", states, D0_F32, state);
    expect_array("level", levels, D0_F32, &level);
}

static void check_raw(const trial *self)
{
    enum { ROWS = 1009, WIDTH = 32 };
    static const char source[] =
        "kernel void mirror(global const uint *x, global uint *y, long first, local uint *row)\n"
        "{\n"
        "    const size_t own = get_local_id(0);\n"
        "    row[own] = x[get_global_id(0)];\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    y[get_global_id(0)] = row[get_local_size(0) - 1 - own] + first + get_group_id(0);\n"
        "}\n";
    const d0_shape shape = D0_SHAPE(ROWS, WIDTH);
    const uint32_t *x = random_values(D0_U32, ROWS * WIDTH);
    uint32_t *y = zeros(ROWS * WIDTH, sizeof *y);
    for (uint32_t i = 0; i < ROWS * WIDTH; i++)
        y[i] = x[i - i % WIDTH + WIDTH - 1 - i % WIDTH] + i / WIDTH;
    d0_kernel *mirror = NULL;
    d0_array *ys = split_array(D0_U32, shape, NULL);
    MUST(d0_kernel_raw(&mirror, self->runtime, source, "mirror", NULL));
    MUST(d0_launch(mirror,
                   D0_ARGS(d0_in("x", split_array(D0_U32, shape, x)), d0_out("y", ys),
                           d0_piece_first_row(D0_I64, 1), d0_local(WIDTH * sizeof *x),
                           d0_work_items(D0_SHAPE(WIDTH), 0), d0_work_group(D0_SHAPE(WIDTH)))));
    d0_kernel_free(&mirror);
    expect_array("y", ys, D0_U32, y);
}

enum { COPIED_WIDTH = 19 };

static d0_status copy_piece(void *context, const d0_piece *piece)
{
    (void)context;
    cl_mem x = NULL, y = NULL;
    size_t from = 0, to = 0;
    d0_status status = d0_piece_buffer(&x, &from, piece, "x");
    if (status == D0_OK)
        status = d0_piece_buffer(&y, &to, piece, "y");
    if (status != D0_OK)
        return status;
    const cl_int code =
        clEnqueueCopyBuffer(piece->queue, x, y, from * sizeof(float), to * sizeof(float),
                            (size_t)piece->rows * COPIED_WIDTH * sizeof(float), 0, NULL, NULL);
    return code == CL_SUCCESS ? D0_OK
                              : d0_error_set(D0_ERR_DRIVER, "clEnqueueCopyBuffer gives %d", code);
}

static void check_host_function(const trial *self)
{
    const d0_shape shape = D0_SHAPE(1013, COPIED_WIDTH);
    const float *x = random_values(D0_F32, element_count(shape));
    d0_array *ys = split_array(D0_F32, shape, NULL);
    MUST(d0_launch_function(self->runtime, copy_piece, NULL, NULL,
                            D0_ARGS(d0_in("x", split_array(D0_F32, shape, x)), d0_out("y", ys))));
    expect_array("y", ys, D0_F32, x);
}

static void check_conditions(const trial *self)
{
    (void)self;
    const d0_shape shape = D0_SHAPE(509, 33);
    const int64_t count = element_count(shape);
    const float *x = random_values(D0_F32, count), *before = random_values(D0_F32, count);
    d0_array *xs = split_array(D0_F32, shape, x), *ys = split_array(D0_F32, shape, before);
    d0_kernel *scaling = scaling_kernel();
    for (int32_t flag = 0; flag <= 256; flag += 256) {
        const d0_arg when = d0_when(shared_array(D0_I32, D0_SCALAR, &flag));
        about("with a flag of %d", flag);
        MUST(launch_scaling(scaling, ys, xs, &when));
        expect_array("y", ys, D0_F32, flag ? scale_on_host(x, count) : before);
    }
}

const check form_checks[] = {
    {"expression", "An expression with broadcasting, and its type", .run = check_expression},
    {"element", "Statements with indices, a table, a helper and several outputs",
     .run = check_element},
    {"serial-row", "Sequential code with scratch and a reduced value", .run = check_serial_row},
    {"team-row", "Team loops and reductions, on short and long rows", .run = check_team_row},
    {"single", "Code that runs once, on shared arrays", .run = check_single},
    {"raw", "An unchanged kernel with local memory and a barrier", .run = check_raw},
    {"host-function", "The caller's own OpenCL command on each piece", .run = check_host_function},
    {"condition", "A launch that a flag on the device decides", .run = check_conditions},
    {.name = NULL},
};
