/* Trains an image classifier on all devices. The networks are in networks.c. */
#include "../tools/common/console.h"
#include "../tools/common/interrupt.h"
#include "../tools/common/world.h"
#include "images.h"
#include "program.h"
#include "progress.h"
#include "train_settings.h"
#include "trainer.h"

#include <dim0/io.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

static const double update_seconds = 0.5;

/* ---- Setting up ---- */

typedef struct run {
    image_set training_images, validation_images;
    d0_runtime *runtime;
    trainer work;
    int64_t last_step;
    progress shown;
    pulse updates;
} run;

/* An empty file, as mktemp leaves, counts as none. */
static bool has_checkpoint(const settings *asked)
{
    struct stat found;
    if (!asked->files.checkpoint)
        return false;
    if (stat(asked->files.checkpoint, &found) != 0)
        return errno != ENOENT;
    return !S_ISREG(found.st_mode) || found.st_size > 0;
}

static d0_status make_datasets(run *self, const settings *asked)
{
    d0_dataset_options options = D0_INIT(d0_dataset_options);
    options.batch_rows = asked->batch_rows;
    options.grain = d0_model_grain(self->work.model);
    options.seed = asked->seed;
    options.shuffle = !asked->keeps_order;
    console_note("%lld images for training, and %lld for validation\n",
                 (long long)self->training_images.count, (long long)self->validation_images.count);
    const d0_status status =
        images_as_dataset(&self->work.training, self->runtime, &self->training_images, &options);
    return status ? status
                  : images_as_dataset(&self->work.validation, self->runtime,
                                      &self->validation_images, &options);
}

static d0_status make_optimizer(run *self)
{
    d0_optimizer_options options = D0_INIT(d0_optimizer_options);
    const d0_status status = d0_optimizer_defaults(&options, D0_ADAM);
    options.learning_rate = USUAL_LEARNING_RATE;
    return status ? status : d0_optimizer_create(&self->work.optimizer, self->work.model, &options);
}

static d0_status refuse_total(const char *option, int64_t total)
{
    return d0_error_set(D0_ERR_ARGUMENT,
                        "the checkpoint is past %s %lld, which counts resumed work too", option,
                        (long long)total);
}

static d0_status find_last_step(run *self, const settings *asked)
{
    const int64_t unlimited = INT64_MAX / 2;
    if (asked->steps != UNSET && self->work.step > asked->steps)
        return refuse_total("--steps", asked->steps);
    if (asked->epochs != UNSET && self->work.epoch + (self->work.row > 0) > asked->epochs)
        return refuse_total("--epochs", asked->epochs);
    int64_t left = asked->steps == UNSET ? unlimited : asked->steps - self->work.step;
    const int64_t batches = d0_dataset_batches(self->work.training);
    if (asked->epochs != UNSET && asked->epochs - self->work.epoch < unlimited / batches) {
        const int64_t rows_left = d0_dataset_rows(self->work.training) - self->work.row;
        const int64_t by_epochs = (rows_left - 1) / asked->batch_rows + 1 +
                                  (asked->epochs - self->work.epoch - 1) * batches;
        left = by_epochs < left ? by_epochs : left;
    }
    self->last_step = self->work.step + left;
    return D0_OK;
}

/* Such a batch would fail the run just before its epoch was saved. */
static d0_status check_last_batches(const run *self, const settings *asked)
{
    const int64_t rows = d0_dataset_rows(self->work.training), size = asked->batch_rows;
    const int64_t steps = self->last_step - self->work.step;
    const int64_t this_epoch = (rows - self->work.row - 1) / size + 1;
    const bool has_one =
        (size == 1 && steps > 0) || ((rows - self->work.row) % size == 1 && steps >= this_epoch) ||
        (rows % size == 1 && steps >= this_epoch + d0_dataset_batches(self->work.training));
    if (has_one && asked->kind->needs_two_images)
        return d0_error_set(D0_ERR_ARGUMENT,
                            "a batch would have 1 image, on which %s's batch norm cannot train; "
                            "choose another --batch than %lld",
                            asked->kind->name, (long long)size);
    return D0_OK;
}

