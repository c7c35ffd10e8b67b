/* The application's own buffers as blocks. A buffer has one block, however many arrays lie in it,
 * so that its uses are ordered. */
#ifndef D0I_DEVICE_FOREIGN_H
#define D0I_DEVICE_FOREIGN_H

#include "device/memory.h"

/* Refuses a buffer that the device cannot use with that access. */
d0_status d0i_foreign_adopt(memory **found, device *owner, cl_mem buffer, d0_access access);

/* For d0i_memory_release. */
void d0i_foreign_forget(memory *self);

#endif
