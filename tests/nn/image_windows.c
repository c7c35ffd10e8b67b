/* Which windows and images the layers take. */
#include "image_reference.h"

static void assert_image_shape(const d0_node *y, int64_t channels, int64_t height, int64_t width)
{
    const d0_shape shape = d0_node_shape(y);
    ck_assert_int_eq(shape.rank, 3);
    ck_assert_int_eq(shape.dims[0], channels);
    ck_assert_int_eq(shape.dims[1], height);
    ck_assert_int_eq(shape.dims[2], width);
}

START_TEST(zeros_in_a_window_are_defaults)
{
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(3, 9, 7)), *y = NULL;
    ASSERT_OK(d0_nn_conv2d(&y, x, "conv", 5, d0_square_window(3, 0, 0), NULL));
    assert_image_shape(y, 5, 7, 5);
    ASSERT_OK(d0_nn_max_pool2d(&y, x, d0_square_window(2, 0, 0)));
    assert_image_shape(y, 3, 4, 3);
    ASSERT_OK(d0_nn_avg_pool2d(&y, x, d0_square_window(0, 0, 0)));
    assert_image_shape(y, 3, 1, 1);
    ASSERT_OK(d0_nn_avg_pool2d(&y, x, (d0_window){.size = {3, 0}}));
    assert_image_shape(y, 3, 3, 1);
    d0_graph_free(&graph);
}
END_TEST

START_TEST(bad_windows_and_images_are_refused)
{
    const d0_window fine = d0_square_window(3, 1, 1);
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(3, 4, 6)), *labels = NULL, *y = NULL;
    d0_node *flat = input_of(graph, "flat", D0_SHAPE(72));
    ASSERT_OK(d0_nn_input(&labels, graph, "labels", D0_I64, D0_SHAPE(3, 4, 6)));

    ASSERT_FAILS(d0_nn_conv2d(&y, flat, "c1", 2, fine, NULL), D0_ERR_SHAPE, "c1", "(72", "image");
    ASSERT_FAILS(d0_nn_avg_pool2d(&y, flat, fine), D0_ERR_SHAPE, "avg_pool2d", "(72", "image");
    ASSERT_FAILS(d0_nn_conv2d(&y, x, "c1", 2, d0_square_window(7, 1, 1), NULL), D0_ERR_SHAPE, "c1",
                 "7 by 7", "(3, 4, 6)", "1 by 1");
    ASSERT_FAILS(d0_nn_max_pool2d(&y, x, (d0_window){.size = {2, 7}}), D0_ERR_SHAPE, "max_pool2d",
                 "2 by 7", "(3, 4, 6)");
    ASSERT_FAILS(d0_nn_max_pool2d(&y, x, d0_square_window(3, 1, 2)), D0_ERR_ARGUMENT, "half");
    ASSERT_FAILS(d0_nn_avg_pool2d(&y, x, d0_square_window(3, 1, 2)), D0_ERR_ARGUMENT, "half");
    ASSERT_FAILS(d0_nn_conv2d(&y, x, "c1", 2, d0_square_window(0, 1, 0), NULL), D0_ERR_ARGUMENT,
                 "c1", "size 0 by 0");
    ASSERT_FAILS(d0_nn_max_pool2d(&y, x, d0_square_window(2, -1, 0)), D0_ERR_ARGUMENT, "stride -1");
    ASSERT_FAILS(d0_nn_conv2d(&y, x, "c1", 2, d0_square_window(1, 1, -1), NULL), D0_ERR_ARGUMENT,
                 "padding -1");
    ASSERT_FAILS(d0_nn_conv2d(&y, x, "c1", 0, fine, NULL), D0_ERR_ARGUMENT, "c1", "0 channels");

    ASSERT_FAILS(d0_nn_conv2d(&y, x, "c1", INT64_MAX, fine, NULL), D0_ERR_SHAPE, "c1", "filter",
                 "too large");
    ASSERT_FAILS(d0_nn_conv2d(&y, x, "c1", 2, d0_square_window(1, 1, INT64_MAX), NULL),
                 D0_ERR_SHAPE, "c1", "(3, 4, 6)", "too large");
    ASSERT_FAILS(d0_nn_conv2d(&y, x, "c1", 2, d0_square_window(1, 1, 20000), NULL), D0_ERR_SHAPE,
                 "c1", "(2, 40004, 40006)", "too large");
    ASSERT_FAILS(d0_nn_max_pool2d(&y, x, d0_square_window(INT64_MAX, 1, 0)), D0_ERR_SHAPE,
                 "larger than");

    ASSERT_FAILS(d0_nn_conv2d(&y, labels, "c1", 2, fine, NULL), D0_ERR_ARGUMENT, "c1");
    ASSERT_FAILS(d0_nn_conv2d(&y, NULL, "c1", 2, fine, NULL), D0_ERR_ARGUMENT, "NULL");
    ASSERT_FAILS(d0_nn_conv2d(&y, x, NULL, 2, fine, NULL), D0_ERR_ARGUMENT, "name");
    ASSERT_FAILS(d0_nn_max_pool2d(NULL, x, fine), D0_ERR_ARGUMENT, "NULL");
    ck_assert_ptr_null(y);
    ASSERT_OK(d0_nn_conv2d(&y, x, "c1", 2, fine, NULL));
    d0_graph_free(&graph);
}
END_TEST

void add_image_window_tests(Suite *suite)
{
    TCase *windows = add_case(suite, "image windows", "cpu-only");
    tcase_add_test(windows, zeros_in_a_window_are_defaults);
    tcase_add_test(windows, bad_windows_and_images_are_refused);
}
