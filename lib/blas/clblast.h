/* Products by CLBlast, around its traps. */
#ifndef D0B_CLBLAST_H
#define D0B_CLBLAST_H

#include "product.h"

#include <clblast_c.h>

/* As backends.h says of the CPU's two. */
d0_status d0b_gpu_workspace_elements(int64_t *elements, d0_runtime *runtime, int device,
                                     const d0_product *largest);
d0_status d0b_gpu_gemm(const d0_piece *piece, const d0_product *product, piece_array workspace);

/* What CLBlast prepares at first use, for a device and a type. */
typedef enum clblast_use { USE_TUNING, USE_SMALL_GEMM, USE_LARGE_GEMM, USE_COUNT } clblast_use;

typedef struct clblast_call {
    d0_runtime *runtime;
    int device;
    cl_command_queue queue;
    d0_type type;
    clblast_use use;
    const char *name;
    /* `is_first` is set for the first call of its kind, during which no other runs. */
    int (*run)(const struct clblast_call *self, bool is_first);
    void *context;
} clblast_call;

/* The one way into CLBlast. */
d0_status d0b_call_clblast(const clblast_call *call);

#endif
