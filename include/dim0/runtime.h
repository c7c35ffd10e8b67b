/* The machine's devices, and runtimes: sets of them that work as one. */
#ifndef DIM0_RUNTIME_H
#define DIM0_RUNTIME_H

#include <dim0/base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum d0_device_kind {
    D0_DEVICE_CPU = 1,
    D0_DEVICE_GPU = 2,
    D0_DEVICE_ACCELERATOR = 3,
} d0_device_kind;

/* How user code is laid out over work-items. Results do not depend on it. */
typedef enum d0_kernel_shape {
    D0_KERNEL_SHAPE_DEFAULT = 0, /* DIM0_KERNEL_SHAPE, else as suits each device */
    D0_KERNEL_SHAPE_CPU = 1,
    D0_KERNEL_SHAPE_GPU = 2,
} d0_kernel_shape;

/* When faster devices take over rows from slower ones, in work that is repeated. */
typedef enum d0_balance {
    D0_BALANCE_DEFAULT = 0, /* DIM0_BALANCE, else the next */
    D0_BALANCE_AUTO = 1,    /* if no weights were given, and only where no bit can change */
    D0_BALANCE_ALWAYS = 2,  /* even where bits then depend on timing; weights are where it starts */
    D0_BALANCE_NEVER = 3,
} d0_balance;

/* Start it with D0_INIT(d0_device_info); the library fills in the rest. */
typedef struct d0_device_info {
    size_t size;
    char name[128];
    char vendor[128];
    char platform[128];
    char driver[128];
    int index;        /* in the machine's list, as DIM0_DEVICES counts */
    int duplicate_of; /* the index of the same hardware under a preferred driver, or -1 */
    d0_device_kind kind;
    int compute_units;
    int vector_width;    /* the float32 in a register of its kernels */
    uint64_t memory;     /* bytes; in a runtime, as many as it may use of this device */
    uint64_t max_buffer; /* bytes in one allocation */
    uint64_t local_memory;
    uint64_t max_work_group;
    bool float64;
    bool shares_host_memory;
    /* The rest is set for a runtime's devices only. */
    bool float64_only; /* a CPU that stands in for GPUs without float64 */
    bool lost; /* also in the machine's list, where a device gives no answer; its kind is 0 */
    d0_kernel_shape kernel_shape;
    double weight;
    uint64_t memory_used;
} d0_device_info;

/* Counts the devices of all platforms. D0_ERR_NO_DEVICE, with advice, if there is none. */
D0_API d0_status d0_device_count(int *count);

/* `index` counts from 0 in the machine's list, as in DIM0_DEVICES. */
D0_API d0_status d0_device_describe(d0_device_info *info, int index);

/* Receives warnings, one at a time, on the runtime's callback thread. `message` is valid during the
 * call. */
typedef void (*d0_log_fn)(void *context, const char *message);

/* The flags of d0_options. */
enum {
    D0_IGNORE_ENVIRONMENT = 1, /* read no DIM0_* variable */
    D0_NO_DISK_CACHE = 2,
    D0_KEEP_STATS = 4,  /* for stats.h */
    D0_PRINT_STATS = 8, /* and print them on standard error at the close, as DIM0_STATS=1 does */
    D0_NO_PINNED_MEMORY = 16, /* as DIM0_NO_PINNED_MEMORY=1: for drivers that mishandle it */
};

/* Start it with D0_INIT(d0_options). A field left at zero takes the variable named beside it, and
 * failing that the default. */
typedef struct d0_options {
    size_t size;
    const char *devices;          /* DIM0_DEVICES; "auto" */
    uint64_t memory_limit;        /* DIM0_MEMORY_LIMIT; bytes a device; all that it has */
    d0_kernel_shape kernel_shape; /* DIM0_KERNEL_SHAPE */
    uint32_t flags;               /* D0_IGNORE_ENVIRONMENT and its like */
    const char *cache_directory;  /* DIM0_CACHE_DIR; dim0 under $XDG_CACHE_HOME or ~/.cache */
    uint64_t queue_depth;         /* unfinished calls at which the next one waits; 256 */
    d0_log_fn log;                /* warnings are dropped without it */
    void *log_context;            /* in use until the runtime is closed */
    const struct d0_transport *transport; /* makes this one rank of several: see ranks.h */
    const char *trace;  /* DIM0_TRACE; a file for Perfetto, whole once the runtime is closed */
    d0_balance balance; /* DIM0_BALANCE */
    uint32_t reserved;  /* 0 */
} d0_options;

/* Opens the devices that the options choose: by default every GPU, else the CPU. `options` may be
 * NULL. Runtimes share nothing, so a process may have several. One that was forked after dim0 had
 * used OpenCL gets D0_ERR_STATE, here and for work on an inherited runtime. */
D0_API d0_status d0_runtime_open(d0_runtime **runtime, const d0_options *options);

/* Waits for all work and callbacks, ends every borrow, and frees the runtime with all its arrays,
 * kernels and events. So that no failure goes unseen, it returns the first among the calls
 * made since the caller was last told of one; the runtime is gone all the same. Only a call from
 * one of its own callbacks, or after a fork, is refused (D0_ERR_STATE). Release callbacks that
 * closing brings about must not use those handles. */
D0_API d0_status d0_runtime_close(d0_runtime **runtime);

/* Waits until no work is under way and, unless called from one, until callbacks have run. Returns
 * the first failure since the previous such wait, or D0_ERR_TIMEOUT. With D0_FOREVER, ranks wait
 * for each other and agree on that failure, as in d0_runtime_agree. */
D0_API d0_status d0_runtime_wait(d0_runtime *runtime, double timeout_seconds);

/* Waits until a launch would be queued at once: no loop's run is ahead of it, and the queue has
 * room. For threads that must stay responsive. Returns D0_OK or D0_ERR_TIMEOUT. */
D0_API d0_status d0_runtime_wait_for_room(d0_runtime *runtime, double timeout_seconds);

/* Cancels every launch made so far, as d0_event_cancel does. */
D0_API d0_status d0_runtime_cancel(d0_runtime *runtime);

/* This rank's devices, lost ones included. */
D0_API int d0_runtime_device_count(const d0_runtime *runtime);

/* `device` counts from 0 in this runtime. */
D0_API d0_status d0_runtime_describe(d0_device_info *info, d0_runtime *runtime, int device);

/* Why "auto" leaves work to the CPU, or to only some GPUs; NULL if it does not. Valid until the
 * runtime closes. */
D0_API const char *d0_runtime_fallback(const d0_runtime *runtime);

/* Sets each device's share of the rows of arrays made from now on. `count` is the number of
 * devices. Weights are finite, not negative and not all zero. Under D0_BALANCE_AUTO, rows then stay
 * where they are. */
D0_API d0_status d0_runtime_set_weights(d0_runtime *runtime, const double *weights, int count);

/* The split in use: each device's share of the rows, after the latest move by balancing, or else by
 * the weights. The shares add up to 1, and serve as weights. `count` is the number of devices. */
D0_API d0_status d0_runtime_split(double *shares, d0_runtime *runtime, int count);

#ifdef __cplusplus
}
#endif

#endif
