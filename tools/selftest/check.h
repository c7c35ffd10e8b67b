/* What a check of `dim0 selftest` is, and what it can use. docs/selftest.md says how to add one.
 *
 * A check is straight-line code in a worker process. Its first failure ends that process, and
 * whatever it gets from the functions here is freed when it returns. */
#ifndef TOOLS_SELFTEST_CHECK_H
#define TOOLS_SELFTEST_CHECK_H

#include <dim0/extend.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

#if defined(__GNUC__)
#define LIKE_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define LIKE_PRINTF(text, first)
#endif

/* ---- Checks and groups ---- */

typedef struct trial {
    d0_runtime *runtime;
    const void *detail;     /* the check's own */
    int devices;            /* in the runtime */
    bool has_like_devices;  /* of one model and driver, so that exp and its kin agree */
    bool divides_exactly;   /* float32 division and sqrt round correctly on all */
    uint64_t largest_array; /* bytes that fit each device several times over */
} trial;

/* Without any, a check runs on each device and on each split. */
enum {
    NEEDS_FLOAT64 = 1,
    ONLY_SPLITS = 2,
    ONLY_ONE_CPU = 4,
    MEASURES = 8,      /* on each device, after all other checks, and with nothing beside it */
    SETS_WEIGHTS = 16, /* so it is not repeated with unequal ones */
};

typedef struct check {
    const char *name;
    const char *summary;
    void (*run)(const trial *self);
    unsigned flags;
    const void *detail;
    uint64_t memory_limit; /* if set, the check has a runtime of its own with that limit */
    d0_balance balance;    /* likewise */
} check;

typedef struct check_group {
    const char *name;
    const check *checks; /* up to one without a name */
} check_group;

extern const check_group check_groups[]; /* likewise */

/* ---- Outcomes ---- */

/* Says what the check is working on, for the message of any failure from now on. */
LIKE_PRINTF(1, 2) void about(const char *format, ...);

LIKE_PRINTF(1, 2) _Noreturn void fail(const char *format, ...);
LIKE_PRINTF(1, 2) _Noreturn void skip(const char *format, ...);

/* A line for the report, should the check pass. */
LIKE_PRINTF(1, 2) void remark(const char *format, ...);

/* Fails with the function's name and dim0's message, unless the call gives D0_OK. */
#define MUST(call) must(call, #call)
void must(d0_status status, const char *call);

/* A speed, beside what plain OpenCL reaches by `way`; that is 0 if it could not be measured. */
LIKE_PRINTF(4, 5)
void measured(double figure, const char *unit, double plain_figure, const char *way, ...);

/* Both fail with the first place that differs. The first compares bits. The second allows the
 * floats of the array `ulps` units in the last place, plus `margin`. */
void expect_array(const char *name, d0_array *found, d0_type type, const void *expected);
void expect_close(const char *name, d0_array *found, const double *expected, double ulps,
                  double margin);

/* The same as expect_array, for values that are on the host. */
void expect_values(const char *name, const void *found, d0_type type, d0_shape shape,
                   const void *expected);

/* ---- Things that last until the check returns ---- */

void *zeros(int64_t count, size_t size);

/* Floats of both signs and several magnitudes, so that another order gives another sum; integers
 * over all their values. Each call gives others, but each run of a check the same. */
void *random_values(d0_type type, int64_t count);

/* An empty handle, for a call that makes an array. */
d0_array **array_handle(void);

/* `values` may be NULL, for zeros. */
d0_array *split_array(d0_type type, d0_shape shape, const void *values);
d0_array *shared_array(d0_type type, d0_shape shape, const void *values);
void *values_of(d0_array *array);

d0_kernel *kernel_of(d0_form form, const char *code, const char *helpers);

int64_t element_count(d0_shape shape);

#endif
