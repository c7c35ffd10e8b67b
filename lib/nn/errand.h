/* Host work on the thread that calls a runtime's sources, one errand at a time. Its failure goes to
 * whoever finishes it and to no one else, so work that proves needless can be dropped. */
#ifndef D0N_ERRAND_H
#define D0N_ERRAND_H

#include "addon.h"

typedef d0_status (*errand_fn)(void *context);

/* Starts as zeros, and must not move. */
typedef struct errand {
    d0_array *token; /* over `token_byte`; the errand is its sink */
    char token_byte;
    d0_event *event; /* NULL unless one is under way */
    errand_fn function;
    void *context;
    d0_status status;
    char *message;
} errand;

/* Returns at once. The one before must have been finished or dropped. */
d0_status d0n_errand_start(errand *self, d0_runtime *runtime, errand_fn function, void *context);

/* Waits, and returns the function's status with its message. */
d0_status d0n_errand_finish(errand *self);

/* Waits for the errand, if there is one, and forgets how it went. */
void d0n_errand_drop(errand *self);

void d0n_errand_destroy(errand *self);

#endif
