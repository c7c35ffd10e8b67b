#ifndef EXAMPLES_TRY_H
#define EXAMPLES_TRY_H

#include <dim0/dim0.h>

/* Returns the call's status, if that is a failure. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        d0_status tried = (call);                                                                  \
        if (tried)                                                                                 \
            return tried;                                                                          \
    } while (0)

#endif
