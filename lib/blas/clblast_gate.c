/* CLBlast's caches belong to the process, so this decides when a thread may call it. */
#include "clblast.h"

#include <pthread.h>

/* Held alone by first calls, which fill CLBlast's tables without a lock, and by ClearCache. */
#ifdef PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
#else
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
#endif

/* Moves on when the caches are cleared, after which every call is a first one again. */
static uint64_t era = 1;

/* Under the gate. */
typedef struct device_record {
    uint64_t prepared_in[2][USE_COUNT]; /* an era, by type */
    enum { DRIVER_UNKNOWN, DRIVER_SOUND, DRIVER_OLD_POCL } driver;
} device_record;

typedef struct runtime_record {
    bool has_programs;
    device_record devices[];
} runtime_record;

/* Cached programs would keep the runtime's contexts alive until the process ends, and crash then.
 */
static void clear_caches(void *attachment)
{
    if (!((runtime_record *)attachment)->has_programs)
        return;
    pthread_rwlock_wrlock(&gate);
    (void)CLBlastClearCache();
    era++;
    pthread_rwlock_unlock(&gate);
}

static bool is_old_pocl(cl_command_queue queue)
{
    cl_device_id device = NULL;
    cl_platform_id platform = NULL;
    char version[1024] = "";
    if (clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void *)&device,
                              NULL) ||
        clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), (void *)&platform,
                        NULL) ||
        clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof version - 1, version, NULL))
        return true; /* which only costs time */
    const char *pocl = strcasestr(version, "pocl ");
    return pocl && strtol(pocl + strlen("pocl "), NULL, 10) < 7;
}

static int run_alone(const clblast_call *call, runtime_record *all, uint64_t *prepared_in)
{
    device_record *own = &all->devices[call->device];
    const bool enqueues = call->use != USE_TUNING;
    pthread_rwlock_wrlock(&gate);
    if (own->driver == DRIVER_UNKNOWN)
        own->driver = is_old_pocl(call->queue) ? DRIVER_OLD_POCL : DRIVER_SOUND;
    all->has_programs |= enqueues;
    int code = call->run(call, *prepared_in != era);
    /* PoCL before 7 aborts if a kernel runs twice at once with different grid widths, even from two
     * contexts. So there, every product runs alone and to its end. */
    if (enqueues && own->driver == DRIVER_OLD_POCL) {
        const cl_int ending = clFinish(call->queue);
        code = code ? code : ending;
    } else if (code == 0) {
        *prepared_in = era;
    }
    pthread_rwlock_unlock(&gate);
    return code;
}

d0_status d0b_call_clblast(const clblast_call *call)
{
    const size_t devices = (size_t)d0_runtime_device_count(call->runtime);
    void *attachment = NULL;
    TRY(d0_runtime_attachment(&attachment, call->runtime, &gate,
                              sizeof(runtime_record) + devices * sizeof(device_record),
                              clear_caches));
    runtime_record *all = attachment;
    device_record *own = &all->devices[call->device];
    uint64_t *prepared_in = &own->prepared_in[call->type == D0_F64][call->use];

    pthread_rwlock_rdlock(&gate);
    const bool is_prepared = *prepared_in == era;
    const bool will_wait = call->use != USE_TUNING && own->driver == DRIVER_OLD_POCL;
    int code = is_prepared ? call->run(call, false) : 0;
    pthread_rwlock_unlock(&gate);

    /* Others need not wait for what the queue held before. */
    if (will_wait)
        code = clFinish(call->queue);
    if (!is_prepared && code == 0)
        code = run_alone(call, all, prepared_in);
    return d0b_driver_status(code, call->device, call->name);
}
