/* The strict GPU: an OpenCL layer that makes a CPU driver's devices act as discrete GPUs.
 *
 * Load it with OPENCL_LAYERS=/absolute/path/tests/layer/.libs/strict_gpu.so. A loader skips a wrong
 * path in silence, so check that strict_gpu_find() succeeds, or that devices are named "Simulated
 * GPU". With PoCL, POCL_DEVICES="pthread pthread" gives two. Devices are numbered from 0 over all
 * platforms; what a context holds is charged to its first device.
 *
 * A simulated GPU has memory of its own, which starts as garbage and never aliases the host's. It
 * has work-groups of at most 256 and 48 KiB of local memory, and cannot be partitioned. On every
 * device, nothing starts before a flush. Images, SVM, native kernels, linking, migration,
 * rectangular transfers and OpenCL 1.1's markers are not simulated, and are refused.
 *
 * A buffer with CL_MEM_ALLOC_HOST_PTR is pinned host memory. It takes none of the device's, and
 * mapping it counts as no traffic.
 *
 * A device can be paced. A kernel's work is the time that the driver took over it. It starts once
 * the latency has passed since its flush and the device's previous kernel has ended, and lasts its
 * work divided by the speed; so do copies and fills. Transfers have the latency too, but overlap
 * with kernels and with those in the other direction. Profiling gives these modelled times, on
 * CLOCK_MONOTONIC. With POCL_DEVICES="basic basic", work is counted in CPU time, so that devices do
 * not disturb each other as long as their speeds add up to well under the number of cores.
 *
 * Two devices on different platforms with one PCI address or UUID stand for one card under two
 * drivers. Only the queries tell so: each has its own memory and time.
 *
 * A violation is a misuse that some driver punishes. Each is counted and printed on stderr:
 * - a transfer, buffer or launch of size zero, or a range outside its buffer
 * - a buffer, work-group or local memory over the device's limit
 * - a local size that is NULL or does not divide the global size
 * - an event, buffer or kernel of another context, or a handle that has been released
 * - a buffer written on one queue while it is in use on another; a kernel is taken to write each
 *   pointer argument that is not const
 *
 * These variables are read at the process's first OpenCL call. A bad value ends the process. SIZE
 * is bytes, perhaps with K, M or G. DEVICES is "all" or a list such as "0,2". EACH is one number
 * for all devices, or a list such as "0.3,0.1", after whose end devices have the default.
 *
 *   STRICT_GPU_MEMORY=SIZE          memory of each simulated GPU; default: the driver's
 *   STRICT_GPU_MAX_BUFFER=SIZE      cap per buffer; default: a quarter of the memory
 *   STRICT_GPU_NO_FP64=DEVICES      these have no float64
 *   STRICT_GPU_IGNORE_LINE=DEVICES  these ignore #line and report <kernel>:LINE, as NVIDIA's do
 *   STRICT_GPU_TAKEN=SIZE           memory that another process holds; no query shows it
 *   STRICT_GPU_LATE_ALLOCATION=DEVICES  these find a buffer its memory when a command first uses
 *                                   it, and refuse that enqueue if there is none
 *   STRICT_GPU_BLOCK_UNPINNED=DEVICES  here a read or write of unpinned memory returns only once it
 *                                   has ended, and so have the commands before it
 *   STRICT_GPU_PLATFORM=EACH        0, the driver's platform, or "Simulated vendor" 1 to 3
 *   STRICT_GPU_PCI=ROUTE=ADDRESS,...  for each device "none", or khronos, nvidia or amd and an
 *                                   address, as in "amd=0000:c1:00.0"
 *   STRICT_GPU_UUID=EACH            equal numbers give equal UUIDs; default: 0, none
 *   STRICT_GPU_CPU=DEVICES          these stay CPUs, with the driver's limits and shared memory
 *   STRICT_GPU_SPEED=EACH           fraction of the driver's speed; default: 0, unpaced
 *   STRICT_GPU_LATENCY=EACH         microseconds from a command's flush to its start
 *   STRICT_GPU_LINK=SIZE            bytes a second to and from each device; default: the driver's
 *   STRICT_GPU_CALLBACK_DELAY=EACH  microseconds by which events' and buffers' callbacks are late
 *   STRICT_GPU_NO_CALLBACKS=DEVICES  these withhold them
 *   STRICT_GPU_FAIL_CALL=N          the Nth call fails, counting from 1
 *   STRICT_GPU_FAIL_FUNCTION=NAME   ... counting only calls of this function
 *   STRICT_GPU_FAIL_COMMAND=N       the Nth command to start fails
 *   STRICT_GPU_FAIL_DEVICE=INDEX    ... counting calls and commands on this device only
 *   STRICT_GPU_FAIL_CODE=CODE       ... with this negative code; default: -5, CL_OUT_OF_RESOURCES
 *   STRICT_GPU_REPORT=1             at exit, print each device's counters on stderr
 *   STRICT_GPU_CHECK_AT_EXIT=1      at exit, if an object is live or there was a violation, say so
 *                                   on stderr and exit with STRICT_GPU_EXIT_STATUS
 *   STRICT_GPU_SERIAL=1             for Oclgrind: only make all calls on one thread and keep freed
 *                                   buffers; strict_gpu_find() then gives NULL
 */
