/* What the layer's files share.
 *
 * A call passes three tables: the gates (entry.c) count it and may fail it, `simulation` checks it
 * and acts the GPU, and `driver` does the real work. Commands are not passed on at once: each queue
 * has a thread that hands flushed commands to the driver one by one, so the driver never sees a
 * wait list, a user event or a failure. */
#ifndef STRICT_GPU_LAYER_H
#define STRICT_GPU_LAYER_H

#undef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <pthread.h>

#include "../strict_gpu.h"

extern cl_icd_dispatch driver;
extern cl_icd_dispatch simulation;

/* Each puts its functions into `simulation`. */
void install_platforms(void);
void install_devices(void);
void install_contexts(void);
void install_buffers(void);
void install_programs(void);
void install_kernels(void);
void install_queues(void);
void install_events(void);
void install_transfers(void);
void install_refusals(void);

/* Fills the loader's table with calls that only pass to one thread. */
void install_serial(cl_icd_dispatch *table);

/* ---- Replies (reply.c) ---- */

#define QUERY_PARAMETERS size_t capacity, void *value, size_t *size
#define QUERY capacity, value, size
#define WAIT_PARAMETERS cl_uint wait_count, const cl_event *wait_list, cl_event *event
#define WAIT wait_count, wait_list, event

/* Answers a clGet...Info query. */
cl_int reply(const void *answer, size_t bytes, QUERY_PARAMETERS);
#define REPLY(type, ...) reply(&(type){__VA_ARGS__}, sizeof(type), QUERY)

/* Stores `code` in *error, which may be NULL, and returns `result`. */
void *finish_with(void *result, cl_int code, cl_int *error);

/* Zeroed memory for the layer's small records. Ends the process if there is none. */
void *allocate(size_t bytes);
void *duplicate(const void *data, size_t bytes);

/* ---- Objects (objects.c). One lock guards all of the layer's state. ---- */

enum kind { CONTEXT, QUEUE, BUFFER, PROGRAM, KERNEL, EVENT };

/* The start of each record. The layer holds one reference in the driver, until the caller's
 * references and its own pins are both gone. */
struct object {
    void *handle;
    enum kind kind;
    void (*destroy)(struct object *); /* called without the lock; the record is freed after it */
    struct object *parent;            /* pinned by this object */
    struct object *context;
    int device;
    int64_t bytes; /* of device memory */
    int64_t unallocated_bytes;
    int64_t pinned_bytes;
    cl_ulong last_duration; /* of a kernel, as modelled */
    int references;
    int pins;
    struct object *next;
    struct object *next_pinned;
};

void lock_state(void);
void unlock_state(void); /* also destroys what has been unpinned for the last time */
void await_state(pthread_cond_t *condition);

/* These need the lock. */
void add_object(struct object *object); /* inherits the context and device of its parent */
void pin(struct object *object);
void unpin(struct object *object);
void disown(struct object *object); /* drops one of the caller's references */
struct object *find_any(const void *handle);
bool any_pinned(bool (*matches)(const struct object *, const void *), const void *context);
void *find_locked(const char *function, enum kind kind, const void *handle); /* NULL: a violation */

/* These take it. */
void publish(struct object *object);
void *find(const char *function, enum kind kind, const void *handle);
cl_int retain(const char *function, enum kind kind, const void *handle);
cl_int release(const char *function, enum kind kind, const void *handle);

/* ---- Devices (devices.c) ---- */

enum { MAX_DEVICES = 64, NO_DEVICE = -1, MAX_GROUP_DEPTH = 64 };

int listed_device(const void *handle);  /* NO_DEVICE for any other handle */
int device_number(cl_device_id device); /* a sub-device has its parent's */
int device_count(void);
cl_device_id device_handle(int device);
cl_platform_id drivers_platform(int device);

uint64_t memory_of(int device); /* of a simulated GPU; needs the lock */

/* The traits with their defaults filled in. Takes the lock. */
strict_gpu_traits traits_of(int device);

/* ---- Platforms and identities (platforms.c, identity.c). These need the lock free. ---- */

int platform_number(cl_platform_id platform); /* 0 unless it is simulated */
cl_platform_id simulated_platform(int number);
cl_platform_id real_platform(cl_platform_id platform);

enum { MOST_IDENTITY_EXTENSIONS = 2, NOT_AN_IDENTITY = 1 };

size_t identity_extensions(strict_gpu_traits traits, const char *names[MOST_IDENTITY_EXTENSIONS]);
cl_int reply_identity(strict_gpu_traits traits, cl_device_info key, QUERY_PARAMETERS);

/* ---- Control (control.c, environment.c) ---- */

extern const strict_gpu control;

enum hold { HOLD_NOTHING, HOLD_KERNELS, HOLD_TRANSFERS, HOLD_ALL };

struct device_state {
    strict_gpu_traits traits;
    strict_gpu_counters counters;
    enum hold held;
    bool driver_has_threads; /* it has been seen to run a command after the enqueue returned */
    cl_ulong resumed;
    cl_ulong computing_until;
    cl_ulong uploading_until;
    cl_ulong downloading_until;
};

