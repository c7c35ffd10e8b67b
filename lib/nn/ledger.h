/* Metrics and faults, which are entered on the devices and read when the user asks. */
#ifndef D0N_LEDGER_H
#define D0N_LEDGER_H

#include "model.h"

extern const layer_kind d0n_cross_entropy;

enum { LOSS_FAULT = -1 };

typedef struct fault {
    int64_t node; /* or LOSS_FAULT */
    int64_t pass; /* of training, from 1; 0 in the other modes */
    int64_t row, value;
} fault;

d0_status d0n_ledger_open(ledger *self, d0_runtime *runtime);
void d0n_ledger_close(ledger *self);

/* Adds up the rows' losses, and enters the sum as a fault or, if it counts, in the metrics. */
d0_status d0n_ledger_note_loss(const layer_run *run, d0_array *losses, bool counts);

/* The halves of d0n_model_check. The second sets the message, and returns D0_ERR_VALUE. */
d0_status d0n_take_fault(bool *is_found, fault *found, d0_model *model);
d0_status d0n_describe_fault(const d0_model *model, const fault *found);

#endif
