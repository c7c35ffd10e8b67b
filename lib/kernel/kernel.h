/* Kernels, and the toolbox: the runtime's own kernels and programs, and the user's operations. */
#ifndef D0I_KERNEL_KERNEL_H
#define D0I_KERNEL_KERNEL_H

#include "kernel/programs.h"
#include "kernel/words.h"

struct d0_kernel {
    handle handle;
    atomic_int references;
    d0_form form;
    char *code, *helpers; /* the latter has a raw kernel's build options */
    char *name;           /* of a raw kernel; otherwise "" */
    mentions mentions;
    program_table programs;
};

d0_kernel *d0i_kernel_retain(d0_kernel *self);
void d0i_kernel_release(d0_kernel *self);

typedef struct own_op {
    char *combine, *identity, *helpers;
    mentions mentions;
} own_op;

typedef struct toolbox {
    pthread_mutex_t lock;
    VECTOR(own_op *) ops;
    VECTOR(d0_kernel *) kernels;
    program_table programs;
} toolbox;

d0_status d0i_toolbox_create(d0_runtime *runtime);
void d0i_toolbox_destroy(d0_runtime *runtime);

/* A kernel without helpers that lives as long as the runtime. */
d0_status d0i_toolbox_kernel(d0_kernel **kernel, d0_runtime *runtime, d0_form form,
                             const char *code);

/* The same kernel for a child runtime, which it lives as long as. */
d0_status d0i_toolbox_twin(d0_kernel **twin, d0_runtime *child, const d0_kernel *kernel);

/* NULL unless d0_op_define gave it. */
const own_op *d0i_toolbox_op(d0_runtime *runtime, d0_op op);

#endif
