/* The device string of DIM0_DEVICES, and the devices that it picks. */
#ifndef D0I_DEVICE_SELECTION_H
#define D0I_DEVICE_SELECTION_H

#include "base/numbers.h"
#include "device/catalog.h"

typedef struct pick {
    const hardware *subject;
    int parts; /* above 1: cut into that many sub-devices, each with this weight */
    double weight;
    bool float64_only;
    bool is_named; /* by its index */
    /* Set where ranks share the machine. */
    int other_ranks; /* that use it too */
    range units;     /* the compute units that are this rank's; empty for all */
} pick;

typedef struct selection {
    VECTOR(pick) picks;
    bool automatic;
    bool worth_a_warning; /* unlike having no GPU, which is ordinary */
    char fallback[768];   /* empty if there is none */
} selection;

/* The caller frees the picks, after a failure too. */
d0_status d0i_select(selection *chosen, const catalog *machine, const char *request);

#endif
