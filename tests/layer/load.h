/* Loading the layer in a Check test, and waiting on its counters. */
#ifndef TESTS_LAYER_LOAD_H
#define TESTS_LAYER_LOAD_H

#include <check.h>

#include "strict_gpu.h"

enum { DEVICES = 4 };

/* Set by load_layer. */
extern const strict_gpu *gpu;

/* Sets the variables for the layer over four PoCL devices, and clears all STRICT_GPU_* ones. */
void prepare_layer(void);

/* Prepares and loads it, with nothing left of an earlier test's settings. A checked fixture. */
void load_layer(void);

/* Fails the test if an object is live or there was a violation. A checked fixture. */
void assert_nothing_left(void);

#define COUNTER(device, field) (gpu->counters(device).field)
#define TOTAL(field) COUNTER(STRICT_GPU_ALL, field)

/* Waits for something that another thread must bring about. The limit only guards against hangs. */
#define EVENTUALLY(condition)                                                                      \
    do {                                                                                           \
        for (int naps = 0; !(condition); naps++) {                                                 \
            if (naps == 200000)                                                                    \
                ck_abort_msg("never true: %s", #condition);                                        \
            nap(1);                                                                                \
        }                                                                                          \
    } while (0)

void nap(int milliseconds);

#endif
