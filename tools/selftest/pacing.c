/* What dim0 does by the clock: cutting long launches into slices, and moving rows to faster
 * devices. Whatever the timing, the bits must be the host's. */
#include "../common/console.h"
#include "staples.h"

#include <inttypes.h>

/* Rows of this width share the program of reduce.sum-long. */
enum { WIDTH = 1031, ROW_BYTES = WIDTH * sizeof(float), MOST_BYTES = 64 << 20 };

/* Many times what goes whole for being small. */
enum { BYTES_PER_COMPUTE_UNIT = 256 << 10 };

/* Three turns bring a value back exactly, and so a power of 4 of them gives the same as one. A
 * launch can thus be as long as needed, and the host has only three tables to compute. */
enum { PHASES = 3, GROWTH = 4, MOST_TURNS = 1 << 20 };
static const char turn_code[] = "for (int i = 0; i < turns; i++) x = x < 2 ? x + 1 : x - 2;";

typedef struct wheel {
    d0_runtime *runtime;
    d0_kernel *kernel;
    d0_shape shape;
    d0_array *x;
    float *phases[PHASES];
    int launches, turns;
} wheel;

static int64_t rows_for(const trial *self)
{
    uint64_t bytes = 0;
    for (int i = 0; i < self->devices; i++) {
        d0_device_info info = D0_INIT(d0_device_info);
        MUST(d0_runtime_describe(&info, self->runtime, i));
        bytes += (uint64_t)info.compute_units * BYTES_PER_COMPUTE_UNIT;
    }
    bytes = bytes < MOST_BYTES ? bytes : MOST_BYTES;
    return (int64_t)((bytes < self->largest_array ? bytes : self->largest_array) / ROW_BYTES) | 1;
}

static wheel wheel_of(const trial *self)
{
    const int64_t rows = rows_for(self), count = rows * WIDTH;
    wheel made = {.runtime = self->runtime,
                  .kernel = kernel_of(D0_ELEMENT, turn_code, NULL),
                  .shape = D0_SHAPE(rows, WIDTH),
                  .turns = 1};
    const uint32_t *bits = random_values(D0_U32, count);
    for (int phase = 0; phase < PHASES; phase++) {
        float *values = made.phases[phase] = zeros(count, sizeof *values);
        for (int64_t i = 0; i < count; i++)
            values[i] =
                (float)(((bits[i] >> 10) + ((uint32_t)phase << 20)) % (PHASES << 20)) * 0x1p-20f;
    }
    made.x = split_array(D0_F32, made.shape, made.phases[0]);
    return made;
}

/* Returns the launch's seconds; 0 for the first, which compiles. */
static double turn(wheel *self)
{
    const double start = seconds_now();
    about("%" PRId64 " x %d, launch %d, turns = %d", self->shape.dims[0], WIDTH, self->launches + 1,
          self->turns);
    MUST(d0_launch(self->kernel, D0_ARGS(d0_inout("x", self->x), d0_i32("turns", self->turns))));
    MUST(d0_runtime_wait(self->runtime, D0_FOREVER));
    return self->launches++ > 0 ? seconds_now() - start : 0;
}

/* A kernel's first launch is sliced since it has not been timed, and the last since it is long. */
static void check_slices(const trial *self)
{
    const double two_slices = 0.1;
    wheel work = wheel_of(self);
    const size_t bytes = d0_array_bytes(work.x);
    void *found = zeros((int64_t)bytes, 1);
    double seconds = 0;
    for (; seconds < two_slices && work.turns <= MOST_TURNS; work.turns *= GROWTH) {
        seconds = turn(&work);
        MUST(d0_array_read(work.x, found, bytes));
        expect_values("x", found, D0_F32, work.shape, work.phases[work.launches % PHASES]);
    }
    remark("%d launches, of which the last took %.2f s", work.launches, seconds);
}

static double first_share(const trial *self)
{
    double *shares = zeros(self->devices, sizeof *shares);
    MUST(d0_runtime_split(shares, self->runtime, self->devices));
    return shares[0];
}

static void overload_first_device(const trial *self)
{
    double *weights = zeros(self->devices, sizeof *weights);
    for (int i = 0; i < self->devices; i++)
        weights[i] = i == 0 ? 10 * self->devices : 1;
    MUST(d0_runtime_set_weights(self->runtime, weights, self->devices));
}

static void check_balancing(const trial *self)
{
    enum { LAUNCHES_AFTER_A_MOVE = 2 * PHASES };
    const double budget_seconds = 1, worth_balancing = 0.002;
    overload_first_device(self);
    const double before = first_share(self);
    wheel work = wheel_of(self);
    d0_kernel *value = value_kernel();
    const void *sums[PHASES] = {0};
    for (int phase = 0; phase < PHASES; phase++)
        sums[phase] = reduce_on_host(
            D0_SUM, D0_AXIS_ALL, (table){D0_F32, work.shape.dims[0], WIDTH, work.phases[phase]});
    int since_move = 0;
    double start = 0;
    do {
        const double seconds = turn(&work);
        expect_array("sum", reduce_values(value, D0_SUM, D0_AXIS_ALL, work.x), D0_F32,
                     sums[work.launches % PHASES]);
        if (work.launches == 1)
            start = seconds_now();
        else if (seconds < worth_balancing && work.turns < MOST_TURNS)
            work.turns *= GROWTH;
        since_move += since_move > 0 || first_share(self) != before;
        /* A move that comes as the time ends is still followed by a launch. */
    } while (since_move == 1 ||
             (since_move <= LAUNCHES_AFTER_A_MOVE && seconds_now() < start + budget_seconds));
    expect_array("x", work.x, D0_F32, work.phases[work.launches % PHASES]);
    if (since_move > 0)
        remark("rows moved in %d launches: the first device's share went from %.0f%% to %.0f%%",
               work.launches, 100 * before, 100 * first_share(self));
    else
        remark("no rows moved in %d launches", work.launches);
}

const check pacing_checks[] = {
    {"slices", "Ever longer updates in place, which a GPU gets in slices", .run = check_slices},
    {"balancing", "A repeated update and sum, from very uneven weights", .run = check_balancing,
     .flags = ONLY_SPLITS | SETS_WEIGHTS, .balance = D0_BALANCE_ALWAYS},
    {.name = NULL},
};
