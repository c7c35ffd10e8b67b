/* Trains an image classifier on all devices. The networks are in networks.c. */
#include "../tools/common/console.h"
#include "../tools/common/interrupt.h"
#include "images.h"
#include "progress.h"
#include "train_settings.h"

#include <dim0/extend.h>
#include <dim0/io.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { EXIT_USAGE = 2, REPRODUCIBLE_GRAIN = 32 };

static const double default_learning_rate = 3e-4;
static const double update_seconds = 0.5;

/* ---- Setting up ---- */

typedef struct run {
    image_set training_images, validation_images;
    d0_runtime *runtime;
    d0_dataset *training, *validation;
    d0_model *model;
    d0_optimizer *optimizer;
    int64_t step, last_step;
    int64_t epoch, row; /* of the next batch */
    bool is_saved;
    progress shown;
    double updated_at;
} run;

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

/* An empty file, as mktemp leaves, counts as none. */
static bool has_checkpoint(const settings *asked)
{
    struct stat found;
    if (!asked->checkpoint)
        return false;
    if (stat(asked->checkpoint, &found) != 0)
        return errno != ENOENT;
    return !S_ISREG(found.st_mode) || found.st_size > 0;
}

/* So that a slip in the name cannot cost an unrelated file. */
static d0_status check_replaceable(const char *path)
{
    struct stat found;
    if (stat(path, &found) != 0 || !S_ISREG(found.st_mode) || found.st_size == 0)
        return D0_OK;
    d0_file *file = NULL;
    d0_status status = d0_file_open(&file, path);
    if (status)
        return d0_error_set(status, "cannot use the checkpoint: %s", d0_error_message());
    if (d0_file_format(file) != D0_FORMAT_SAFETENSORS)
        status = d0_error_set(D0_ERR_FORMAT, "%s is no checkpoint: its format is %s", path,
                              d0_format_name(d0_file_format(file)));
    d0_file_close(&file);
    return status;
}

static d0_status open_runtime(run *self)
{
    d0_options options = D0_INIT(d0_options);
    options.log = console_warning;
    options.log_context = "train";
    d0_status status = d0_runtime_open(&self->runtime, &options);
    if (!status && d0_runtime_fallback(self->runtime))
        fprintf(stderr, "train: %s\n", d0_runtime_fallback(self->runtime));
    for (int device = 0; !status && device < d0_runtime_device_count(self->runtime); device++) {
        d0_device_info info = D0_INIT(d0_device_info);
        status = d0_runtime_describe(&info, self->runtime, device);
        if (!status)
            fprintf(stderr, "device %d: %s\n", info.index, info.name);
    }
    return status;
}

static d0_status make_datasets(run *self, const settings *asked)
{
    d0_dataset_options options = D0_INIT(d0_dataset_options);
    options.batch_rows = asked->batch_rows;
    options.grain = d0_model_grain(self->model);
    options.seed = asked->seed;
    options.shuffle = !asked->keeps_order;
    fprintf(stderr, "%lld images for training, and %lld for validation\n",
            (long long)self->training_images.count, (long long)self->validation_images.count);
    const d0_status status =
        images_as_dataset(&self->training, self->runtime, &self->training_images, &options);
    return status ? status
                  : images_as_dataset(&self->validation, self->runtime, &self->validation_images,
                                      &options);
}

static d0_status make_optimizer(run *self)
{
    d0_optimizer_options options = D0_INIT(d0_optimizer_options);
    const d0_status status = d0_optimizer_defaults(&options, D0_ADAM);
    options.learning_rate = default_learning_rate;
    return status ? status : d0_optimizer_create(&self->optimizer, self->model, &options);
}

static d0_status load_start(run *self, const settings *asked)
{
    const bool exists = has_checkpoint(asked);
    if (asked->resumes && exists) {
        d0_status status =
            d0_checkpoint_load(asked->checkpoint, self->model, self->optimizer, self->training);
        if (!status)
            status = d0_optimizer_steps(&self->step, self->optimizer);
        if (!status)
            fprintf(stderr, "train: resuming %s at step %lld\n", asked->checkpoint,
                    (long long)self->step);
        self->is_saved = true;
        return status;
    }
    if (asked->resumes)
        fprintf(stderr, "train: there is no %s yet; starting afresh\n", asked->checkpoint);
    else if (exists)
        fprintf(stderr, "train: without --resume, the first save replaces %s\n", asked->checkpoint);
    return asked->init ? d0_checkpoint_load(asked->init, self->model, NULL, NULL) : D0_OK;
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
    if (asked->steps != UNSET && self->step > asked->steps)
        return refuse_total("--steps", asked->steps);
    if (asked->epochs != UNSET && self->epoch + (self->row > 0) > asked->epochs)
        return refuse_total("--epochs", asked->epochs);
    int64_t left = asked->steps == UNSET ? unlimited : asked->steps - self->step;
    const int64_t batches = d0_dataset_batches(self->training);
    if (asked->epochs != UNSET && asked->epochs - self->epoch < unlimited / batches) {
        const int64_t rows_left = d0_dataset_rows(self->training) - self->row;
        const int64_t by_epochs =
            (rows_left - 1) / asked->batch_rows + 1 + (asked->epochs - self->epoch - 1) * batches;
        left = by_epochs < left ? by_epochs : left;
    }
    self->last_step = self->step + left;
    return D0_OK;
}

