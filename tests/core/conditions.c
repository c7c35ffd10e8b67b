/* Launches that a value on the device steers: d0_when and d0_only_row. */
#include "loops.h"
#include "world.h"

#include <stdlib.h>
#include <string.h>

enum { WIDTH = 3 };

typedef struct rig {
    d0_runtime *runtime;
    d0_kernel *add, *bump_row;
    d0_array *flag, *index;
    d0_array *x, *sum;
    int64_t rows;
    int32_t *model; /* of x */
} rig;

static rig create_rig(d0_runtime *runtime, int64_t rows)
{
    return (rig){runtime,
                 make_kernel(runtime, D0_ELEMENT, "y = x + amount;"),
                 make_kernel(runtime, D0_TEAM_ROW,
                             "d0_for (j, d0_size(x)) x[j] += 100;\n"
                             "total = d0_sum(j, d0_size(x), x[j]) + d0_row;"),
                 shared_array(runtime, D0_I16, D0_SCALAR, NULL),
                 shared_array(runtime, D0_I64, D0_SCALAR, NULL),
                 counting_array(runtime, D0_SHAPE(rows, WIDTH), 0),
                 shared_array(runtime, D0_I64, D0_SCALAR, &(int64_t){-7}),
                 rows,
                 count_from(0, rows * WIDTH)};
}

/* From FIRST_STREAMED on, the rows exceed the memory limit. */
enum { RIGS = 6, FIRST_STREAMED = 4 };

static rig open_rig(int number)
{
    return number < FIRST_STREAMED
               ? create_rig(open_repeated(1 + number), 11)
               : create_rig(open_limited(1 + number - FIRST_STREAMED, 32 << 10), 9000);
}

static void close_rig(rig *self)
{
    free(self->model);
    close_runtime(self->runtime);
}

/* A set flag has a clear low byte. */
static void steer(const rig *self, bool is_set, int64_t row)
{
    ASSERT_OK(d0_array_write(self->flag, &(int16_t){is_set ? 256 : 0}, sizeof(int16_t)));
    ASSERT_OK(d0_array_write(self->index, &row, sizeof row));
}

static d0_status add_if(const rig *self, d0_array *y, d0_arg condition)
{
    return d0_launch(self->add,
                     D0_ARGS(d0_out("y", y), d0_in("x", self->x), d0_i32("amount", 5), condition));
}

static void bump_chosen_row(const rig *self)
{
    ASSERT_OK(d0_launch(self->bump_row,
                        D0_ARGS(d0_inout("x", self->x), d0_only_row(self->index),
                                d0_reduced("total", D0_I64, D0_SUM, D0_AXIS_ALL, self->sum),
                                d0_when(self->flag))));
}

/* Returns the row's sum. */
static int64_t add_to_model_row(rig *self, int64_t row, int32_t amount)
{
    int64_t sum = 0;
    for (int k = 0; k < WIDTH && row >= 0 && row < self->rows; k++)
        sum += self->model[row * WIDTH + k] += amount;
    return sum;
}

START_TEST(a_map_keeps_its_output_unless_the_flag_is_set)
{
    rig self = open_rig(_i);
    d0_array *y = counting_array(self.runtime, d0_array_shape(self.x), -40);
    ASSERT_OK(add_if(&self, y, d0_when(self.flag)));
    assert_counts_from(y, -40);
    steer(&self, true, 0);
    ASSERT_OK(add_if(&self, y, d0_when(self.flag)));
    steer(&self, false, 0);
    ASSERT_OK(add_if(&self, self.x, d0_when(self.flag)));
    assert_counts_from(y, 5);
    assert_counts_from(self.x, 0);
    close_rig(&self);
}
END_TEST

static d0_array *sum_if(const rig *self, d0_array *x, d0_axis axis, d0_array *into)
{
    d0_array *result;
    const d0_arg args[] = {d0_in("x", x), d0_when(self->flag), d0_result_type(D0_I32),
                           d0_into(into)};
    ASSERT_OK(d0_reduce(&result, make_kernel(self->runtime, D0_EXPRESSION, "x"), D0_SUM, axis,
                        d0_args_of(args, into ? 4 : 3)));
    return result;
}

