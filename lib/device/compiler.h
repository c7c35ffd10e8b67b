/* The driver's compiler and linker. The caller releases the program that it gets. */
#ifndef D0I_DEVICE_COMPILER_H
#define D0I_DEVICE_COMPILER_H

#include "device/program.h"

const char *d0i_build_options(const device *target, const program_source *source);

d0_status d0i_compile(cl_program *built, const device *target, const program_source *source);

/* NULL if the driver refuses the binary. */
cl_program d0i_load_binary(const device *target, const program_source *source,
                           const unsigned char *binary, size_t bytes);

/* For the caller to free; NULL if the driver gives none. */
unsigned char *d0i_binary_of(cl_program built, size_t *bytes);

#endif
