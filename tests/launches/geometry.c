/* What a card of 130 compute units would be given. Nothing runs. */
#include "launches.h"

#include <stdlib.h>

enum { UNITS = 130 };

static const int64_t SHAPES[][3] = {
    {1, 100000000, 1}, {100000000, 1, 1}, {10, 1000000, 1},  {1000000, 3, 1},
    {300, 100000, 1},  {2000, 1000, 100}, {100000, 1000, 1}, {5000, 2000, 1},
};

static d0_runtime *open_card(void)
{
    d0_options options = D0_INIT(d0_options);
    d0_runtime *runtime;
    options.devices = "0";
    options.kernel_shape = D0_KERNEL_SHAPE_GPU;
    options.flags = D0_NO_DISK_CACHE;
    spy_start((spy_settings){UNITS, .is_dry = true});
    ASSERT_OK(d0_runtime_open(&runtime, &options));
    return runtime;
}

static d0_shape shape_at(int index)
{
    return D0_SHAPE(SHAPES[index][0], SHAPES[index][1], SHAPES[index][2]);
}

static sightings collect(d0_runtime *runtime)
{
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    return spy_collect();
}

/* Code with a loop may cost anything an element, so its groups are smaller. */
static void assert_well_cut(d0_runtime *runtime, d0_shape shape, bool loops, const char *what)
{
    const sightings seen = collect(runtime);
    const int64_t elements = shape_elements(shape);
    ck_assert_msg(seen.launches > 0 && seen.groups / seen.launches >= 4L * UNITS &&
                      elements / seen.groups <= (loops ? 4096 : 32768) &&
                      seen.longest_merge <= 128 && seen.tree_launches <= 6 * seen.launches &&
                      seen.launches <= 1 + elements / 1000000,
                  "%s of %ld rows, %ld elements: %ld groups in %ld launches, then %ld launches "
                  "that merge up to %ld nodes",
                  what, (long)shape.dims[0], (long)elements, (long)seen.groups, (long)seen.launches,
                  (long)seen.tree_launches, (long)seen.longest_merge);
}

static void reduce_along_each_axis(d0_kernel *kernel, d0_array *x, d0_op op, bool loops)
{
    static const char *const names[] = {
        [D0_AXIS_ALL] = "a reduction", [D0_AXIS_0] = "columns", [D0_AXIS_ROWS] = "rows"};
    for (d0_axis axis = D0_AXIS_ALL; axis <= D0_AXIS_ROWS; axis++) {
        d0_array *result;
        ASSERT_OK(
            d0_reduce(&result, kernel, op, axis, D0_ARGS(d0_in("x", x), d0_result_type(D0_F32))));
        assert_well_cut(d0_array_runtime(x), d0_array_shape(x), loops, names[axis]);
        d0_array_free(&result);
    }
}

START_TEST(element_forms_fill_the_card)
{
    const bool loops = _i;
    d0_runtime *runtime = open_card();
    d0_kernel *kernel;
    ASSERT_OK(d0_kernel_create(&kernel, runtime, D0_EXPRESSION, "f(x)",
                               loops ? "float f(float x) { while (x > 1) x /= 2; return x; }"
                                     : "float f(float before) { return before / 2; }"));
    for (int i = 0; i < COUNT_OF(SHAPES); i++) {
        d0_array *x = split_array(runtime, D0_U8, shape_at(i), NULL);
        ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_in("x", x), d0_out("d0_result", x))));
        assert_well_cut(runtime, shape_at(i), loops, "a map");
        reduce_along_each_axis(kernel, x, D0_SUM, loops);
        reduce_along_each_axis(kernel, x, D0_ARGMAX, loops);
        d0_array_free(&x);
    }
    close_runtime(runtime);
}
END_TEST

/* One row is never cut, so fewer rows than units leave some idle. */
START_TEST(row_forms_fill_the_card)
{
    const bool has_scratch = _i / 2;
    d0_runtime *runtime = open_card();
    d0_kernel *kernel = make_kernel(runtime, _i % 2 ? D0_TEAM_ROW : D0_SERIAL_ROW, "y = x[0];");
    d0_array *sum = shared_array(runtime, D0_F32, D0_SCALAR, NULL);
    for (int i = 0; i < COUNT_OF(SHAPES); i++) {
        const int64_t rows = SHAPES[i][0];
        d0_array *x = split_array(runtime, D0_U8, shape_at(i), NULL);
        const d0_arg arguments[] = {d0_in("x", x),
                                    d0_reduced("y", D0_F32, D0_SUM, D0_AXIS_ALL, sum),
                                    d0_scratch("copy", D0_U8, SHAPES[i][1] * SHAPES[i][2])};
        ASSERT_OK(d0_launch(kernel, d0_args_of(arguments, has_scratch ? 3 : 2)));
        const sightings seen = collect(runtime);
        ck_assert_int_ge(seen.widest_grid, rows >= 1000000 ? 8L * UNITS
                                           : rows > UNITS  ? UNITS
                                                           : rows);
        ck_assert_int_le(seen.launches, 1 + rows / 1000000);
        ck_assert_int_le(seen.longest_merge, 128);
        d0_array_free(&x);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(taking_rows_fills_the_card)
{
    static const int64_t shapes[][2] = {{1, 10000000}, {1000000, 3}, {300, 100000}};
    d0_runtime *runtime = open_card();
    int64_t *indices = allocate(1000000, sizeof *indices);
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(shapes[i][0], shapes[i][1]), NULL);
        d0_array *taken;
        ASSERT_OK(d0_array_take(&taken, x, indices, shapes[i][0]));
        ck_assert_int_ge(collect(runtime).widest_grid, 4L * UNITS);
    }
    free(indices);
    close_runtime(runtime);
}
END_TEST

/* Few elements may still be much work. */
START_TEST(a_small_array_is_spread_if_its_code_loops)
{
    d0_runtime *runtime = open_card();
    d0_kernel *kernel = make_kernel(runtime, D0_ELEMENT, "for (y = x; y > 1;) y /= 2;");
    ASSERT_OK(
        d0_launch(kernel, D0_ARGS(d0_in("x", split_array(runtime, D0_U8, D0_SHAPE(50000), NULL)),
                                  d0_reduced("y", D0_F32, D0_SUM, D0_AXIS_ALL,
                                             shared_array(runtime, D0_F32, D0_SCALAR, NULL)))));
    ck_assert_int_ge(collect(runtime).widest_grid, 2L * UNITS);
    close_runtime(runtime);
}
END_TEST

void add_geometry_tests(Suite *suite)
{
    TCase *geometry = add_case(suite, "geometry", NULL);
    tcase_add_loop_test(geometry, element_forms_fill_the_card, 0, 2);
    tcase_add_loop_test(geometry, row_forms_fill_the_card, 0, 4);
    tcase_add_test(geometry, taking_rows_fills_the_card);
    tcase_add_test(geometry, a_small_array_is_spread_if_its_code_loops);
}
