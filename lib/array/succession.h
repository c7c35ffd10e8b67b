/* New homes for the rows of a lost device. */
#ifndef D0I_ARRAY_SUCCESSION_H
#define D0I_ARRAY_SUCCESSION_H

#include "array/storage.h"

/* Shares each lost device's rows among the survivors, by their weights. It moves no values, and
 * the survivors' own rows stay where they are. Under plan_lock. */
d0_status d0i_rehome_orphans(storage *values);

#endif
