/* The soak: four threads make random calls on three simulated GPUs, and a model on the host says
 * what each read must give.
 *
 * A run is a series of rounds, each with a runtime and conditions of its own. A round is a series
 * of phases, each with its hazards: the kinds of fault that the threads inject, and so the only
 * errors that they accept. After a phase the arrays are restored as docs/failure.md says, which
 * must succeed. The seed and the round's number fix all choices, but not how threads interleave. */
#ifndef TESTS_SOAK_SOAK_H
#define TESTS_SOAK_SOAK_H

#include "../layer/strict_gpu.h"
#include "heap.h"

#include <dim0/dim0.h>
#include <stdatomic.h>

#define COUNT_OF(list) ((int)(sizeof(list) / sizeof((list)[0])))

enum { DEVICES = 3, WORKERS = 4 };

extern const strict_gpu *gpu;

/* ---- Chance (dice.c) ---- */

typedef struct dice {
    uint64_t state;
} dice;

uint64_t roll(dice *self);
int64_t below(dice *self, int64_t limit);
bool one_in(dice *self, int64_t count);

/* From 1 to `most`, with small numbers as likely as large ones. */
int64_t any_size(dice *self, int64_t most);

#define ONE_OF(self, list) ((list)[below(self, COUNT_OF(list))])

/* ---- The round under way (conditions.c, stage.c, round.c) ---- */

typedef struct conditions {
    d0_options options;
    strict_gpu_traits traits[DEVICES];
    int64_t columns, most_rows; /* of every array */
    int phases, operations;     /* the latter of a thread in a phase */
    bool is_unequal;            /* enough for rows to move */
    bool may_compile_more;
    bool has_raw_kernel; /* which each runtime builds from source */
} conditions;

conditions choose_conditions(dice *chance, int64_t round);

/* All values are uint32, whose arithmetic wraps, so that no mistake is ever rounded away. */
typedef struct kernels {
    d0_kernel *advance, *mix, *shift, *as_float, *row_sum, *scan, *judge, *raw;
} kernels;

extern struct stage {
    conditions conditions;
    d0_runtime *runtime;
    kernels kernels;
} stage;

/* With the layer and the watchdog. */
void start_driver(void);
void stop_driver(void);

void make_kernels(void);
void run_round(uint64_t seed, int64_t round);

/* ---- Faults, and the errors that they excuse (hazards.c) ---- */

enum {
    REFUSED_CALLS = 1,
    SHORT_DEVICES = 2,
    SHORT_HOST = 4,
    LOST_DEVICES = 8,
    CANCELLING = 16,
    FAILING_BACKINGS = 32,
    ALL_HAZARDS = 63,
};

void allow_hazards(unsigned hazards);
bool is_allowed(unsigned hazards); /* any of them */
void inject_fault(dice *chance);
void withdraw_faults(void); /* those that have yet to strike */
d0_status backing_fault(void);
int count_survivors(void);

/* Whether the call succeeded. An error that no allowed hazard explains ends the run. */
#define TRY(call) succeeds(#call, (call), NULL)
bool succeeds(const char *call, d0_status status, const char *message);

/* ---- What the run did, and how it failed (report.c) ---- */

typedef enum deed {
    ROUNDS,
    OPERATIONS,
    CHECKS,
    CHECKED_VALUES,
    LOOP_STEPS,
    ERRORS,
    DRIVER_FAULTS,
    HEAP_FAULTS,
    BACKING_FAULTS,
    CANCELLATIONS,
    LOSSES,
    RECOVERIES,
    LIMITED_ROUNDS,
    BALANCED_ROUNDS,
    DEEDS
} deed;

void record(deed what, int64_t count);
int64_t recorded(deed what);
void print_deeds(void);

/* What a failure or a crash prints last, so that it can be repeated. */
__attribute__((format(printf, 1, 2))) void end_failures_with(const char *format, ...);

__attribute__((format(printf, 1, 2))) _Noreturn void fail_soak(const char *format, ...);

/* ---- Hangs (watchdog.c) ---- */

enum { MAIN_THREAD = WORKERS };

void start_watchdog(void);
void stop_watchdog(void);
void now_doing(int thread, const char *what);
void print_activities(void);
double seconds_now(void);
void pause_briefly(void);

/* ---- Growth (growth.c) ---- */

/* For an open runtime that has no arrays and no work. */
void check_at_rest(void);

/* The first call, with no runtime open, takes the measure for the later ones. */
void check_nothing_left(void);
void print_growth(void);

#endif
