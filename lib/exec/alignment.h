/* What comes before cutting a launch into pieces: the rows that each rank takes, the array for its
 * result, and stand-ins for arguments that cannot be used where they lie. All under plan_lock. */
#ifndef D0I_EXEC_ALIGNMENT_H
#define D0I_EXEC_ALIGNMENT_H

#include "kernel/binding.h"

typedef struct stand_in {
    bound *arg; /* its view is the stand-in's */
    view original;
} stand_in;

typedef struct alignment {
    int64_t *cuts; /* by rank, as a storage's */
    range local;
    VECTOR(stand_in) stand_ins;
} alignment;

/* The caller owns the storage of a new result. Destroy the alignment even if this fails. */
d0_status d0i_align(alignment *self, d0_event *call, binding *bound_to);

/* After the commit: copies what stand-ins were given to the originals. */
void d0i_align_back(const alignment *self, d0_event *call);

void d0i_alignment_destroy(alignment *self);

#endif
