/* A call of the user's source or sink, as a step of a task on the host lane. */
#ifndef D0I_ARRAY_ROW_STEP_H
#define D0I_ARRAY_ROW_STEP_H

#include "base/numbers.h"
#include "device/task.h"

/* `context` is lent to the function. The block has an address on the host; these declare its use.
 */
void d0i_task_source(task *work, d0_source_fn source, loan *context, range rows, location to);
void d0i_task_sink(task *work, d0_sink_fn sink, loan *context, range rows, location from);

#endif
