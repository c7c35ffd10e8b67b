/* Where the valid copies of a step's arrays lay before it. If the step leaves them just so, its
 * commands are those of the next step too. All under plan_lock. */
#ifndef D0I_LOOP_FOOTPRINT_H
#define D0I_LOOP_FOOTPRINT_H

#include "array/storage.h"
#include "device/capture.h"

typedef struct imprint {
    const storage *values;
    range rows;
    int slot;
    location at;
} imprint;

typedef struct footprint {
    VECTOR(storage *) storages;
    VECTOR(imprint) imprints;
    bool is_incomplete;
} footprint;

/* Accepts NULL, and a storage that it has already. */
void d0i_footprint_add(footprint *self, storage *values);

bool d0i_footprint_holds(const footprint *self, const capture *planned);

/* What the step's tasks wrote now comes from `replay`. */
void d0i_footprint_hand_over(const footprint *self, const capture *planned, task *replay);

void d0i_footprint_destroy(footprint *self);

#endif
