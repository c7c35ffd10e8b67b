/* Trains a classifier of items with unequal lengths on all devices. It is in ragged_model.c. */
#include "../tools/common/console.h"
#include "../tools/common/interrupt.h"
#include "ragged_model.h"
#include "ragged_settings.h"

#include <dim0/extend.h>
#include <dim0/io.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

typedef struct run {
    item_set training_items, validation_items;
    d0_runtime *runtime;
    d0_dataset *training, *validation;
    d0_model *model;
    d0_optimizer *optimizer;
    int64_t step;
    int64_t epoch, row; /* of the next batch */
    bool is_saved;
} run;

/* ---- Setting up ---- */

/* The file itself stays as it is. */
static d0_status check_writable(const char *path)
{
    d0_save_options options = D0_INIT(d0_save_options);
    options.format = D0_FORMAT_SAFETENSORS;
    d0_writer *writer = NULL;
    const d0_status status = d0_writer_open(&writer, path, &options);
    d0_writer_discard(&writer);
    return status;
}

static d0_status open_runtime(run *self)
{
    d0_options options = D0_INIT(d0_options);
    options.log = console_warning;
    options.log_context = "ragged";
    const d0_status status = d0_runtime_open(&self->runtime, &options);
    if (!status && d0_runtime_fallback(self->runtime))
        fprintf(stderr, "ragged: %s\n", d0_runtime_fallback(self->runtime));
    return status;
}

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
        status = items_as_dataset(&self->training, self->runtime, &self->training_items, &options);
    return status ? status
                  : items_as_dataset(&self->validation, self->runtime, &self->validation_items,
                                     &options);
}

static d0_status make_optimizer(run *self)
{
    d0_optimizer_options options = D0_INIT(d0_optimizer_options);
    const d0_status status = d0_optimizer_defaults(&options, D0_ADAM);
    return status ? status : d0_optimizer_create(&self->optimizer, self->model, &options);
}

static d0_status resume(run *self, const settings *asked)
{
    d0_status status =
        d0_checkpoint_load(asked->checkpoint, self->model, self->optimizer, self->training);
    if (!status)
        status = d0_optimizer_steps(&self->step, self->optimizer);
    if (!status)
        status = d0_dataset_tell(&self->epoch, &self->row, self->training);
    if (status)
        return status;
    if ((asked->steps != UNSET && self->step > asked->steps) ||
        (asked->epochs != UNSET && self->epoch + (self->row > 0) > asked->epochs))
        return d0_error_set(D0_ERR_ARGUMENT, "the checkpoint is past --steps or --epochs, which "
                                             "count resumed work too");
    fprintf(stderr, "ragged: resuming %s at step %lld\n", asked->checkpoint, (long long)self->step);
    self->is_saved = true;
    return D0_OK;
}

static d0_status load_start(run *self, const settings *asked)
{
    const bool exists =
        asked->checkpoint && (access(asked->checkpoint, F_OK) == 0 || errno != ENOENT);
    if (asked->resumes && exists)
        return resume(self, asked);
    if (asked->resumes)
        fprintf(stderr, "ragged: there is no %s yet; starting afresh\n", asked->checkpoint);
    else if (exists)
        fprintf(stderr, "ragged: without --resume, the first save replaces %s\n",
                asked->checkpoint);
    return asked->init ? d0_checkpoint_load(asked->init, self->model, NULL, NULL) : D0_OK;
}

static d0_status set_up(run *self, const settings *asked)
{
    d0_status status = asked->checkpoint ? check_writable(asked->checkpoint) : D0_OK;
    if (!status)
        status = open_runtime(self);
    if (!status)
        status = ragged_model_create(&self->model, self->runtime, asked->seed);
    if (!status)
        status = make_datasets(self, asked);
    if (!status)
        status = make_optimizer(self);
    return status ? status : load_start(self, asked);
}

/* ---- Training ---- */

static d0_status save(run *self, const settings *asked)
{
    if (!asked->checkpoint || self->is_saved)
        return D0_OK;
    self->is_saved = true;
    return d0_checkpoint_save(asked->checkpoint, self->model, self->optimizer, self->training);
}

