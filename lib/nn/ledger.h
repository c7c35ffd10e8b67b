/* Metrics and faults, which are entered on the devices and read when the user asks. */
#ifndef D0N_LEDGER_H
#define D0N_LEDGER_H

#include "model.h"

extern const layer_kind d0n_cross_entropy;

d0_status d0n_ledger_open(ledger *self, d0_runtime *runtime);
void d0n_ledger_close(ledger *self);

/* Adds up the rows' losses, and enters the sum as a fault or, if it counts, in the metrics. */
d0_status d0n_ledger_note_loss(const layer_run *run, d0_array *losses, bool counts);

#endif
