/* What a launch's code and arguments tell of its cost. */
#ifndef D0I_EXEC_EFFORT_H
#define D0I_EXEC_EFFORT_H

#include "kernel/binding.h"

/* Without a loop, the cost of an element or row is bounded by the length of the code. */
bool d0i_op_may_loop(const reducer *self);
bool d0i_code_may_loop(const binding *self);

/* Describes the task's last kernel, whose work-groups have `load` elements or rows. */
void d0i_declare_effort(task *work, const binding *self, int64_t load);

#endif
