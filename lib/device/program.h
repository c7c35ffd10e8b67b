/* Programs built for one device. Only its compute lane sets their kernels' arguments. */
#ifndef D0I_DEVICE_PROGRAM_H
#define D0I_DEVICE_PROGRAM_H

#include "device/runtime.h"
#include "device/slice_size.h"

enum { MOST_ENTRIES = 2 };

typedef struct program {
    atomic_int references;
    cl_program built;
    cl_kernel entries[MOST_ENTRIES];
    bool runs_once;
    struct raw_signature *signature; /* of a raw kernel */
    char label[LONGEST_LABEL + 1];   /* for a trace */
    char *text;                      /* on a CPU, where loops fuse programs */
    const char *entry_names[MOST_ENTRIES];
    track_record records[MOST_ENTRIES]; /* the compute lane's own */
} program;

typedef struct program_source {
    const char *text;
    const char *entries[MOST_ENTRIES]; /* kernel names; the last may be NULL */
    size_t group_size;                 /* that they will be launched with */
    bool runs_once;                    /* always as one work-item */
    const char *options;               /* NULL for those of generated code */
    const char *const *parts;          /* compiled apart, and linked with the text */
    size_t part_count;
    const char *label;   /* the start of this names it in a trace */
    bool is_raw;         /* it gets a signature, which drivers need not give from a binary */
    bool only_if_cached; /* otherwise there is no program, and no error */
} program_source;

/* Takes it from the device's pool or the disk cache, or compiles it and leaves it in both. The
 * entries' names must outlive it. */
d0_status d0i_program_build(program **built, device *target, const program_source *source);

void d0i_program_retain(program *self);
void d0i_program_release(program *self);

/* Runs the kernel d0_probe(global int *) once, apart from all other work, and gives the number that
 * it writes. The disk cache keeps the answer. `options` are as a program_source's. */
d0_status d0i_program_probe(int32_t *answer, device *target, const char *text, const char *options);

#endif
