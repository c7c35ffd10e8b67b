/* Trains a classifier of items with unequal lengths on all devices. It is in ragged_model.c. */
#include "../tools/common/interrupt.h"
#include "program.h"
#include "ragged_model.h"
#include "ragged_settings.h"
#include "trainer.h"

#include <dim0/dim0.h>
#include <stdlib.h>

typedef struct run {
    item_set training_items, validation_items;
    d0_runtime *runtime;
    trainer work;
} run;

/* ---- Setting up ---- */

static d0_status make_datasets(run *self, const settings *asked)
{
    d0_dataset_options options = D0_INIT(d0_dataset_options);
    options.batch_rows = asked->batch_rows;
    options.seed = asked->seed;
    options.shuffle = true;
    uint64_t state = asked->seed;
    d0_status status = items_draw(&self->training_items, asked->items, 0, asked->longest, &state);
    if (!status)
        status =
            items_draw(&self->validation_items, (asked->items + 3) / 4, 0, asked->longest, &state);
    if (!status)
        status =
            items_as_dataset(&self->work.training, self->runtime, &self->training_items, &options);
    return status ? status
                  : items_as_dataset(&self->work.validation, self->runtime, &self->validation_items,
                                     &options);
}

static d0_status make_optimizer(run *self)
{
    d0_optimizer_options options = D0_INIT(d0_optimizer_options);
    const d0_status status = d0_optimizer_defaults(&options, D0_ADAM);
    return status ? status : d0_optimizer_create(&self->work.optimizer, self->work.model, &options);
}

static d0_status check_totals(const trainer *work, const settings *asked)
{
    if ((asked->steps != UNSET && work->step > asked->steps) ||
        (asked->epochs != UNSET && work->epoch + (work->row > 0) > asked->epochs))
        return d0_error_set(D0_ERR_ARGUMENT, "the checkpoint is past --steps or --epochs, which "
                                             "count resumed work too");
    return D0_OK;
}

static d0_status set_up(run *self, const settings *asked)
{
    d0_status status = asked->files.checkpoint ? check_writable(asked->files.checkpoint) : D0_OK;
    status = program_open(&self->runtime, status);
    if (!status)
        status = ragged_model_create(&self->work.model, self->runtime, asked->seed);
    if (!status)
        status = make_datasets(self, asked);
    if (!status)
        status = make_optimizer(self);
    if (!status)
        status = trainer_load(&self->work, may_exist(asked->files.checkpoint));
    return status ? status : check_totals(&self->work, asked);
}

/* ---- Training ---- */

/* The logits come back in the items' order, wherever they were computed. */
static d0_status find_accuracy(double *accuracy, run *self)
{
    const item_set *items = &self->validation_items;
    const size_t bytes = (size_t)items->count * sizeof(float);
    float *logits = malloc(bytes);
    if (!logits)
        return d0_error_set(D0_ERR_MEMORY, "out of memory");
    d0_array *outputs = NULL;
    d0_status status = d0_model_predict(&outputs, self->work.model, self->work.validation);
    if (!status)
        status = d0_array_read(outputs, logits, bytes);
    int64_t hits = 0;
    for (int64_t item = 0; item < items->count && !status; item++)
        hits += (logits[item] > 0) == (items->labels[item] > 0);
    *accuracy = (double)hits / (double)items->count;
    d0_array_free(&outputs);
    free(logits);
    return status;
}

static d0_status validate(run *self)
{
    d0_metrics validated = D0_INIT(d0_metrics);
    d0_status status = d0_model_evaluate(&validated, self->work.model, self->work.validation);
    if (!status)
        status = find_accuracy(&validated.accuracy, self);
    return status ? status : trainer_report(&self->work, &validated);
}

static bool is_finished(const trainer *work, const settings *asked)
{
    return work->step == asked->steps || work->epoch == asked->epochs;
}

static d0_status train(run *self, const settings *asked)
{
    trainer *work = &self->work;
    d0_status status = D0_OK;
    if (asked->files.checkpoint)
        interrupt_defer(asked->files.checkpoint);
    while (!status && !is_finished(work, asked) && !interrupt_check()) {
        status = trainer_step(work);
        if (!status && work->row == 0)
            status = validate(self);
    }
    if (!status && is_finished(work, asked) && work->row > 0)
        status = validate(self);
    return status ? status : trainer_stop(work, is_finished(work, asked));
}

static int run_and_clean_up(const settings *asked)
{
    run self = {.work.files = asked->files};
    d0_status status = set_up(&self, asked);
    if (!status)
        status = train(&self, asked);
    const bool failed = has_failed(status);
    interrupt_note_outcome(status);
    interrupt_allow();
    trainer_destroy(&self.work);
    const int exit_status = program_close(&self.runtime, failed);
    items_free(&self.training_items);
    items_free(&self.validation_items);
    return exit_status;
}

int main(int argc, char **argv)
{
    settings asked;
    program_start("ragged");
    const char *mistake = parse_settings(&asked, argc, argv);
    if (asked.wants_help || mistake)
        return explain_usage(asked.wants_help, ragged_help, mistake);
    return run_and_clean_up(&asked);
}
