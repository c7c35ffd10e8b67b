/* Runs kernel code of the manual on the row 1, 2, 3 in `x`, and prints the row that it writes.
 *
 *   run_kernel CODE         a team row that writes `y`
 *   run_kernel CODE NAME    a host function's kernel of (x, first, count), which works in place */
#include <dim0/extend.h>

#include <stdio.h>

enum { LENGTH = 3, GROUP_SIZE = 2 };

static d0_status enqueue(void *kernel, const d0_piece *piece)
{
    cl_mem x = NULL;
    size_t offset = 0;
    const d0_status status = d0_piece_buffer(&x, &offset, piece, "x");
    const int64_t first = (int64_t)offset, count = piece->rows * LENGTH;
    const d0_piece_value values[] = {
        {&x, sizeof(cl_mem)}, {&first, sizeof first}, {&count, sizeof count}};
    const int64_t groups = (count + GROUP_SIZE - 1) / GROUP_SIZE;
    return status ? status : d0_piece_enqueue(piece, kernel, groups, values, 3);
}

static bool fails_as_team_row(d0_array *x, const char *code, float *row)
{
    d0_runtime *runtime = d0_array_runtime(x);
    d0_kernel *kernel = NULL;
    d0_array *y = NULL;
    return d0_array_create(&y, runtime, D0_F32, d0_array_shape(x), D0_SPLIT) ||
           d0_kernel_create(&kernel, runtime, D0_TEAM_ROW, code, NULL) ||
           d0_launch(kernel, D0_ARGS(d0_in("x", x), d0_out("y", y))) ||
           d0_array_read(y, row, LENGTH * sizeof *row);
}

static bool fails_on_pieces(d0_array *x, const char *code, const char *name, float *row)
{
    d0_piece_kernel kernel = D0_INIT(d0_piece_kernel);
    kernel.source = code;
    kernel.name = name;
    kernel.group_size = GROUP_SIZE;
    return d0_launch_function(d0_array_runtime(x), enqueue, NULL, &kernel,
                              D0_ARGS(d0_inout("x", x))) ||
           d0_array_read(x, row, LENGTH * sizeof *row);
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3)
        return 2;
    float row[LENGTH] = {1, 2, 3};
    d0_runtime *runtime = NULL;
    d0_array *x = NULL;
    const bool failed =
        d0_runtime_open(&runtime, NULL) ||
        d0_array_from_host(&x, runtime, D0_F32, D0_SHAPE(1, LENGTH), D0_SPLIT, row) ||
        (argc == 2 ? fails_as_team_row(x, argv[1], row)
                   : fails_on_pieces(x, argv[1], argv[2], row));
    if (failed)
        fprintf(stderr, "run_kernel: %s\n", d0_error_message());
    else
        printf("%.3f %.3f %.3f\n", row[0], row[1], row[2]);
    return d0_runtime_close(&runtime) || failed;
}
