/* A runtime and its devices.
 *
 * Locks, outermost first: a kernel's compile lock; plan_lock; the scheduler's; a device's
 * probe_lock and memory_lock; then handle_lock and the notifier's, under which no other is taken.
 */
#ifndef D0I_DEVICE_RUNTIME_H
#define D0I_DEVICE_RUNTIME_H

#include "device/catalog.h"
#include "device/lane.h"
#include "device/notifier.h"
#include "device/peers.h"
#include "device/program_pool.h"
#include "device/spares.h"
#include "device/turns.h"
#include "monitor/monitor.h"

typedef struct memory memory;

typedef VECTOR(memory *) memory_list;

typedef struct device {
    d0_runtime *runtime;
    int index;
    char label[192];   /* for messages */
    hardware hardware; /* its info is this runtime's view: its weight and share of memory */
    bool is_sub_device;
    int queue_number; /* no other in the process has it */
    cl_context context;
    lane compute, transfer;
    failure *_Atomic loss;
    memory_list scratch, windows; /* under plan_lock */
    /* Of the buffers that arrays hold, its children's too. Unlike memory_used, it does not depend
     * on timing. */
    _Atomic int64_t resident_bytes;
    _Atomic int64_t relief_bytes; /* which do, and so are not among them */
    /* A probe's answer. A lost device's driver may write late, so it is not on the stack. */
    int32_t probed;
    pthread_mutex_t probe_lock;

    /* Itself, or the device of a child runtime's parent. What follows is used in the root alone. */
    struct device *root;
    program_pool programs;
    _Atomic int64_t unfused_microseconds; /* that small steps took, for want of a fused program */

    pthread_mutex_t memory_lock;
    uint64_t memory_used;
    spare_pool spares;
    VECTOR(struct device *) children;
    memory_list foreign; /* the application's buffers, without references */
} device;

/* The first field of whatever the caller holds, so that closing can free what is left. */
typedef struct handle {
    list node;
    void (*destroy)(struct handle *self);
} handle;

typedef struct balance_policy {
    bool is_on;
    bool is_exact; /* only where the bits cannot change */
    bool measures; /* else the balances stay as they are; under plan_lock */
    /* That other work has fetched back from helpers since the last relief; under plan_lock. */
    double bytes_returned;

    /* Under handle_lock. */
    bool has_moved;
    double *shares; /* by device, after the latest move */
} balance_policy;

struct d0_runtime {
    device *devices;
    int device_count;
    d0_runtime *parent;
    atomic_bool has_parents_turn; /* during a round that a callback of the parent's loop runs */
    pthread_mutex_t family_lock;  /* keeps the children from closing; before any other lock */
    int child_number;             /* from 1 */
    int children_made;            /* under handle_lock */
    monitor *monitor;             /* may be NULL; a child has its parent's */
    bool prints_stats;
    bool never_pins;
    bool routes_float64;
    char *fallback;
    char *cache_directory;
    atomic_bool warned_about_cache;

    /* Held while a call turns into tasks. It guards the arrays' layouts and the weights. */
    pthread_mutex_t plan_lock;
    uint64_t launches_planned; /* a call counts as one, and so does each launch of a loop */
    struct capture *capture;   /* of the step that is being planned */
    scheduler scheduler;
    turns turns;
    struct loop_runner *loop_runner; /* under handle_lock; made by the first run */
    lane host_lane;                  /* sources, sinks and copies within the host */
    notifier *notifier;
    balance_policy balancing;

    /* For arrays that do not fit. All under plan_lock, but the list, which is under handle_lock. */
    bool has_memory_limit;
    list storages;
    uint64_t streamed_launches;
    _Atomic int64_t spilled_bytes;
    /* Takes one buffer of a device from the arrays; false if none can be spared. */
    bool (*evict)(device *crowded);
    bool spares_arrays; /* allocations fail rather than evict */
    bool is_starved;    /* an allocation has failed for want of free memory */
    memory_list relays;
    uint64_t relay_turns[2];

    d0_transport transport; /* rank 0 of 1 without one */
    peers *peers;           /* may be NULL; once the runtime is open, rank_lane's own */
    mishaps mishaps[2];     /* the program's and the loop runner's; under handle_lock */
    bool ranks_are_unlike;  /* in their devices, so that rank 0's shared arrays hold for all */
    long double *rank_weights;
    lane rank_lane;
    memory *exchange_turn;         /* every exchange writes it, which keeps them in order */
    int64_t common_scratch_budget; /* the least of any device of any rank */

    pthread_mutex_t handle_lock;
    list handles;
    struct attachment *attachments;
    struct toolbox *toolbox; /* the library's own kernels and the reduction operations */
};

/* The devices, their threads and the scheduler. Destroy the runtime even if these fail. Without
 * queues, the settings choose the devices. A child is one of `siblings` on its device. */
d0_status d0i_runtime_create(d0_runtime **created, const d0_options *settings, peers *others,
                             const cl_command_queue *queues, int queue_count);
d0_status d0i_runtime_create_child(d0_runtime **created, device *root, int siblings);

/* No work may be left. It fails if the trace could not be written. */
d0_status d0i_runtime_destroy(d0_runtime *runtime);

void d0i_handle_track(d0_runtime *runtime, handle *item, void (*destroy)(handle *));
void d0i_handle_free(d0_runtime *runtime, handle *item);
void d0i_handle_free_all(d0_runtime *runtime);
void d0i_attachments_release(d0_runtime *runtime);

d0_status d0i_check_device_index(const d0_runtime *runtime, int index);

/* Whether work of this kind may go to the device. */
bool d0i_device_serves(const device *self, bool float64);

/* Its weight in such work: 0 if it does not serve, and 1 if all that do have weight 0. Under
 * plan_lock or handle_lock. */
double d0i_device_weight(const device *self, bool float64);

/* Fails if no device serves such work, or one that should cannot. `reason` says what makes it
 * float64 work, and is NULL if it is not. */
d0_status d0i_check_devices_serve(const d0_runtime *runtime, const char *float64_reason);

/* Marks the device as lost, with its root and that one's children, by the thread's error message,
 * unless it already is. */
void d0i_device_lose(device *self);

#endif
