/* Stands between the library and the system, by the linker's --wrap. */
#ifndef TESTS_ZARR_FAULTS_H
#define TESTS_ZARR_FAULTS_H

#include <stdatomic.h>
#include <stdbool.h>

typedef struct fault_settings {
    atomic_long countdown; /* the change that takes it to 0 meets the fault */
    bool kills;            /* else that change fails for a full disk */
    bool lacks_exchange;   /* as on NFS */
    atomic_long files_read;
    const char *log; /* a file that gets a line for each sync and rename */
} fault_settings;

extern fault_settings faults;

#endif
