/* A memcpy that is shared among threads, since one core is far slower than a GPU's bus. */
#ifndef D0I_DEVICE_COPIERS_H
#define D0I_DEVICE_COPIERS_H

#include <stddef.h>

typedef struct copiers copiers;

/* Takes its part of the cores, as one of `sharers` teams. NULL without memory. */
copiers *d0i_copiers_start(int sharers);

/* Accepts NULL. */
void d0i_copiers_stop(copiers *self);

/* The caller copies too. One call at a time. */
void d0i_copiers_copy(copiers *self, char *to, const char *from, size_t bytes);

#endif
