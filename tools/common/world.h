/* A program as one of the ranks that --mpi joins, or else as the only one. Whatever takes an open
 * runtime here is collective. */
#ifndef TOOLS_COMMON_WORLD_H
#define TOOLS_COMMON_WORLD_H

#include <dim0/dim0.h>

/* Opens all devices, with warnings after the program's name. From then on rank 0 alone prints.
 * With `uses_mpi`, call it before anything that may fail on some ranks only. */
d0_status world_open(d0_runtime **runtime, char *program, bool uses_mpi);

/* Replaces *value with the least of the ranks'. */
d0_status world_least(int64_t *value, d0_runtime *runtime);

/* Fails unless every rank has the same value. The message goes on from "the ranks differ in ". */
d0_status world_check_same(d0_runtime *runtime, int64_t value, const char *what);

/* Prints each rank's lines on standard error, after its number if there are several. With
 * `once`, it leaves out those of a rank that only repeats the one before. */
d0_status world_print(d0_runtime *runtime, const char *lines, bool once);

/* If any rank has had a signal, all have had it from now on. */
d0_status world_share_interrupt(d0_runtime *runtime);

/* Whether a signal has come that every rank knows of. */
bool world_is_interrupted(void);

/* The last agreement, on the outcome of the work. `runtime` may be NULL. */
d0_status world_agree(d0_runtime *runtime, d0_status status);

/* As interrupt_note_outcome and interrupt_allow, which leaves the other ranks in good order.
 * *runtime may be NULL. */
void world_allow_interrupt(d0_runtime **runtime, d0_status outcome);

#endif
