/* libdim0-mpi as a program uses it. test_library.py starts it on some ranks, with a scenario's
 * name. It prints what it has seen. */
#include <dim0/mpi.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(d0_status status)
{
    if (status != D0_OK) {
        fprintf(stderr, "%s\n", d0_error_message());
        exit(EXIT_FAILURE);
    }
}

static int world_rank(void)
{
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static void tell(d0_status status)
{
    if (world_rank() == 0)
        printf("%s: %s\n", d0_status_name(status), status ? d0_error_message() : "");
}

static void start(int level)
{
    int given = 0;
    MPI_Init_thread(NULL, NULL, level, &given);
}

/* Of the numbers below 1000. */
static int64_t sum_rows(d0_runtime *runtime)
{
    d0_array *x = NULL, *total = NULL;
    d0_kernel *kernel = NULL;
    int64_t sum = 0;
    require(d0_array_create(&x, runtime, D0_I64, D0_SHAPE(1000), D0_SPLIT));
    require(d0_kernel_expr(&kernel, runtime, "x + d0_row"));
    require(d0_reduce(&total, kernel, D0_SUM, D0_AXIS_ALL, D0_ARGS(d0_in("x", x))));
    require(d0_array_read(total, &sum, sizeof sum));
    return sum;
}

static void use_too_few_threads(void)
{
    d0_runtime *runtime = NULL;
    start(MPI_THREAD_FUNNELED);
    tell(d0_mpi_open(&runtime, MPI_COMM_WORLD, NULL));
    MPI_Finalize();
    printf("%s\n", d0_mpi_open(&runtime, MPI_COMM_WORLD, NULL) ? d0_error_message() : "opened");
}

static void use_one_thread_at_a_time(void)
{
    d0_runtime *first = NULL, *second = NULL;
    start(MPI_THREAD_SERIALIZED);
    require(d0_mpi_open(&first, MPI_COMM_WORLD, NULL));
    tell(d0_mpi_open(&second, MPI_COMM_WORLD, NULL));
    printf("%" PRId64 "\n", sum_rows(first));
    require(d0_runtime_close(&first));
    tell(d0_mpi_open(&second, MPI_COMM_WORLD, NULL));
    require(d0_runtime_close(&second));
    MPI_Finalize();
}

/* The program's own messages, with any tag, must not meet the library's. */
static void use_own_communicators(void)
{
    d0_runtime *all = NULL, *half = NULL;
    MPI_Comm part = MPI_COMM_NULL;
    MPI_Request request;
    int size = 0, heard = -1;
    start(MPI_THREAD_MULTIPLE);
    const int rank = world_rank();
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    tell(d0_mpi_open(&all, part, NULL));
    MPI_Irecv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &part);
    require(d0_mpi_open(&all, MPI_COMM_WORLD, NULL));
    require(d0_mpi_open(&half, part, NULL));
    MPI_Comm_free(&part);
    const int64_t sums[] = {sum_rows(half), sum_rows(all)};
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    printf("%d of %d, %d of %d, heard %d: %" PRId64 " %" PRId64 "\n", d0_runtime_rank(all),
           d0_runtime_rank_count(all), d0_runtime_rank(half), d0_runtime_rank_count(half), heard,
           sums[0], sums[1]);
    require(d0_runtime_close(&half));
    require(d0_runtime_close(&all));
    MPI_Finalize();
}

static void exit_on_one_rank(void)
{
    d0_runtime *runtime = NULL;
    require(d0_mpi_open(&runtime, MPI_COMM_WORLD, NULL));
    if (d0_runtime_rank(runtime) == 1)
        exit(7);
    printf("%" PRId64 "\n", sum_rows(runtime));
}

static void list_devices(void)
{
    d0_runtime *runtime = NULL;
    char line[1024];
    require(d0_mpi_open(&runtime, MPI_COMM_WORLD, NULL));
    int length = snprintf(line, sizeof line, "%d", d0_runtime_rank(runtime));
    for (int i = 0; i < d0_runtime_device_count(runtime) && i < 8; i++) {
        d0_device_info info = D0_INIT(d0_device_info);
        require(d0_runtime_describe(&info, runtime, i));
        length += snprintf(line + length, sizeof line - (size_t)length, " %d:%d:%g:%" PRIu64,
                           info.index, info.compute_units, info.weight, info.memory);
    }
    printf("%s\n", line);
    require(d0_runtime_close(&runtime));
}

/* One parcel of more bytes than an int counts. */
static void pass_over_2_to_the_31(void)
{
    const int64_t rows = ((int64_t)1 << 21) + 3, row_bytes = 1024;
    const size_t bytes = (size_t)(rows * row_bytes);
    d0_runtime *runtime = NULL;
    d0_array *x = NULL;
    require(d0_mpi_open(&runtime, MPI_COMM_WORLD, NULL));
    const bool sends = d0_runtime_rank(runtime) == 1;
    int64_t *values = calloc(bytes, 1), wrong = 0;
    const int64_t stride = row_bytes / (int64_t)sizeof *values;
    if (!values)
        exit(EXIT_FAILURE);
    for (int64_t row = 0; row < rows && sends; row++)
        values[row * stride] = row + 1;
    require(d0_runtime_set_weights(runtime, (double[]){sends ? 1 : 1e-12}, 1));
    require(d0_array_borrow(&x, runtime, D0_I64, D0_SHAPE(rows, stride), D0_SPLIT, values, D0_READ,
                            NULL, NULL));
    int64_t *all = sends ? malloc(bytes) : values;
    require(d0_array_read(x, all, bytes));
    for (int64_t row = 0; row < rows; row++)
        wrong += all[row * stride] != row + 1;
    printf("%zu bytes, %" PRId64 " wrong\n", bytes, wrong);
    require(d0_runtime_close(&runtime));
    free(sends ? all : NULL);
    free(values);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"funneled", use_too_few_threads},
                     {"serialized", use_one_thread_at_a_time},
                     {"communicators", use_own_communicators},
                     {"exit", exit_on_one_rank},
                     {"devices", list_devices},
                     {"huge", pass_over_2_to_the_31}};
    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return EXIT_SUCCESS;
        }
    return 2;
}
