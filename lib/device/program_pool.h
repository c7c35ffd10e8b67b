/* The programs that a device has built lately, so that a second kernel with the same code, or a
 * child runtime, does not build them again. */
#ifndef D0I_DEVICE_PROGRAM_POOL_H
#define D0I_DEVICE_PROGRAM_POOL_H

#include "base/containers.h"
#include "base/error.h"
#include "base/threads.h"

typedef struct program_pool {
    pthread_mutex_t lock;
    pthread_cond_t built;
    list entries; /* the one that was used longest ago is first */
    int count;
} program_pool;

typedef struct pooled pooled;

void d0i_pool_init(program_pool *self);
void d0i_pool_destroy(program_pool *self);

/* Gives a reference to the program, after waiting for a thread that is building it. Otherwise it
 * gives NULL and a claim, which the caller must settle; that may be NULL too, without memory. */
cl_program d0i_pool_find(pooled **claim, program_pool *self, const char *key);

/* `built` is NULL if there is no program. The pool takes its own reference. */
void d0i_pool_settle(program_pool *self, pooled *claim, cl_program built);

#endif