/* Such a batch would fail the run just before its epoch was saved. */
static d0_status check_last_batches(const run *self, const settings *asked)
{
    const int64_t rows = d0_dataset_rows(self->training), size = asked->batch_rows;
    const int64_t steps = self->last_step - self->step;
    const int64_t this_epoch = (rows - self->row - 1) / size + 1;
    const bool has_one =
        (size == 1 && steps > 0) || ((rows - self->row) % size == 1 && steps >= this_epoch) ||
        (rows % size == 1 && steps >= this_epoch + d0_dataset_batches(self->training));
    if (has_one && asked->kind->needs_two_images)
        return d0_error_set(D0_ERR_ARGUMENT,
                            "a batch would have 1 image, on which %s's batch norm cannot train; "
                            "choose another --batch than %lld",
                            asked->kind->name, (long long)size);
    return D0_OK;
}

static d0_status set_up(run *self, const settings *asked)
{
    d0_status status = asked->checkpoint ? check_writable(asked->checkpoint) : D0_OK;
    if (!status && asked->checkpoint)
        status = check_replaceable(asked->checkpoint);
    if (!status)
        status = images_read(&self->training_images, &self->validation_images, asked->data);
    if (!status)
        status = open_runtime(self);
    if (!status)
        status = network_create(&self->model, self->runtime, asked->kind, asked->seed,
                                asked->is_reproducible ? REPRODUCIBLE_GRAIN : 0);
    if (!status)
        status = make_datasets(self, asked);
    if (!status)
        status = make_optimizer(self);
    if (!status)
        status = load_start(self, asked);
    if (!status && asked->learning_rate >= 0)
        status = d0_optimizer_set_learning_rate(self->optimizer, asked->learning_rate);
    if (!status)
        status = d0_dataset_tell(&self->epoch, &self->row, self->training);
    if (!status)
        status = find_last_step(self, asked);
    return status ? status : check_last_batches(self, asked);
}

/* ---- Training ---- */

static d0_status save(run *self, const settings *asked)
{
    if (!asked->checkpoint || self->is_saved)
        return D0_OK;
    self->is_saved = true;
    return d0_checkpoint_save(asked->checkpoint, self->model, self->optimizer, self->training);
}

static d0_status print_epoch(run *self, int64_t epoch)
{
    d0_metrics trained = D0_INIT(d0_metrics), validated = D0_INIT(d0_metrics);
    d0_status status = d0_model_metrics(&trained, self->model, D0_TRAINING);
    if (!status)
        status = d0_evaluate(&validated, self->model, self->validation);
    if (status)
        return status;
    progress_end();
    printf("epoch: %lld, train_loss: %.3f, valid_loss: %.3f, accuracy: %.3f\n", (long long)epoch,
           trained.loss, validated.loss, validated.accuracy);
    if (fflush(stdout) != 0)
        return d0_error_set(D0_ERR_IO, "cannot write to standard output: %s", strerror(errno));
    (void)bar_start();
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

/* It waits for the devices, and so learns of a fault; hence only now and then. */
static d0_status update_progress(run *self)
{
    if (seconds_now() - self->updated_at < update_seconds && self->step < self->last_step &&
        self->step % progress_steps_a_line(&self->shown) != 0)
        return D0_OK;
    d0_metrics so_far = D0_INIT(d0_metrics);
    const d0_status status = d0_model_metrics(&so_far, self->model, D0_TRAINING);
    if (!status)
        progress_update(&self->shown, self->step, "loss", so_far.loss);
    self->updated_at = seconds_now();
    return status;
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
        status = update_progress(self);
    if (!status)
        status = d0_dataset_tell(&self->epoch, &self->row, self->training);
    return !status && self->row == 0 ? end_epoch(self, asked) : status;
}

static d0_status train(run *self, const settings *asked)
{
    d0_status status = D0_OK;
    if (asked->checkpoint)
        interrupt_defer(asked->checkpoint);
    self->shown = progress_start(self->step, self->last_step);
    self->updated_at = seconds_now();
    while (!status && self->step < self->last_step && !interrupt_check())
        status = take_step(self, asked);
    if (!status && self->step == self->last_step && self->row > 0)
        status = print_epoch(self, self->epoch);
    progress_end();
    if (!status)
        status = save(self, asked);
    if (!status && self->step < self->last_step)
        fprintf(stderr, "train: saved step %lld in %s; go on with --resume\n",
                (long long)self->step, asked->checkpoint);
    return status;
}

static bool has_failed(d0_status status)
{
    if (status)
        console_error("train", status);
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
    images_free(&self.training_images);
    images_free(&self.validation_images);
    return failed || has_failed(closed) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    interrupt_watch();

    settings asked;
    const char *mistake = parse_settings(&asked, argc, argv);
    if (asked.wants_help) {
        if (fputs(train_help, stdout) != EOF && fflush(stdout) == 0)
            return EXIT_SUCCESS;
        fprintf(stderr, "train: cannot write to standard output: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }
    if (mistake) {
        fprintf(stderr, "train: %s\nTry 'train --help'.\n", mistake);
        return EXIT_USAGE;
    }
    return run_and_clean_up(&asked);
}