extern struct device_state device_states[MAX_DEVICES];

/* These need the lock. */
#define COUNT(device, field, amount) count_at(device, offsetof(strict_gpu_counters, field), amount)
void count_at(int device, size_t offset, int64_t amount);
#define RAISE(device, field, least) raise_at(device, offsetof(strict_gpu_counters, field), least)
void raise_at(int device, size_t offset, int64_t least);
cl_int command_fault(int device);

/* Counts a call on the object or device `subject`. Returns the code to fail it with, if any. */
cl_int call_fault(const char *function, const void *subject);

/* Prints and counts a violation, and returns `code`. May be called with or without the lock. */
__attribute__((format(printf, 4, 5))) cl_int
violation(int device, cl_int code, const char *function, const char *format, ...);

bool is_fallible(const char *function);
bool serial_requested(void);
void read_environment(void);

/* ---- Buffers (buffers.c) ---- */

struct buffer {
    struct object object;
    size_t size;
    size_t origin; /* in the parent, for a sub-buffer */
    cl_mem_flags flags;
    char *host; /* for CL_MEM_USE_HOST_PTR */
    struct mapping *mappings;
};

struct mapping {
    struct mapping *next;
    char *pointer;
    size_t offset;
    size_t size;
    bool written;
    max_align_t staging[]; /* unless the buffer has host memory */
};

void fill_with_garbage(void *data, size_t bytes);

/* Finds the buffer its memory, unless it has it. Needs the lock. */
cl_int allocate_late(struct buffer *buffer);

/* ---- Events (events.c) ---- */

enum moment { ENQUEUED, FLUSHED, STARTED, ENDED, MOMENTS }; /* in the order of profiling's keys */

struct event {
    struct object object; /* its parent is its queue, or the context for a user event */
    cl_command_type type;
    cl_int status;
    uint64_t position; /* in its queue, from 1 */
    bool awaited;      /* by a command */
    cl_ulong times[MOMENTS];
    pthread_cond_t ended;
    struct callback *callbacks;
};

/* These need the lock. */
struct event *add_event(struct object *parent, cl_command_type type, cl_int status);
void set_event_status(struct event *event, cl_int status);
cl_int await_event(struct event *event);
struct queue *queue_of(const struct event *event); /* NULL for a user event */

/* Calls those that are due. The event must be pinned, and the lock free. */
void run_callbacks(struct event *event);

/* ---- Callbacks (callbacks.c) ---- */

struct callback {
    int device;
    struct event *event; /* NULL for a buffer's */
    cl_int status;
    void(CL_CALLBACK *event_ended)(cl_event, cl_int, void *);
    cl_mem buffer;
    void(CL_CALLBACK *buffer_destroyed)(cl_mem, void *);
    void *data;
    cl_ulong due;
    struct callback *next;
};

/* Calls and frees it, now or when the device's traits say. The lock must be free. */
void deliver(struct callback *callback);

/* ---- Queues and commands (queues.c, commands.c) ---- */

struct use {
    struct buffer *buffer;
    bool writes;
};

struct command {
    const char *function;
    cl_command_type type;
    /* Enqueues the work in the driver. NULL for a marker. */
    cl_int (*start)(const struct command *command, cl_command_queue queue, cl_event *event);
    void *details;         /* for `start`; one allocation, freed with the command */
    struct object *kernel; /* for a launch */
    int64_t bytes_to_device;
    int64_t bytes_from_device;
    int64_t pinned_bytes_moved;
    bool blocks_anyway;
    struct event *event;
    struct event **waits;
    cl_uint wait_count;
    struct command *next;
    size_t use_count;
    struct use uses[];
};

struct queue {
    struct object object;
    struct command *first; /* the unfinished commands, in order */
    struct command *last;
    struct command *unflushed;
    uint64_t enqueued;
    cl_int failure;
    cl_ulong busy_until;
    bool profiles; /* for the caller; in the driver, every queue does */
    bool closing;
    pthread_t worker;
    pthread_cond_t changed;
    struct queue *next;
};

/* These need the lock. */
extern struct queue *open_queues;
void flush_queue(struct queue *queue);
void wake_queues(const struct object *context); /* NULL for all */
void retire_command(struct command *command);

struct command *new_command(const char *function, cl_command_type type, size_t most_uses);
void free_command(struct command *command);

/* Checks the command and queues it, or frees it. */
cl_int submit(struct command *command, cl_command_queue queue, bool blocking, WAIT_PARAMETERS);

/* ---- Time, in nanoseconds (pacing.c) ---- */

cl_ulong now(void);
cl_ulong thread_time(void);
cl_ulong nanoseconds_in(double seconds);
void sleep_until(cl_ulong time); /* for the layer's own threads */

/* Sets the times of a command that took the driver `work`, and returns its end. Needs the lock. */
/* When the driver should do the command's work. */
cl_ulong time_to_work(const struct queue *queue, const struct command *command);
cl_ulong schedule(struct queue *queue, const struct command *command, cl_ulong work);

#endif
