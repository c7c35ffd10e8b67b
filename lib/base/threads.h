/* Library threads, and waiting with a deadline. */
#ifndef D0I_BASE_THREADS_H
#define D0I_BASE_THREADS_H

#include <dim0/base.h>

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

/* The new thread takes none of the application's signals. */
d0_status d0i_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                           const char *name);

/* Those that this thread may run on. */
int d0i_core_count(void);

/* On the monotonic clock. */
double d0i_clock_seconds(void);

typedef struct deadline {
    bool never;
    struct timespec at;
} deadline;

/* A negative time is never. */
deadline d0i_deadline_in(double seconds);
bool d0i_deadline_passed(deadline limit);

/* Conditions run on the monotonic clock, which nobody sets. */
void d0i_condition_init(pthread_cond_t *condition);

/* False if the deadline has passed. */
bool d0i_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, deadline limit);

/* Adds a reference, unless another thread has released the last. */
static inline bool try_retain(atomic_int *references)
{
    int count = *references;
    while (count > 0 && !atomic_compare_exchange_weak(references, &count, count + 1)) {
    }
    return count > 0;
}

#endif
