/* Ranks as threads of one process, joined by a transport that copies between them. */
#ifndef TESTS_WORLD_H
#define TESTS_WORLD_H

#include <dim0/extend.h>

enum { MAX_RANKS = 3 };

typedef struct world world;

typedef struct member {
    int rank;
    int rank_count;
    d0_runtime *runtime;
    void *context; /* the same on every rank */
    world *peers;
    d0_status opened;
    size_t sent_bytes; /* so far; to be read while the runtime is idle */
} member;

/* Opens a runtime for each of `devices`, runs `body` on each in a thread of its own, and closes
 * them. The list ends with NULL. */
void run_ranks(const char *const devices[], void (*body)(member *), void *context);

/* The same with each rank's own options. Opening may fail, and `body` may close the runtime. */
void try_ranks(const d0_options options[], int count, void (*body)(member *), void *context);

/* Collective: every later exchange fails with D0_ERR_IO and the message "the cable is cut". */
void cut_the_cable(member *self);

#endif
