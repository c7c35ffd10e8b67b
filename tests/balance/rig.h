/* Work on simulated GPUs of unequal speed. Tests repeat it until rows have moved, and the slow
 * devices get slower meanwhile, so that none depends on how busy the machine is. That decides only
 * that the slow devices lose rows: how the others divide those is noise. */
#ifndef TESTS_BALANCE_RIG_H
#define TESTS_BALANCE_RIG_H

#include "../layer/load.h"
#include "harness.h"

enum { ROWS = 1200, COLUMNS = 32, ELEMENTS = ROWS * COLUMNS, ARRAY_BYTES = 4 * ELEMENTS };

/* Only against hangs; and so many that rows would have moved several times over. */
enum { MOST_STEPS = 100, AMPLE_STEPS = 8 };

typedef struct rig {
    d0_runtime *runtime;
    d0_kernel *stir; /* x becomes stirred(x) */
    d0_array *x;
    uint32_t host[ELEMENTS]; /* what x must hold */
    unsigned slow_devices;   /* a bit for each; the others are not paced */
    double slow_speed;
} rig;

/* A checked fixture. */
void load_paced_layer(void);

d0_options rig_options(const char *devices);

/* The runtime, with its kernel and the host's values, but no array. */
rig *open_bare_rig(d0_options options);
rig *open_rig(d0_options options);
void close_rig(rig *self);

enum { FIRST = 1, SECOND = 2, THIRD = 4 };

/* Stirs twice, to find the speed at which those devices take some tens of milliseconds. */
void slow_down(rig *self, unsigned devices);
void slow_down_further(rig *self);

void stir_on_host(rig *self);

/* Launches once, and waits. */
void stir(rig *self);

/* Launches a float32 sum of x; the second checks its bits. */
d0_status sum_x(d0_array **sum, rig *self);
void assert_sum(const rig *self, d0_array *sum);

double share_of(const rig *self, int device);

#define REPEAT_UNTIL(self, condition, step)                                                        \
    do {                                                                                           \
        for (int steps = 0; !(condition); steps++) {                                               \
            if (steps == MOST_STEPS)                                                               \
                ck_abort_msg("never true: %s", #condition);                                        \
            slow_down_further(self);                                                               \
            step;                                                                                  \
        }                                                                                          \
    } while (0)

void add_decision_tests(TCase *test_case);
void add_move_tests(TCase *test_case);
void add_array_tests(TCase *test_case);

#endif