static void check_reductions(rig *self)
{
    const int64_t count = self->rows * WIDTH;
    d0_array *nothing = split_array(self->runtime, D0_I32, D0_SHAPE(0, WIDTH), NULL);
    int64_t *by_row = allocate(self->rows, sizeof *by_row);
    ASSERT_VALUES(sum_if(self, self->x, D0_AXIS_ALL, self->sum), int64_t, -7);
    ASSERT_VALUES(sum_if(self, nothing, D0_AXIS_ALL, self->sum), int64_t, -7);
    ASSERT_VALUES(sum_if(self, self->x, D0_AXIS_ALL, NULL), int64_t, 0);
    ASSERT_HOLDS(sum_if(self, self->x, D0_AXIS_ROWS, NULL), by_row);
    steer(self, true, 0);
    for (int64_t row = 0; row < self->rows; row++)
        by_row[row] = add_to_model_row(self, row, 0);
    ASSERT_HOLDS(sum_if(self, self->x, D0_AXIS_ROWS, NULL), by_row);
    ASSERT_VALUES(sum_if(self, self->x, D0_AXIS_ALL, self->sum), int64_t, count * (count - 1) / 2);
    ASSERT_VALUES(sum_if(self, nothing, D0_AXIS_ALL, self->sum), int64_t, 0);
    free(by_row);
}

START_TEST(a_reduction_keeps_its_result_unless_the_flag_is_set)
{
    rig self = open_rig(_i);
    check_reductions(&self);
    close_rig(&self);
}
END_TEST

static d0_status count_rows(void *context, const d0_piece *piece)
{
    const int64_t rows = piece->rows;
    cl_mem partial;
    size_t offset;
    *(_Atomic int64_t *)context += rows;
    ASSERT_OK(d0_piece_buffer(&partial, &offset, piece, "rows"));
    ck_assert_int_eq(clEnqueueFillBuffer(piece->queue, partial, &rows, sizeof rows,
                                         offset * sizeof rows, sizeof rows, 0, NULL, NULL),
                     CL_SUCCESS);
    return D0_OK;
}

static void count_rows_if(const rig *self, _Atomic int64_t *seen)
{
    ASSERT_OK(
        d0_launch_function(self->runtime, count_rows, NULL, seen,
                           D0_ARGS(d0_in("x", self->x), d0_when(self->flag),
                                   d0_reduced("rows", D0_I64, D0_SUM, D0_AXIS_0, self->sum))));
}

START_TEST(a_host_function_is_not_called_unless_the_flag_is_set)
{
    rig self = open_rig(_i);
    _Atomic int64_t seen = 0;
    count_rows_if(&self, &seen);
    ASSERT_VALUES(self.sum, int64_t, -7);
    ck_assert_int_eq(seen, 0);
    steer(&self, true, 0);
    count_rows_if(&self, &seen);
    ASSERT_VALUES(self.sum, int64_t, self.rows);
    ck_assert_int_eq(seen, self.rows);
    close_rig(&self);
}
END_TEST

static void check_chosen_rows(rig *self)
{
    /* The last two come to row 1 in 32 bits, and in 64 once they are multiplied by the width. */
    const int64_t outside[] = {-1,        self->rows,      INT64_MAX,
                               INT64_MIN, (1LL << 32) + 1, INT64_MAX / 3 * 2 + 2};
    const int64_t stride = self->rows / 11;
    for (int i = 0; i < 11 + COUNT_OF(outside); i++) {
        const int64_t row = i < 11 ? self->rows - 1 - i * stride : outside[i - 11];
        steer(self, true, row);
        ASSERT_OK(add_if(self, self->x, d0_only_row(self->index)));
        bump_chosen_row(self);
        ASSERT_VALUES(self->sum, int64_t, add_to_model_row(self, row, 105) + (i < 11 ? row : 0));
        ASSERT_HOLDS(self->x, self->model);
    }
    steer(self, false, 1);
    bump_chosen_row(self);
    ASSERT_HOLDS(self->x, self->model);
}

START_TEST(only_the_chosen_row_changes_and_is_summed)
{
    rig self = open_rig(_i);
    check_chosen_rows(&self);
    close_rig(&self);
}
END_TEST

static void check_on_rank(member *own)
{
    rig self = create_rig(own->runtime, 11);
    check_reductions(&self);
    check_chosen_rows(&self);
    free(self.model);
}

START_TEST(ranks_are_steered_alike)
{
    run_ranks((const char *const[]){"0,0", "0", "0", NULL}, check_on_rank, NULL);
}
END_TEST

