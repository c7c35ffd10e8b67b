/* What the sweeps disturb. */
#ifndef TESTS_FAILURE_WORKLOADS_H
#define TESTS_FAILURE_WORKLOADS_H

#include "failure.h"

typedef struct trial trial;

typedef struct workload {
    const char *name;
    /* Fails the test if it gives a wrong value as right. After an error it is called again, and
     * keeps those of its inputs that have a clean backing. */
    d0_status (*work)(trial *self);
    const char *devices;
    uint64_t memory_limit;
    int64_t rows, columns;
    int quick_stride; /* the quick tier fails one call in so many; with 0, it leaves this out */
    bool has_flag;
    bool on_cpus;
    /* Fails the test unless an undisturbed run has just taken the path that this is for. */
    void (*assert_path)(void);
} workload;

struct trial {
    const workload *kind;
    const char *plan; /* names the failure in messages */
    d0_runtime *runtime;
    d0_kernel *add, *same, *other;
    const int32_t *ramp; /* 0, 1, 2, ... */
    int32_t *found;      /* as long */
    d0_array *x, *y, *k, *sum, *last, *done;
    d0_loop *loop;
    d0_tasks *tasks;
};

enum { WORKLOADS = 14 };
extern const workload workloads[WORKLOADS];

/* Frees all that the work made but its kernels. */
void clear_trial(trial *self);

#endif
