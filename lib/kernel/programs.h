/* Programs by key, each built for every device that may run it. */
#ifndef D0I_KERNEL_PROGRAMS_H
#define D0I_KERNEL_PROGRAMS_H

#include "base/text.h"
#include "device/program.h"

typedef struct variant {
    char *key;
    d0_type probed; /* for a key that stands for a probe */
    program *by_device[];
} variant;

typedef struct program_table {
    d0_runtime *runtime;
    const char *label; /* of all its programs; if NULL, each has its key */
    pthread_mutex_t compile_lock;
    VECTOR(variant *) variants;
} program_table;

/* Writes the source for a device, and sets the rest of `source` if that is not one kernel named
 * d0_main with the device's group size. */
typedef d0_status (*source_writer)(text *code, program_source *source, const device *target,
                                   const void *subject);

void d0i_programs_init(program_table *self, d0_runtime *runtime);
void d0i_programs_destroy(program_table *self);

/* Under compile_lock. */
d0_status d0i_programs_variant(variant **found, program_table *self, const char *key);

/* Gives the programs by device index, for as long as the table lives. Takes over `key`. */
d0_status d0i_programs_get(program *const **by_device, program_table *self, text *key, bool float64,
                           source_writer write, const void *subject);

#endif
