/* dim0: every OpenCL device in a machine, working as one.
 *
 * Rules that hold for every call:
 * - A call that can fail returns a d0_status; d0_error_message() then names the cause. A refused
 *   call changes no array, sets the handle that it would have made to NULL, and leaves the runtime
 *   usable.
 * - Parameters come in one order: what the call makes or finds; the object; inputs; host memory and
 *   its size; options; an event that may be NULL. A call that changes an array has that first.
 * - A struct that starts with `size` may get more fields in a later release. Start it with D0_INIT.
 * - Strings, scalars and host data are captured before the call returns, unless it says otherwise.
 * - Handles belong to the caller. A *_free call accepts an empty handle, clears the caller's
 *   variable and is safe while work that uses the object is under way. d0_runtime_close frees
 *   every handle of the core that is left; those of io.h and nn.h are not among them.
 * - Any call may come from any thread, except that a handle must not be freed, nor its runtime
 *   closed, while another thread passes it to a call. io.h and nn.h have stricter rules.
 */
#ifndef DIM0_DIM0_H
#define DIM0_DIM0_H

#include <dim0/array.h>
#include <dim0/backing.h>
#include <dim0/base.h>
#include <dim0/event.h>
#include <dim0/kernel.h>
#include <dim0/loop.h>
#include <dim0/ragged.h>
#include <dim0/ranks.h>
#include <dim0/raw.h>
#include <dim0/runtime.h>
#include <dim0/stats.h>
#include <dim0/tasks.h>

#endif
