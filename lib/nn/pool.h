/* The split arrays of a pass. Each is reused as soon as its last user has let go, and from pass to
 * pass, so that a step allocates nothing. */
#ifndef D0N_POOL_H
#define D0N_POOL_H

#include "addon.h"

typedef struct buffer {
    struct buffer *next;
    d0_array *array; /* of the shape (rows, elements) */
    d0_array *items; /* in a pool of entries, the same values as a ragged array */
    d0_array *room;  /* if those two are views of its first rows, so that other lengths fit too */
    int users;
    bool is_guest; /* a view of the user's, which is never written or reused */
} buffer;

typedef struct buffer_pool {
    d0_runtime *runtime;
    int64_t grain, rows;
    d0_array *like; /* ragged, in a pool whose rows are entries; its buffers are cut as this is */
    buffer *first;
} buffer_pool;

/* Ends all uses. Buffers of another number of rows are freed. */
void d0n_pool_restart(buffer_pool *self, int64_t rows);

/* Makes it a pool of the entries of a ragged array. It keeps its buffers if the lengths
 * are the same as before, or else those that have room. */
d0_status d0n_pool_follow(buffer_pool *self, const d0_array *ragged);

void d0n_pool_destroy(buffer_pool *self);

/* Sets *row to the first at which two ragged arrays of as many rows differ in length, or to -1. */
d0_status d0n_compare_lengths(int64_t *row, int64_t lengths[2], const d0_array *a,
                              const d0_array *b);

/* Both give a buffer with one user. The second stands for `array`, which has the pool's rows. */
d0_status d0n_pool_take(buffer **taken, buffer_pool *self, d0_type type, int64_t elements);
d0_status d0n_pool_invite(buffer **guest, buffer_pool *self, d0_array *array);

static inline bool may_overwrite(const buffer *self)
{
    return self->users == 1 && !self->is_guest;
}

static inline buffer *also_use(buffer *self)
{
    self->users++;
    return self;
}

static inline void let_go(buffer **self)
{
    if (*self)
        (*self)->users--;
    *self = NULL;
}

#endif