static d0_status read_files(run *self, const settings *asked)
{
    d0_status status = program_join(&self->runtime, asked->uses_mpi);
    if (!status && asked->files.checkpoint)
        status = check_writable(asked->files.checkpoint);
    return status ? status
                  : images_read(&self->training_images, &self->validation_images, asked->data);
}

static d0_status set_up(run *self, const settings *asked)
{
    d0_status status = program_open(&self->runtime, read_files(self, asked));
    if (!status)
        status = world_check_same(self->runtime, self->training_images.count, "training images");
    if (!status)
        status =
            world_check_same(self->runtime, self->validation_images.count, "validation images");
    if (!status)
        status = world_check_same(self->runtime, has_checkpoint(asked), "checkpoints found");
    if (!status)
        status = program_show_devices(self->runtime, NULL);
    if (!status)
        status = network_create(&self->work.model, self->runtime, asked->kind, asked->seed,
                                asked->is_reproducible ? REPRODUCIBLE_GRAIN : 0);
    if (!status)
        status = make_datasets(self, asked);
    if (!status)
        status = make_optimizer(self);
    if (!status)
        status = trainer_load(&self->work, has_checkpoint(asked));
    if (!status && asked->learning_rate >= 0)
        status = d0_optimizer_set_learning_rate(self->work.optimizer, asked->learning_rate);
    if (!status)
        status = find_last_step(self, asked);
    return status ? status : check_last_batches(self, asked);
}

/* ---- Training ---- */

static d0_status validate(run *self)
{
    d0_metrics validated = D0_INIT(d0_metrics);
    d0_status status = d0_model_evaluate(&validated, self->work.model, self->work.validation);
    if (status)
        return status;
    progress_end();
    status = trainer_report(&self->work, &validated);
    (void)bar_start();
    return status;
}

/* It waits for the devices, and so learns of a fault; hence only now and then. */
static d0_status update_progress(run *self)
{
    bool is_due = false;
    d0_status status = pulse_step(&is_due, &self->updates, self->runtime);
    if (status || (!is_due && self->work.step < self->last_step &&
                   self->work.step % progress_steps_a_line(&self->shown) != 0))
        return status;
    d0_metrics so_far = D0_INIT(d0_metrics);
    status = d0_model_metrics(&so_far, self->work.model, D0_TRAINING);
    if (!status)
        progress_update(&self->shown, self->work.step, "loss", so_far.loss);
    self->updates.beat_at = seconds_now();
    return status;
}

static d0_status take_step(run *self)
{
    d0_status status = trainer_step(&self->work);
    if (!status)
        status = update_progress(self);
    return !status && self->work.row == 0 ? validate(self) : status;
}

static d0_status train(run *self, const settings *asked)
{
    d0_status status = D0_OK;
    if (asked->files.checkpoint)
        interrupt_defer(asked->files.checkpoint);
    self->shown = progress_start(self->work.step, self->last_step);
    self->updates = pulse_start(update_seconds);
    while (!status && self->work.step < self->last_step && !world_is_interrupted())
        status = take_step(self);
    if (!status && self->work.step == self->last_step && self->work.row > 0)
        status = validate(self);
    progress_end();
    return status ? status : trainer_stop(&self->work, self->work.step >= self->last_step);
}

static int run_and_clean_up(const settings *asked)
{
    run self = {.work.files = asked->files};
    d0_status status = set_up(&self, asked);
    if (!status)
        status = train(&self, asked);
    status = world_agree(self.runtime, status);
    const bool failed = has_failed(status);
    world_allow_interrupt(&self.runtime, status);
    trainer_destroy(&self.work);
    const int exit_status = program_close(&self.runtime, failed);
    images_free(&self.training_images);
    images_free(&self.validation_images);
    return exit_status;
}

int main(int argc, char **argv)
{
    settings asked;
    program_start("train");
    const char *mistake = parse_settings(&asked, argc, argv);
    if (asked.wants_help || mistake)
        return explain_usage(asked.wants_help, train_help, mistake);
    return run_and_clean_up(&asked);
}
