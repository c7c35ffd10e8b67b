#include "ragged.h"

#include <stdlib.h>
#include <string.h>

layout layout_from(int64_t rows, const int64_t *lengths)
{
    layout self = {rows, 0, allocate(rows, sizeof(int64_t)), allocate(rows + 1, sizeof(int64_t))};
    for (int64_t row = 0; row < rows; row++) {
        self.lengths[row] = lengths[row];
        self.offsets[row + 1] = self.entries += lengths[row];
    }
    return self;
}

static int64_t draw_length(spread kind, int64_t row, int64_t rows, uint64_t *state)
{
    switch (kind) {
    case ALL_EMPTY:
        return 0;
    case ONE_HUGE_ROW:
        return row == rows / 2 ? 9000 + random_below(state, 999) : random_below(state, 3);
    case EMPTY_ENDS:
        return row < 3 || row >= rows - 3 ? 0 : random_below(state, 9);
    case LONG_FIRST:
        return row < rows / 10 ? 90 + random_below(state, 9) : random_below(state, 2);
    case LARGE:
        return row % 1500 == 700 ? 6000 : row % 7 == 0 ? 0 : random_below(state, 100);
    case MIXED:
        return random_below(state, 4) == 0 ? 0 : random_below(state, 150);
    default:
        return 1 + random_below(state, 5);
    }
}

layout layout_of(spread kind, uint64_t seed)
{
    static const int64_t row_counts[] = {
        [NO_ROWS] = 0,     [ALL_EMPTY] = 5,    [ONE_ROW] = 1, [TWO_ROWS] = 2, [ONE_HUGE_ROW] = 9,
        [EMPTY_ENDS] = 13, [LONG_FIRST] = 400, [MIXED] = 77,  [LARGE] = 5000};
    const int64_t rows = row_counts[kind];
    int64_t *lengths = allocate(rows, sizeof *lengths);
    for (int64_t row = 0; row < rows; row++)
        lengths[row] = draw_length(kind, row, rows, &seed);
    layout self = layout_from(rows, lengths);
    free(lengths);
    return self;
}

void free_layout(layout *self)
{
    free(self->lengths);
    free(self->offsets);
}

d0_array *counting_ragged(d0_runtime *runtime, const layout *rows, d0_shape entry, int32_t first)
{
    d0_shape shape = {entry.rank + 2, {rows->rows, D0_RAGGED}};
    memcpy(shape.dims + 2, entry.dims, (size_t)entry.rank * sizeof *entry.dims);
    const int64_t count = rows->entries * shape_elements(entry);
    int32_t *values = count_from(first, count);
    d0_array *array;
    ASSERT_OK(d0_ragged_from_lengths(&array, runtime, D0_I32, shape, rows->lengths, values,
                                     (size_t)count * sizeof *values));
    free(values);
    return array;
}

void assert_lengths(d0_array *array, const layout *rows)
{
    const size_t bytes = (size_t)rows->rows * sizeof(int64_t);
    int64_t *read = allocate(rows->rows + 1, sizeof *read);
    int64_t longest = 0;
    ck_assert(d0_array_is_ragged(array));
    ck_assert_int_eq(d0_array_shape(array).dims[0], rows->rows);
    ck_assert_int_eq(d0_array_shape(array).dims[1], D0_RAGGED);
    ck_assert_int_eq(d0_ragged_entries(array), rows->entries);
    ASSERT_OK(d0_ragged_read_offsets(array, read, bytes + sizeof *read));
    ck_assert_mem_eq(read, rows->offsets, bytes + sizeof *read);
    ASSERT_OK(d0_ragged_read_lengths(array, read, bytes));
    for (int64_t row = 0; row < rows->rows; row++) {
        ck_assert_int_eq(read[row], rows->lengths[row]);
        longest = read[row] > longest ? read[row] : longest;
    }
    ck_assert_int_eq(d0_ragged_longest(array), longest);
    free(read);
}

static const char SERIAL_CODE[] = "for (long j = 0; j < d0_size(x); j++) sums += x[j];\n"
                                  "for (long i = 0; i < d0_length(y); i++)\n"
                                  "    y[i] = as_int(x[i * d0_dim(x, 2) + 1]) ^ key;\n"
                                  "for (long j = 0; j < d0_size(z); j++)\n"
                                  "    z[j] += d0_length(x) + 3 * d0_dim(z, 1) + d0_dim(x, 0);\n"
                                  "total = sums;";

static const char TEAM_CODE[] = "sums = d0_sum(j, d0_size(x), x[j]);\n"
                                "d0_for (i, d0_length(y))\n"
                                "    y[i] = as_int(x[i * d0_dim(x, 2) + 1]) ^ key;\n"
                                "d0_for (j, d0_size(z))\n"
                                "    z[j] += d0_length(x) + 3 * d0_dim(z, 1) + d0_dim(x, 0);\n"
                                "total = sums;";

/* A team's sum has a promised order, which these show. A plain loop's has none, so it gets values
 * whose sum is exact. */
