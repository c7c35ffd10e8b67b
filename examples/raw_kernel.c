/* Runs an existing OpenCL kernel, unchanged, on all devices, and sums what it writes for each row.
 */
#include <dim0/dim0.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 10000, COLUMNS = 300, GROUP = 64, EXIT_USAGE = 2 };

/* As it might stand in any OpenCL program: a work-group a row, and a tree in local memory. */
static const char source[] =
    "__kernel void row_norms(__global const REAL *x, int columns, __local REAL *sums,\n"
    "                        __global REAL *norms) {\n"
    "    int row = get_group_id(0), me = get_local_id(0);\n"
    "    sums[me] = 0;\n"
    "    for (int j = me; j < columns; j += get_local_size(0))\n"
    "        sums[me] += x[row * columns + j] * x[row * columns + j];\n"
    "    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "        if (me < step)\n"
    "            sums[me] += sums[me + step];\n"
    "    }\n"
    "    if (me == 0)\n"
    "        norms[row] = sqrt(sums[0]);\n"
    "}\n";

static bool mean_norm(float *mean, d0_runtime *runtime)
{
    d0_array *x = NULL, *result = NULL;
    d0_kernel *row_norms = NULL;
    return !(d0_array_create(&x, runtime, D0_F32, D0_SHAPE(ROWS, COLUMNS), D0_SPLIT) ||
             d0_array_random(x, D0_NORMAL, /* seed */ 1, /* stream */ 0) ||
             d0_array_create(&result, runtime, D0_F32, D0_SCALAR, D0_SHARED) ||
             d0_kernel_raw(&row_norms, runtime, source, "row_norms", "-DREAL=float") ||
             d0_launch(row_norms, D0_ARGS(d0_in("x", x), d0_i32("columns", COLUMNS),
                                          d0_local(GROUP * sizeof(float)),
                                          d0_reduced("norms", D0_F32, D0_MEAN, D0_AXIS_ALL, result),
                                          d0_work_items(D0_SHAPE(GROUP), 0),
                                          d0_work_group(D0_SHAPE(GROUP)))) ||
             d0_array_read(result, mean, sizeof *mean));
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        const bool wants_help = strcmp(argv[1], "--help") == 0;
        fputs("Usage: raw_kernel\nFinds the mean length of random vectors with an OpenCL kernel "
              "that knows nothing of dim0.\n",
              wants_help ? stdout : stderr);
        return wants_help ? 0 : EXIT_USAGE;
    }
    d0_runtime *runtime = NULL;
    float mean = 0;
    const bool failed = d0_runtime_open(&runtime, NULL) || !mean_norm(&mean, runtime);
    if (failed)
        fprintf(stderr, "raw_kernel: %s\n", d0_error_message());
    else
        printf("mean length: %.9g (in theory, about %.4f)\n", mean, sqrt(COLUMNS - 0.5));
    return d0_runtime_close(&runtime) || failed;
}
