/* Enqueueing a host function's own kernel. */
#ifndef D0I_DEVICE_PIECE_LAUNCH_H
#define D0I_DEVICE_PIECE_LAUNCH_H

#include "device/runtime.h"

/* `entry` is the built `kernel`, whose first parameter is the number of groups. */
d0_status d0i_enqueue_for_piece(const d0_piece *piece, cl_kernel entry,
                                const d0_piece_kernel *kernel, int64_t groups,
                                const d0_piece_value *values, size_t count);

#endif
