#include "tally.h"

void tally_raise(void *context)
{
    tally *counter = context;
    pthread_mutex_lock(&counter->lock);
    counter->count++;
    counter->raised_by = pthread_self();
    pthread_cond_broadcast(&counter->changed);
    pthread_mutex_unlock(&counter->lock);
}

void tally_await(tally *counter, int count)
{
    pthread_mutex_lock(&counter->lock);
    while (counter->count < count)
        pthread_cond_wait(&counter->changed, &counter->lock);
    pthread_mutex_unlock(&counter->lock);
}

int tally_count(tally *counter)
{
    pthread_mutex_lock(&counter->lock);
    int count = counter->count;
    pthread_mutex_unlock(&counter->lock);
    return count;
}
