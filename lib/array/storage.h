/* The values behind an array and its views: this rank's rows as a list of segments, each with its
 * copies. The record is of what holds once all planned work has run. All under plan_lock, but for
 * the reference count. */
#ifndef D0I_ARRAY_STORAGE_H
#define D0I_ARRAY_STORAGE_H

#include "array/split.h"
#include "array/type.h"
#include "device/task.h"

typedef struct copy {
    location at; /* of the segment's first row; may be kept while the copy is stale */
    bool valid;
    task *producer; /* if it fails, this copy is spoilt, and says why */
} copy;

/* Without a valid copy, the rows come from the source if they are `backed`, and else are zeros. */
typedef struct segment {
    range rows;
    int home; /* the device that launches on these rows go to */
    bool backed;
    copy copies[]; /* one a device, then the host's */
} segment;

typedef struct storage {
    atomic_int references;
    atomic_int handles; /* those of the references that the caller holds */
    d0_runtime *runtime;
    d0_type type;
    size_t row_bytes;
    bool shared;
    range local;
    VECTOR(segment *) segments;

    loan *loan; /* of borrowed memory, or of the source's context */
    d0_source_fn source;
    d0_access borrowed; /* 0 unless the host's copies are the caller's memory */
    bool overlaps;      /* another borrow, whose work may change that memory */
    d0_access acquired; /* 0 unless the host is using `acquired_rows` */
    range acquired_rows;

    int64_t cuts[]; /* of a split: each rank's first row, then the number of rows */
} storage;

/* No memory is taken yet. `cuts` may be NULL, for a split by the ranks' weights. */
d0_status d0i_storage_create(storage **created, d0_runtime *runtime, d0_type type, d0_shape shape,
                             bool shared, const int64_t *cuts);
storage *d0i_storage_retain(storage *self);
void d0i_storage_release(storage *self);

/* Starts every use: refuses what borrowing forbids, forgets ended work, and joins segments. */
d0_status d0i_storage_prepare(storage *self, d0_access access);

static inline int host_slot(const storage *self)
{
    return self->runtime->device_count;
}

static inline size_t storage_bytes(const storage *self, range rows)
{
    return (size_t)range_length(rows) * self->row_bytes;
}

/* The index of the segment that holds `row`; the count if that is past the end. */
size_t d0i_storage_find(const storage *self, int64_t row);

/* Cuts segments so that some make up exactly `rows`. They stay so until the next prepare. */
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

/* How far from rows.first the rows lie, or could be put, in one buffer of the device. */
int64_t d0i_storage_buffer_run(const storage *self, range rows, const device *where);

/* The next part of `rows` that lies in one buffer of its home, or of a stand-in for a lost one. */
range d0i_storage_next_piece(const storage *self, range rows, device **where);

/* Both take their own references. */
void d0i_copy_place(copy *self, location at);
void d0i_copy_set(copy *self, bool valid, task *producer);

/* `work` may read the isolated rows from that slot only if what wrote them succeeds. */
void d0i_storage_depend(const storage *self, range rows, int slot, task *work);

/* The isolated rows now have one valid copy: at `at`, once `producer` has run. Without a block,
 * the slot keeps its place. */
void d0i_storage_written(storage *self, range rows, int slot, location at, task *producer);

#endif
