/* A task is a list of commands for one lane, with the memory that they use. It is built under
 * plan_lock, then committed. Building cannot fail: a task that ran out of host memory on the way
 * fails when its turn comes. */
#ifndef D0I_DEVICE_TASK_H
#define D0I_DEVICE_TASK_H

#include "base/numbers.h"
#include "device/program.h"
#include "device/reserves.h"
#include "device/stopwatch.h"

typedef enum task_state { TASK_PLANNED, TASK_COMMITTED, TASK_SUBMITTED, TASK_DONE } task_state;

enum {
    USE_SCRATCH = 0, /* only kept alive */
    USE_READ = 1,
    USE_WRITE = 2,
    /* The block holds one thing, so a failure of its last writer spoils this task. Arrays track
     * that by rows instead, with d0i_task_needs. */
    USE_CHAINED = 4,
};

typedef struct use {
    memory *block;
    int mode;
} use;

typedef struct follower {
    task *other;
    bool carries_failure;
} follower;

/* Host code as a command. It may enqueue on the task's queue, if there is one. */
typedef struct step {
    d0_status (*run)(struct step *self, task *work);
    void (*destroy)(struct step *self);
    /* NULL unless a loop may replay it. Gives NULL without memory. */
    struct step *(*duplicate)(const struct step *self);
} step;

/* One integer on a device; without a block, there is none. */
typedef struct device_flag {
    location at;
    size_t bytes;
} device_flag;

typedef struct command {
    enum { COMMAND_KERNEL, COMMAND_COPY, COMMAND_FILL, COMMAND_STEP } kind;
    union {
        struct {
            program *code;
            int entry;
            size_t groups, group_size;
            size_t first_value, value_count;
            size_t widest_grid; /* if not 0, so many work-groups take turns at the `groups` */
            effort each;
            device_flag when;
        } kernel;
        struct {
            location to, from;
            size_t bytes;
        } copy;
        struct {
            location to;
            size_t bytes, pattern_bytes;
            uint64_t pattern;
        } fill;
        step *step;
    };
} command;

typedef enum value_kind {
    VALUE_INTEGER,
    VALUE_FLOAT,
    VALUE_BUFFER,
    VALUE_STEP, /* an integer that a replay advances */
    VALUE_HALT, /* the task's `halt` */
} value_kind;

/* Among a kernel's values, as in D0_GRID. */
enum { GROUP_COUNT_VALUE, FIRST_PLACE_VALUE, GROUP_ORDER_VALUE };

typedef struct kernel_value {
    uint64_t bits;
    uint32_t bytes;
    value_kind kind;
} kernel_value;

/* As d0_is_set in base.cl takes it. */
static inline int64_t flag_address(device_flag flag)
{
    return (int64_t)(flag.at.offset * 16 + flag.bytes);
}

struct task {
    list node; /* in its lane's ready list, then its flight */
    atomic_int references;
    lane *lane;
    d0_event *event;
    bool computes;           /* the work itself: it is timed, and can be cancelled */
    bool runs_after_failure; /* other ranks wait for it in any case */
    bool incomplete;
    device_flag when;    /* unless it is set, the kernels that are added do nothing */
    memory *halt;        /* in a replay: they do nothing once it is set */
    int64_t rows;        /* of a split launch, for the monitor */
    int64_t steps_ahead; /* in a replay: of the step that was planned */
    VECTOR(command) commands;
    VECTOR(kernel_value) values;
    VECTOR(use) uses;
    VECTOR(follower) leaders;
    marker_list markers;  /* of the enqueued commands */
    stopwatch *stopwatch; /* may be NULL */
    double started_at;    /* only with that */

    /* Written under the scheduler's lock. `failure` is final once the task is done. */
    _Atomic task_state state;
    int blockers;
    VECTOR(follower) followers;
    failure *failure;
};

typedef VECTOR(task *) task_list;

d0_status d0i_task_create(task **created, d0_event *call, lane *where);
task *d0i_task_retain(task *work);
void d0i_task_release(task *work);

/* Commits the task and drops the caller's reference. */
void d0i_task_launch(task *work);

static inline bool task_has_failed(const task *work)
{
    return work && work->state == TASK_DONE && work->failure;
}

/* Before the commit: the task will not run, and fails with the thread's error. */
void d0i_task_doom(task *work, d0_status status);

/* `block`, `other` and `earlier` may be NULL. */
void d0i_task_uses(task *work, memory *block, int mode);
void d0i_task_uses_all(task *work, const task *other);
void d0i_task_needs(task *work, task *earlier);

/* On blocks of the lane's device or the host; the host is filled with zeros only. These declare
 * their uses themselves. */
void d0i_task_copy(task *work, location to, location from, size_t bytes);
void d0i_task_fill(task *work, location to, size_t bytes, const void *pattern,
                   size_t pattern_bytes);

/* Takes over `action`. NULL stands for one that could not be allocated. */
void d0i_task_step(task *work, step *action);

/* Its first arguments are D0_GRID; the calls that follow give the rest, in order. */
void d0i_task_kernel(task *work, program *code, int entry, int64_t groups, int64_t group_size);
void d0i_task_pass(task *work, value_kind kind, const void *value, size_t bytes);
void d0i_task_pass_int(task *work, int64_t value);
void d0i_task_pass_long(task *work, int64_t value);
void d0i_task_pass_memory(task *work, memory *block, int mode);

/* Both concern the last kernel. By default a work-item has one element of code without loops. */
void d0i_task_set_effort(task *work, effort each);
void d0i_task_set_widest_grid(task *work, int64_t groups);

/* For the lane: enqueues or runs the commands, up to the first failure. */
d0_status d0i_task_run_commands(task *work);

/* Some of a kernel's groups. */
typedef struct group_slice {
    range places;
    int64_t order;          /* of d0i_scattered_order, or 0 */
    track_record *vouching; /* that says they will not take long; may be NULL */
} group_slice;

/* For the lane: one launch, which adds one marker. */
d0_status d0i_task_enqueue_groups(task *work, const command *order, group_slice some);

/* For the lane: one transfer, which adds one marker. */
d0_status d0i_task_enqueue_write(task *work, location to, const void *from, size_t bytes);
d0_status d0i_task_enqueue_read(task *work, void *to, location from, size_t bytes);

/* For a step: waits for all that the lane has enqueued, and reads the flag. */
d0_status d0i_task_read_flag(bool *is_set, task *work, device_flag flag);

/* For a step: marks the present end of the queue, which the task then waits for. */
d0_status d0i_task_mark(task *work);

/* The same after work that the step has enqueued since a mark, which a trace shows as one. */
d0_status d0i_task_end_stretch(task *work, const char *label);

/* For the scheduler, once the commands have ended. */
void d0i_task_drop_resources(task *work);

#endif
