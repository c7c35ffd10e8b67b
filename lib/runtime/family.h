/* A runtime and its children, as one. */
#ifndef D0I_RUNTIME_FAMILY_H
#define D0I_RUNTIME_FAMILY_H

#include "device/runtime.h"

/* Marks this thread as one that runs the runtime's jobs. */
void d0i_become_worker(const d0_runtime *runtime);

/* Whether this thread runs callbacks of the runtime; or callbacks or jobs of any in its family. */
bool d0i_is_called_back_by(const d0_runtime *runtime);
bool d0i_is_called_back_by_family(d0_runtime *runtime);

/* Waits for the work and callbacks of all, which may use each other's handles. */
void d0i_family_settle(d0_runtime *runtime);

/* Waits for a child. A failure there that nobody has been told of becomes its parent's. */
void d0i_child_settle(d0_runtime *child);

#endif