static float *job_values(d0_form form, int64_t count)
{
    uint64_t state = 21;
    float *values = telling_values(&state, D0_F32, D0_SUM, count);
    for (int64_t i = 0; i < count && form == D0_SERIAL_ROW; i++)
        values[i] = (float)(1 + random_below(&state, 99));
    return values;
}

job make_job(d0_runtime *runtime, d0_form form, spread kind)
{
    job self = {.form = form, .x_rows = layout_of(kind, 1), .z_rows = layout_of(kind, 2)};
    const int64_t rows = self.x_rows.rows;
    self.x_values = job_values(form, 2 * self.x_rows.entries);
    self.kernel = make_kernel(runtime, form, form == D0_TEAM_ROW ? TEAM_CODE : SERIAL_CODE);
    ASSERT_OK(d0_ragged_from_offsets(&self.x, runtime, D0_F32, D0_SHAPE(rows, D0_RAGGED, 2),
                                     self.x_rows.offsets, self.x_values,
                                     (size_t)self.x_rows.entries * 2 * sizeof(float)));
    ASSERT_OK(d0_ragged_create_like(&self.y, self.x, D0_I32, D0_SHAPE(rows, D0_RAGGED)));
    self.z = counting_ragged(runtime, &self.z_rows, D0_SCALAR, 0);
    self.keys = counting_array(runtime, D0_SHAPE(rows), 5);
    self.sums = split_array(runtime, D0_F32, D0_SHAPE(rows), NULL);
    self.total = shared_array(runtime, D0_F32, D0_SCALAR, NULL);
    return self;
}

void free_job(job *self)
{
    d0_array **arrays[] = {&self->x, &self->y, &self->z, &self->keys, &self->sums, &self->total};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        d0_array_free(arrays[i]);
    d0_kernel_free(&self->kernel);
    free_layout(&self->x_rows);
    free_layout(&self->z_rows);
    free(self->x_values);
}

d0_status try_job(const job *self, int64_t first_row, int64_t rows, d0_args extra)
{
    d0_array *parts[] = {self->x, self->y, self->z, self->keys, self->sums};
    for (int i = 0; i < COUNT_OF(parts); i++)
        ASSERT_OK(d0_array_view_rows(&parts[i], parts[i], first_row, rows));
    d0_arg args[8] = {
        d0_in("x", parts[0]),     d0_out("y", parts[1]),
        d0_inout("z", parts[2]),  d0_in("key", parts[3]),
        d0_out("sums", parts[4]), d0_reduced("total", D0_F32, D0_SUM, D0_AXIS_ALL, self->total)};
    size_t count = 6;
    for (size_t i = 0; i < extra.count; i++)
        args[count++] = extra.items[i];
    const d0_status status = d0_launch(self->kernel, d0_args_of(args, count));
    for (int i = 0; i < COUNT_OF(parts); i++)
        d0_array_free(&parts[i]);
    return status;
}

static float ordered_sum(const float *values, int64_t rows, int64_t columns)
{
    if (rows * columns == 0)
        return 0;
    float *reduced =
        reference_reduce((host_matrix){D0_F32, rows, columns, values}, D0_SUM, D0_AXIS_ALL);
    const float sum = *reduced;
    free(reduced);
    return sum;
}

/* `launch_rows` is what the kernel saw as d0_dim(x, 0). */
static void assert_outputs(const job *self, int64_t first_row, int64_t rows, int runs,
                           int64_t launch_rows)
{
    const layout *x = &self->x_rows;
    const layout *z = &self->z_rows;
    float *sums = allocate(x->rows, sizeof *sums);
    int32_t *y_values = allocate(x->entries, sizeof *y_values);
    int32_t *z_values = count_from(0, z->entries);
    for (int64_t row = first_row; row < first_row + rows; row++) {
        sums[row] = ordered_sum(self->x_values + 2 * x->offsets[row], 1, 2 * x->lengths[row]);
        for (int64_t i = x->offsets[row]; i < x->offsets[row + 1]; i++) {
            memcpy(&y_values[i], &self->x_values[2 * i + 1], sizeof *y_values);
            y_values[i] ^= (int32_t)(5 + row);
        }
        for (int64_t i = z->offsets[row]; i < z->offsets[row + 1]; i++)
            z_values[i] += (int32_t)(runs * (x->lengths[row] + 3 * z->lengths[row] + launch_rows));
    }
    ASSERT_HOLDS(self->x, self->x_values);
    ASSERT_HOLDS(self->y, y_values);
    ASSERT_HOLDS(self->z, z_values);
    ASSERT_HOLDS(self->sums, sums);
    ASSERT_VALUES(self->total, float, ordered_sum(sums + first_row, rows, 1));
    free(sums);
    free(y_values);
    free(z_values);
}

void assert_job(const job *self, int64_t first_row, int64_t rows, int runs)
{
    assert_outputs(self, first_row, rows, runs, rows);
}

void assert_job_chose(const job *self, int64_t row)
{
    assert_outputs(self, row, 1, 1, self->x_rows.rows);
}

void check_job(const job *self)
{
    ASSERT_OK(try_job(self, 0, self->x_rows.rows, NO_ARGS));
    assert_job(self, 0, self->x_rows.rows, 1);
}
