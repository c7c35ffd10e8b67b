/* The bookkeeping around training: checkpoints, and the line that ends an epoch. */
#ifndef EXAMPLES_TRAINER_H
#define EXAMPLES_TRAINER_H

#include "arguments.h"

#include <dim0/nn.h>

/* Finds out early whether a checkpoint can be written without loss of another file, and leaves the
 * file as it is. */
d0_status check_writable(const char *path);

/* False only if `path` is NULL or surely absent. */
bool may_exist(const char *path);

/* Whether the run goes on from its checkpoint. If not, says what the user may not expect. */
bool decide_to_resume(const run_files *files, bool has_checkpoint);

/* A model on its way through epochs. The example makes the objects. */
typedef struct trainer {
    run_files files;
    d0_dataset *training, *validation;
    d0_model *model;
    d0_optimizer *optimizer;
    int64_t step;
    int64_t epoch, row; /* of the next batch */
    bool is_saved;
} trainer;

/* Loads the checkpoint, or else any initial weights. */
d0_status trainer_load(trainer *self, bool has_checkpoint);

/* Trains on the next batch. If that ends an epoch, `row` becomes 0. */
d0_status trainer_step(trainer *self);

/* Prints the line of the epoch that the last step was in. If that is over, it then saves: a kill in
 * between repeats the line, rather than lose it. */
d0_status trainer_report(trainer *self, const d0_metrics *validated);

/* Saves, and says how to go on with an unfinished run. */
d0_status trainer_stop(trainer *self, bool is_finished);

void trainer_destroy(trainer *self);

#endif
