/* An ensemble's state. Sub-models of equal graphs are a family, which runs as one stack if it can.
 * Any other sub-model is a task: a model of its own, on a child runtime. */
#ifndef D0N_ENSEMBLE_H
#define D0N_ENSEMBLE_H

#include "../ensemble_store.h"
#include "../optimizer.h"
#include "../pass.h"

typedef struct submodel submodel;

/* A model and its optimiser, which is NULL if there are no parameters. */
typedef struct learner {
    d0_model *model;
    d0_optimizer *optimizer;
} learner;

typedef struct family {
    d0_model *outline; /* its stack's model too, if it has a stack */
    d0_node *output, *loss;
    const d0_node **inputs;
    int input_count;
    int *shared_numbers; /* for each tensor: its number in the shared part, or -1 */
    int64_t count;
    struct stack *stack;
} family;

/* Its model's rows are those of all members, one after the other, and are cut between members. */
typedef struct stack {
    learner own;
    family *kin;
    int64_t number;
    submodel **members; /* in ascending order */
    int64_t *starts;    /* of their rows as they lie, and then the end */
    bool is_laid_out;
    d0_feed *feeds;         /* by input; ragged, with a row for each member */
    d0_array *seeds;        /* likewise: the gradient of each row's loss */
    d0_array *sums, *flaws; /* for each member: of its losses, and NaN for a bad gradient */
    float *answers;         /* room to read either */
    float *outputs;         /* of the latest pass, once one has been asked for */
} stack;

struct submodel {
    int64_t number, rows;
    char *name;
    bool is_named;
    family *kin;
    int64_t place; /* in its stack, or among the tasks */
    double loss;

    /* Why it failed in the pass that is under way. */
    d0_status failure;
    char *message;

    void **waiting; /* in a stack, by input: values for the next forward pass, or NULL */

    /* As a task. */
    learner own;
    d0_feed *feeds;
    d0_array *flaw;
};

typedef struct stored_tensor {
    int64_t submodel;
    int number; /* in its model, or in the shared part */
} stored_tensor;

struct d0_ensemble {
    d0_runtime *runtime;
    ensemble_progress progress;
    submodel *submodels;
    int64_t count;
    family *families;
    int64_t family_count;

    d0_tasks *tasks;
    submodel **jobs;
    int64_t job_count;

    learner shared; /* its model has tensors, but no nodes; NULL if nothing is shared */
    d0_array *shared_flaw;

    stored_tensor *stored;
    int64_t stored_count;

    bool has_pass, can_go_back, has_gradients;
};

#define FOR_SUBMODELS(one, ensemble)                                                               \
    for (submodel *one = (ensemble)->submodels; one < (ensemble)->submodels + (ensemble)->count;   \
         one++)

#define FOR_FAMILIES(kin, ensemble)                                                                \
    for (family *kin = (ensemble)->families;                                                       \
         kin < (ensemble)->families + (ensemble)->family_count; kin++)

static inline learner *learner_of(submodel *self)
{
    return self->kin->stack ? &self->kin->stack->own : &self->own;
}

/* What one call does with all sub-models. */
typedef struct stages {
    const d0_ensemble *ensemble;
    d0_mode forward; /* 0 for no forward pass */
    bool backward;
} stages;

/* ---- create.c ---- */

/* Of a sub-model's first values and random numbers, or of the shared part's. */
uint64_t d0n_submodel_seed(const d0_ensemble *self, int64_t number);

d0_status d0n_add_optimizer(learner *self, const d0_ensemble *ensemble);
void d0n_learner_destroy(learner *self);

/* Puts the sub-model's number and name before the message. */
d0_status d0n_name_submodel(d0_status status, const submodel *self);

d0_status d0n_find_submodel(submodel **found, d0_ensemble *self, int64_t number);

/* ---- families.c ---- */

/* Finds the sub-model's family, or founds one. */
d0_status d0n_join_family(submodel *self, d0_ensemble *ensemble, const d0_submodel *given);

/* Once the shared part is known. */
bool d0n_can_stack(const family *self);

void d0n_family_destroy(family *self);

/* ---- shared.c ---- */

d0_status d0n_make_shared_part(d0_ensemble *self, const d0_ensemble_options *options);

/* Adds up the gradients of stacks and tasks, and waits to see that the sum is finite. */
d0_status d0n_join_shared_gradients(d0_ensemble *self);

/* ---- stack.c and stack_data.c ---- */

d0_status d0n_stack_create(family *kin, d0_ensemble *ensemble, int64_t number);
void d0n_stack_destroy(stack *self);

/* The first queues the work, and the second waits for it. Both blame the members that fail. */
void d0n_stack_start(stack *self, const stages *asked);
void d0n_stack_finish(stack *self, const stages *asked);

/* Shares the members out to the devices, for good, by their rows. */
d0_status d0n_stack_place(stack *self);

/* Brings the data that are waiting to the devices. */
d0_status d0n_stack_take_data(stack *self);

/* ---- tasks.c ---- */

/* For the sub-models without a stack. `given` are all. */
d0_status d0n_make_tasks(d0_ensemble *self, const d0_submodel *given);
void d0n_task_destroy(submodel *self);

/* Waits, and blames those that fail. */
d0_status d0n_run_tasks(const stages *asked);

/* ---- data.c ---- */

d0_status d0n_check_row_count(int64_t rows);

/* Checks and copies those of its inputs that the batch has; all or none. */
d0_status d0n_give_data(submodel *self, d0_batch data);

/* ---- passes.c ---- */

/* Keeps this thread's message as the cause of the sub-model's failure, unless it has one. */
void d0n_blame(submodel *self, d0_status status);

/* `flaws` becomes NaN where some gradient is not finite, and else 0. */
d0_status d0n_seek_flaws(d0_array *flaws, d0_model *model);
d0_status d0n_refuse_flaw(float flaw);

/* Before a forward pass. */
void d0n_set_clock(d0_model *model, const d0_ensemble *ensemble, const submodel *first);

#endif
