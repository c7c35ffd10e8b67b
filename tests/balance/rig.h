/* Work on simulated GPUs of unequal speed. Tests repeat it until rows have moved, however long that
 * takes, so none judges a time. */
#ifndef TESTS_BALANCE_RIG_H
#define TESTS_BALANCE_RIG_H

#include "../layer/load.h"
#include "harness.h"

enum { ROWS = 1200, COLUMNS = 32, ELEMENTS = ROWS * COLUMNS, ARRAY_BYTES = 4 * ELEMENTS };

/* Only against hangs; and so many that rows would have moved several times over. */
enum { MOST_STEPS = 100, AMPLE_STEPS = 12 };

typedef struct rig {
    d0_runtime *runtime;
    d0_kernel *stir; /* x becomes stirred(x) */
    d0_array *x;
    uint32_t host[ELEMENTS]; /* what x must hold */
    double unit_speed;       /* at which all rows take some milliseconds */
} rig;

/* A checked fixture. */
void load_paced_layer(void);

d0_options rig_options(const char *devices);

/* The runtime, with its kernel and the host's values, but no array. */
rig *open_bare_rig(d0_options options);
rig *open_rig(d0_options options);
void close_rig(rig *self);

/* Finds the unit speed from one launch of `step`, and sets the devices' to multiples of it. */
void pace_devices(rig *self, void (*step)(rig *), const double *speeds);
#define PACE(self, step, ...) pace_devices(self, step, (const double[DEVICES]){__VA_ARGS__})

void stir_on_host(rig *self);

/* Launches once, and waits. */
void stir(rig *self);

double share_of(const rig *self, int device);

#define REPEAT_UNTIL(condition, step)                                                              \
    do {                                                                                           \
        for (int steps = 0; !(condition); steps++) {                                               \
            if (steps == MOST_STEPS)                                                               \
                ck_abort_msg("never true: %s", #condition);                                        \
            step;                                                                                  \
        }                                                                                          \
    } while (0)

void add_decision_tests(TCase *test_case);
void add_move_tests(TCase *test_case);
void add_array_tests(TCase *test_case);

#endif