/* The logits come back in the items' order, wherever they were computed. */
static d0_status find_accuracy(double *accuracy, run *self)
{
    const item_set *items = &self->validation_items;
    const size_t bytes = (size_t)items->count * sizeof(float);
    float *logits = malloc(bytes);
    if (!logits)
        return d0_error_set(D0_ERR_MEMORY, "out of memory");
    d0_array *outputs = NULL;
    d0_status status = d0_predict(&outputs, self->model, self->validation);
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

static d0_status print_epoch(run *self, int64_t epoch)
{
    d0_metrics trained = D0_INIT(d0_metrics), validated = D0_INIT(d0_metrics);
    d0_status status = d0_model_metrics(&trained, self->model, D0_TRAINING);
    if (!status)
        status = d0_evaluate(&validated, self->model, self->validation);
    if (!status)
        status = find_accuracy(&validated.accuracy, self);
    if (status)
        return status;
    printf("epoch: %lld, train_loss: %.3f, valid_loss: %.3f, accuracy: %.3f\n", (long long)epoch,
           trained.loss, validated.loss, validated.accuracy);
    if (fflush(stdout) != 0)
        return d0_error_set(D0_ERR_IO, "cannot write to standard output: %s", strerror(errno));
    return D0_OK;
}

/* The line goes first: a kill in between then repeats it, rather than lose it. */
static d0_status end_epoch(run *self, const settings *asked)
{
    d0_status status = print_epoch(self, self->epoch - 1);
    if (!status)
        status = d0_model_reset_metrics(self->model, D0_TRAINING);
    return status ? status : save(self, asked);
}

static d0_status take_step(run *self, const settings *asked)
{
    d0_batch batch;
    self->step++;
    self->is_saved = false;
    d0_status status = d0_dataset_next(&batch, self->training);
    if (!status)
        status = d0_train_step(self->optimizer, batch);
    if (!status)
        status = d0_dataset_tell(&self->epoch, &self->row, self->training);
    return !status && self->row == 0 ? end_epoch(self, asked) : status;
}

static bool is_finished(const run *self, const settings *asked)
{
    return self->step == asked->steps || self->epoch == asked->epochs;
}

static d0_status train(run *self, const settings *asked)
{
    d0_status status = D0_OK;
    if (asked->checkpoint)
        interrupt_defer(asked->checkpoint);
    while (!status && !is_finished(self, asked) && !interrupt_check())
        status = take_step(self, asked);
    if (!status && is_finished(self, asked) && self->row > 0)
        status = print_epoch(self, self->epoch);
    if (!status)
        status = save(self, asked);
    if (!status && !is_finished(self, asked))
        fprintf(stderr, "ragged: saved step %lld in %s; go on with --resume\n",
                (long long)self->step, asked->checkpoint);
    return status;
}

static bool has_failed(d0_status status)
{
    if (status)
        console_error("ragged", status);
    return status != D0_OK;
}

static int run_and_clean_up(const settings *asked)
{
    run self = {.runtime = NULL};
    const bool failed = has_failed(set_up(&self, asked)) || has_failed(train(&self, asked));
    interrupt_allow();
    d0_dataset_free(&self.training);
    d0_dataset_free(&self.validation);
    d0_optimizer_free(&self.optimizer);
    d0_model_free(&self.model);
    const d0_status closed = self.runtime ? d0_runtime_close(&self.runtime) : D0_OK;
    items_free(&self.training_items);
    items_free(&self.validation_items);
    return failed || has_failed(closed) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    interrupt_watch();

    settings asked;
    const char *mistake = parse_settings(&asked, argc, argv);
    if (asked.wants_help) {
        if (fputs(ragged_help, stdout) != EOF && fflush(stdout) == 0)
            return EXIT_SUCCESS;
        fprintf(stderr, "ragged: cannot write to standard output: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }
    if (mistake) {
        fprintf(stderr, "ragged: %s\nTry 'ragged --help'.\n", mistake);
        return EXIT_USAGE;
    }
    return run_and_clean_up(&asked);
}