START_TEST(each_step_of_a_loop_is_steered_anew)
{
    const bool has_function = _i % 2;
    rig self = open_rig(_i / 2);
    _Atomic int64_t seen = 0;
    d0_loop *loop = begin_loop(self.runtime);
    ASSERT_OK(d0_launch(
        make_kernel(self.runtime, D0_SINGLE, "flag = d0_step % 3 << 8; index = d0_step % 13 - 1;"),
        D0_ARGS(d0_out("flag", self.flag), d0_out("index", self.index))));
    if (has_function)
        count_rows_if(&self, &seen);
    ASSERT_OK(add_if(&self, self.x, d0_only_row(self.index)));
    bump_chosen_row(&self);
    ASSERT_OK(d0_loop_end(loop));
    d0_loop_options options = D0_INIT(d0_loop_options);
    options.fusion = D0_FUSE_ALWAYS;
    ASSERT_OK(run_loop(loop, MANY_STEPS, options));

    int64_t sum = 0;
    for (int step = 0; step < MANY_STEPS; step++) {
        const int row = step % 13 - 1;
        const int64_t row_sum = add_to_model_row(&self, row, step % 3 ? 105 : 5);
        sum = step % 3 ? row_sum + (row_sum ? row : 0) : sum;
    }
    ASSERT_HOLDS(self.x, self.model);
    ASSERT_VALUES(self.sum, int64_t, sum);
    ck_assert_int_eq(seen, has_function ? MANY_STEPS / 3 * 2 * self.rows : 0);
    close_rig(&self);
}
END_TEST

START_TEST(bad_conditions_are_refused)
{
    rig self = open_rig(1);
    d0_array *const bad[] = {NULL, shared_array(self.runtime, D0_F32, D0_SCALAR, NULL),
                             shared_array(self.runtime, D0_I32, D0_SHAPE(2), NULL),
                             split_array(self.runtime, D0_I32, D0_SHAPE(1), NULL)};
    for (int i = 0; i < COUNT_OF(bad); i++) {
        ASSERT_FAILS(add_if(&self, self.x, d0_when(bad[i])), D0_ERR_ARGUMENT, "d0_when");
        ASSERT_FAILS(add_if(&self, self.x, d0_only_row(bad[i])), D0_ERR_ARGUMENT, "d0_only_row");
    }
    const d0_arg row = d0_only_row(self.index);
    const d0_arg x = d0_in("x", self.x);
    const d0_arg type = d0_result_type(D0_I32);
    d0_kernel *same = make_kernel(self.runtime, D0_EXPRESSION, "x");
    d0_array *result;
    ASSERT_FAILS(d0_launch(self.add, D0_ARGS(x, d0_when(self.flag), d0_when(self.flag))),
                 D0_ERR_ARGUMENT, "twice");
    ASSERT_FAILS(d0_reduce(&result, same, D0_SUM, D0_AXIS_ALL, D0_ARGS(x, row, type)),
                 D0_ERR_ARGUMENT, "row form");
    ASSERT_FAILS(d0_reduce(&result, self.bump_row, D0_MAX, D0_AXIS_ALL, D0_ARGS(x, row, type)),
                 D0_ERR_ARGUMENT, "D0_SUM");
    ASSERT_FAILS(d0_map(&result, same, D0_ARGS(d0_in("x", self.sum), row, type)), D0_ERR_SHAPE,
                 "rank 0");
    ASSERT_FAILS(d0_launch(make_kernel(self.runtime, D0_SINGLE, ";"), D0_ARGS(row)),
                 D0_ERR_ARGUMENT, "d0_only_row");
    ASSERT_FAILS(d0_launch_function(self.runtime, count_rows, NULL, NULL, D0_ARGS(x, row)),
                 D0_ERR_ARGUMENT, "d0_only_row");
    close_rig(&self);
}
END_TEST

void add_conditions_tests(Suite *suite)
{
    TCase *conditions = add_core_case(suite, "conditions", NULL);
    tcase_add_loop_test(conditions, a_map_keeps_its_output_unless_the_flag_is_set, 0, RIGS);
    tcase_add_loop_test(conditions, a_reduction_keeps_its_result_unless_the_flag_is_set, 0, RIGS);
    tcase_add_loop_test(conditions, a_host_function_is_not_called_unless_the_flag_is_set, 0, RIGS);
    tcase_add_loop_test(conditions, only_the_chosen_row_changes_and_is_summed, 1, RIGS);
    tcase_add_test(add_core_case(suite, "chosen row", SMALL),
                   only_the_chosen_row_changes_and_is_summed);
    tcase_add_test(conditions, ranks_are_steered_alike);
    tcase_add_loop_test(conditions, each_step_of_a_loop_is_steered_anew, 0, 6);
    tcase_add_test(conditions, bad_conditions_are_refused);
}
