/* The values behind an array and its views: this rank's rows as a list of segments, each with its
 * copies. The record is of what holds once all planned work has run. All under plan_lock, but for
 * the reference count. */
#ifndef D0I_ARRAY_STORAGE_H
#define D0I_ARRAY_STORAGE_H

#include "array/split.h"
#include "array/type.h"
#include "balance/balance.h"
#include "device/task.h"

typedef struct copy {
    location at; /* of the segment's first row; may be kept while the copy is stale */
    bool valid;
    task *producer; /* if it fails, this copy is spoilt, and says why */
} copy;

/* Without a valid copy, the rows are zeros. */
typedef struct segment {
    range rows;
    int home;      /* the device that launches on these rows go to */
    copy copies[]; /* one a device, then the host's, then the backing's, which has no place */
} segment;

/* Rows of a borrow that belong in one of the application's buffers. */
typedef struct lodging {
    range rows;
    location at;
} lodging;

typedef struct storage {
    list node; /* in the runtime's list */
    atomic_int references;
    atomic_int handles; /* those of the references that the caller holds */
    atomic_int guests;  /* those that loops hold on a borrow that they cannot prolong */
    d0_runtime *runtime;
    d0_type type;
    size_t row_bytes;
    bool shared;
    range local;
    VECTOR(segment *) segments;

    /* When it was last used, by the runtime's counts. */
    uint64_t last_call, last_streamed_launch;
    int crowding; /* how much more of the devices its launches have needed left free */

    balance *balance;         /* of the launches that it is cut in; may be NULL */
    uint64_t balance_version; /* that its buffers follow */
    bool has_relief;          /* some may be a helper's: see relief.h */

    loan *loan; /* of borrowed memory, or of the backing's context */
    d0_backing backing;
    memory *backing_turn;       /* sources read it and sinks write it, which keeps them in order */
    d0_access borrowed;         /* 0 unless the host's copies are the caller's memory */
    VECTOR(lodging) lodgings;   /* if there are any, the borrow is of those instead */
    bool overlaps;              /* another borrow, whose work may change that memory */
    _Atomic d0_access acquired; /* 0 unless the host is using `acquired_rows` */
    range acquired_rows;
    atomic_bool is_revoked;

    int64_t cuts[]; /* of a split: each rank's first row, then the number of rows */
} storage;

/* No memory is taken yet. `cuts` may be NULL, for a split by the ranks' weights. */
d0_status d0i_storage_create(storage **created, d0_runtime *runtime, d0_type type, d0_shape shape,
                             bool shared, const int64_t *cuts);
/* Lays a new storage out again, with every cut at a multiple of `grain` rows. */
d0_status d0i_storage_cut_in_grains(storage *self, int64_t grain);

storage *d0i_storage_retain(storage *self);
void d0i_storage_release(storage *self);

/* Gives up all memory, though references remain. Every later use is refused. */
void d0i_storage_revoke(storage *self);

/* The access of a call that only passes rows to their backing, or waits for them. */
#define NO_ACCESS ((d0_access)0)

/* These need no lock. The first refuses any use just now, and the second one for good. */
d0_status d0i_storage_check_usable(const storage *self);
d0_status d0i_storage_allows(const storage *self, d0_access access);

/* Starts every use: refuses what borrowing or the backing forbids, tidies, and protects the rows
 * from eviction until the call ends. */
d0_status d0i_storage_prepare(storage *self, d0_access access);

/* Forgets ended work, and joins segments. */
void d0i_storage_tidy(storage *self);

static inline int host_slot(const storage *self)
{
    return self->runtime->device_count;
}

static inline int backing_slot(const storage *self)
{
    return host_slot(self) + 1;
}

static inline size_t storage_bytes(const storage *self, range rows)
{
    return (size_t)range_length(rows) * self->row_bytes;
}

/* The index of the segment that holds `row`; the count if that is past the end. */
size_t d0i_storage_find(const storage *self, int64_t row);

/* Cuts segments so that some make up exactly `rows`. They stay so until the next tidying. */
d0_status d0i_storage_isolate(storage *self, range rows);

/* The segments that hold any of `span`. The body must not cut segments. */
#define FOR_SEGMENTS(part, self, span)                                                             \
    for (segment * part,                                                                           \
         **part##_next = (self)->segments.items + d0i_storage_find((self), (span).first);          \
         part##_next < (self)->segments.items + (self)->segments.count &&                          \
         (span).first < (span).end && ((part) = *part##_next)->rows.first < (span).end;            \
         part##_next++)

/* How far from rows.first the rows have one home, which is given. */
int64_t d0i_storage_home_run(const storage *self, range rows, int *home);

static inline segment *segment_at(const storage *self, int64_t row)
{
    return self->segments.items[d0i_storage_find(self, row)];
}

/* How far from rows.first the rows lie together in one block of the slot, or have no place there.
 */
int64_t d0i_storage_place_run(const storage *self, range rows, int slot);

static inline bool lies_together(const storage *self, range rows, int slot)
{
    return segment_at(self, rows.first)->copies[slot].at.block &&
           d0i_storage_place_run(self, rows, slot) == rows.end;
}

/* The next part of `rows` that lies together, or has no place, on its home or on a stand-in for a
 * lost one. */
range d0i_storage_next_piece(const storage *self, range rows, device **where);

/* The same, but no more than one buffer can hold. */
range d0i_storage_next_buffer(const storage *self, range rows, device **where);

/* Both take their own references. */
void d0i_copy_place(copy *self, location at);
void d0i_copy_set(copy *self, bool valid, task *producer);

/* `work` may read the isolated rows from that slot only if what wrote them succeeds. */
void d0i_storage_depend(const storage *self, range rows, int slot, task *work);

/* The isolated rows now have one valid copy: at `at`, once `producer` has run. Without a block,
 * the slot keeps its place. */
void d0i_storage_written(storage *self, range rows, int slot, location at, task *producer);

/* The same for rows that a device wrote in relief of `home`, which keeps its place for them. */
void d0i_storage_written_for(storage *self, range rows, int home, int slot, location at,
                             task *producer);

#endif