#ifndef STRICT_GPU_H
#define STRICT_GPU_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    STRICT_GPU_ALL = -1, /* in place of a device's number */
    STRICT_GPU_MAX_WORK_GROUP = 256,
    STRICT_GPU_LOCAL_MEMORY = 48 * 1024,
    STRICT_GPU_EXIT_STATUS = 97,
    STRICT_GPU_LAST_PLATFORM = 3,
};

typedef struct strict_gpu_pci {
    /* Whose queries give the address. AMD's has no domain. */
    enum {
        STRICT_GPU_PCI_NONE,
        STRICT_GPU_PCI_KHRONOS,
        STRICT_GPU_PCI_NVIDIA,
        STRICT_GPU_PCI_AMD
    } route;
    uint16_t domain;
    uint8_t bus, device, function;
} strict_gpu_pci;

/* What the variables before STRICT_GPU_FAIL_CALL set. All zero is the default simulated GPU. */
typedef struct strict_gpu_traits {
    uint64_t memory;
    uint64_t max_buffer;
    bool no_fp64;
    bool ignores_line;
    uint64_t taken;
    bool allocates_late;
    bool blocks_unpinned;
    int platform;
    strict_gpu_pci pci;
    uint32_t uuid;
    bool cpu; /* those above then have no effect */
    double speed;
    double latency; /* in seconds */
    uint64_t link;
    double callback_delay;    /* in seconds */
    bool withholds_callbacks; /* they come once this is cleared */
} strict_gpu_traits;

typedef struct strict_gpu_counters {
    /* Since the start, or since reset_counters. */
    int64_t calls;             /* all that can be made to fail: not retain and release, nor polls */
    int64_t polls;             /* see fail_call */
    int64_t empty_flushes;     /* with nothing new in the queue */
    int64_t blocked_waits;     /* clWaitForEvents or clFinish on a command that had not ended */
    int64_t blocked_transfers; /* though asked not to be */
    int64_t commands;          /* enqueued */
    int64_t kernels;           /* launches enqueued */
    int64_t kernels_flushed;   /* ... and free to start but for a hold */
    int64_t kernels_run;       /* ... and ended well */
    int64_t kernel_nanoseconds; /* modelled */
    int64_t longest_kernel_nanoseconds;
    int64_t bytes_to_device; /* by commands that ended well, and by buffers made from host data */
    int64_t bytes_from_device;
    int64_t pinned_bytes_moved; /* the part of those two whose host side is pinned */
    int64_t buffers_created;
    int64_t refused_allocations;
    int64_t event_callbacks; /* set */
    int64_t source_builds;
    int64_t binary_builds;
    int64_t faults; /* failures injected */
    int64_t violations;
    int64_t peak_bytes;
    /* Now. An object is live until the caller's last release of it. */
    int64_t unfinished_commands;
    int64_t pending_callbacks; /* due but for a delay, or running */
    int64_t unallocated_bytes; /* the part of live_bytes that awaits a late allocation */
    int64_t live_bytes;        /* includes released buffers that a command still needs */
    int64_t live_pinned_bytes;
    int64_t live_contexts;
    int64_t live_queues;
    int64_t live_buffers;
    int64_t live_programs;
    int64_t live_kernels;
    int64_t live_events;
} strict_gpu_counters;

/* Any thread may call these at any time. `device` may always be STRICT_GPU_ALL. */
typedef struct strict_gpu {
    /* While the device has a context, only `taken` and the traits after `cpu` may change. */
    void (*set_traits)(int device, strict_gpu_traits traits);

    /* Changes that trait, for the commands that have not started. */
    void (*set_speed)(int device, double speed);

    /* STRICT_GPU_ALL gives totals, which include the calls that concern no device. */
    strict_gpu_counters (*counters)(int device);
    void (*reset_counters)(void);

    /* While a device is held, no command starts on it. The next two stop only launches, or only
     * reads and writes, with whatever is behind them. Each replaces the hold before it. */
    void (*hold)(int device);
    void (*hold_kernels)(int device);
    void (*hold_transfers)(int device);
    void (*resume)(int device);

    /* The nth call from now, of `function` or of any if that is NULL, does nothing and returns
     * `code`. Replaces the previous request; nth = 0 only withdraws that. Polls, whose number
     * depends on timing, count only if `function` names them: they are empty flushes of a busy
     * queue, and clGetEventInfo on a command that has not ended. */
    void (*fail_call)(int device, const char *function, int64_t nth, cl_int code);

    /* The nth command to start from now, and all later ones on its queue, do nothing and end with
     * the negative `code`. clWaitForEvents and clGetEventInfo say so; clFinish does not. */
    void (*fail_command)(int device, int64_t nth, cl_int code);

    /* The function that fail_call last made to fail, or "". */
    const char *(*failed_function)(void);
} strict_gpu;

#define STRICT_GPU_ENTRY "clStrictGpuControl"

/* NULL if the layer is not loaded. This is an OpenCL call: make it after any fork or setenv. */
static inline const strict_gpu *strict_gpu_find(void)
{
    return (const strict_gpu *)clGetExtensionFunctionAddressForPlatform(NULL, STRICT_GPU_ENTRY);
}

static inline int64_t strict_gpu_live_objects(strict_gpu_counters counters)
{
    return counters.live_contexts + counters.live_queues + counters.live_buffers +
           counters.live_programs + counters.live_kernels + counters.live_events;
}

#endif
