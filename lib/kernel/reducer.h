/* An operation applied to a type of value: the types of its partials and result, and its code. */
#ifndef D0I_KERNEL_REDUCER_H
#define D0I_KERNEL_REDUCER_H

#include "kernel/kernel.h"

typedef struct reducer {
    d0_op op;
    const own_op *own;
    const char *name;
    d0_type value, carried, result;
    size_t partial_bytes;
    bool gives_index;
    bool needs_a_value; /* it has no result for nothing */
} reducer;

d0_status d0i_reducer_init(reducer *self, d0_runtime *runtime, d0_op op, d0_type value);

/* Equal for reducers that share their code. */
void d0i_reducer_key(text *key, const reducer *self);

/* The declarations, which follow tree.cl and a typedef of d0_value. */
void d0i_reducer_declare(text *code, const reducer *self);

/* The user's own code, if any. It comes late, so that its macros cannot disturb dim0's. */
void d0i_reducer_define(text *code, const reducer *self);

/* The entries of fold.cl. */
enum { ENTRY_CLIMB, ENTRY_MERGE };
enum { FOLD_GROUP = 64 };

d0_status d0i_reducer_programs(program *const **by_device, d0_runtime *runtime, const reducer *self,
                               bool float64);

#endif
