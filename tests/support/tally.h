/* A count that threads raise and wait for: tests order themselves by it, never by sleeping. */
#ifndef TESTS_TALLY_H
#define TESTS_TALLY_H

#include <pthread.h>

typedef struct tally {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int count;
    pthread_t raised_by;
} tally;

#define TALLY_INIT                                                                                 \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER                     \
    }

/* Takes a tally; the type fits d0_release_fn. */
void tally_raise(void *context);

void tally_await(tally *counter, int count);
int tally_count(tally *counter);

#endif
