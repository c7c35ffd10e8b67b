/* A few threads that read, decode and encode for one file. */
#ifndef D0IO_POOL_H
#define D0IO_POOL_H

#include "common.h"

typedef struct pool pool;

enum { MAX_POOL_WIDTH = 16 };

/* Starts no thread yet. NULL if there is no memory. */
pool *d0io_pool_create(void);
void d0io_pool_free(pool **workers);

/* How many tasks can run at once: the CPUs that this process may use, up to MAX_POOL_WIDTH. */
int d0io_pool_width(const pool *workers);

/* `worker` is below the pool's width, and no two tasks of one loop have the same at one time, so it
 * can index scratch memory. */
typedef d0_status (*task_fn)(void *context, int64_t index, int worker);

/* Runs tasks 0..count-1, started in order, on the calling thread and the pool's. After a failure no
 * more are started, and the status and message of the lowest failed index become the caller's.
 * While the pool is busy, as in a nested loop, the caller runs all tasks itself. */
d0_status d0io_parallel_for(pool *workers, int64_t count, task_fn task, void *context);

#endif
