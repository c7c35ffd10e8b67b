/* The sum of a round's results. They come in any order, and each is added once all before it are.
 */
#ifndef D0I_RUNTIME_JOB_SUM_H
#define D0I_RUNTIME_JOB_SUM_H

#include "base/error.h"

#include <pthread.h>

typedef struct job_sum {
    pthread_mutex_t lock;
    int64_t count, added;
    struct term **waiting; /* by job */
    struct term *total;
    failure *mismatch;
} job_sum;

/* Destroy it even if this fails. */
d0_status d0i_job_sum_init(job_sum *self, int64_t count);
void d0i_job_sum_destroy(job_sum *self);

/* Once for each job, from any thread. Reads `result`, which may be NULL. */
d0_status d0i_job_sum_add(job_sum *self, int64_t job, d0_array *result);

d0_status d0i_job_sum_finish(d0_array **sum, job_sum *self, d0_runtime *runtime);

#endif
