/* A stage: some checks on one choice of devices. */
#ifndef TOOLS_SELFTEST_STAGE_H
#define TOOLS_SELFTEST_STAGE_H

#include "check.h"
#include "worker.h"

typedef struct named_check {
    char name[64]; /* GROUP.CHECK */
    const check *check;
} named_check;

typedef struct stage {
    char title[256];
    char devices[8192]; /* as in DIM0_DEVICES, or empty for what that selects */
    int device_count;
    bool has_unequal_weights;
    bool has_float64;
    bool is_one_cpu; /* in the CPU shape */
    int workers;
    double timeout;
    const named_check **checks;
    int check_count;
} stage;

/* Runs and reports the checks. */
void stage_run(const stage *self);

/* Lets the worker end, and reports a failed check unless it ends cleanly. */
void stage_dismiss(worker *leaver);

#endif
