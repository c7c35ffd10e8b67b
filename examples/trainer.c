#include "trainer.h"

#include "program.h"

#include <dim0/io.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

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

d0_status check_writable(const char *path)
{
    d0_save_options options = D0_INIT(d0_save_options);
    options.format = D0_FORMAT_SAFETENSORS;
    d0_writer *writer = NULL;
    const d0_status status = d0_writer_open(&writer, path, &options);
    d0_writer_discard(&writer);
    return status ? status : check_replaceable(path);
}

bool may_exist(const char *path)
{
    return path && (access(path, F_OK) == 0 || errno != ENOENT);
}

bool decide_to_resume(const run_files *files, bool has_checkpoint)
{
    if (files->resumes && !has_checkpoint)
        remark("there is no %s yet; starting afresh", files->checkpoint);
    if (!files->resumes && has_checkpoint)
        remark("without --resume, the first save replaces %s", files->checkpoint);
    return files->resumes && has_checkpoint;
}

d0_status trainer_load(trainer *self, bool has_checkpoint)
{
    const run_files *files = &self->files;
    if (!decide_to_resume(files, has_checkpoint))
        return files->init ? d0_checkpoint_load(files->init, self->model, NULL, NULL) : D0_OK;
    d0_status status =
        d0_checkpoint_load(files->checkpoint, self->model, self->optimizer, self->training);
    if (!status)
        status = d0_optimizer_steps(&self->step, self->optimizer);
    if (!status)
        status = d0_dataset_tell(&self->epoch, &self->row, self->training);
    if (!status)
        remark("resuming %s at step %lld", files->checkpoint, (long long)self->step);
    self->is_saved = true;
    return status;
}

d0_status trainer_step(trainer *self)
{
    d0_batch batch;
    self->step++;
    self->is_saved = false;
    d0_status status = d0_dataset_next(&batch, self->training);
    if (!status)
        status = d0_optimizer_train_step(self->optimizer, batch);
    return status ? status : d0_dataset_tell(&self->epoch, &self->row, self->training);
}

static d0_status save(trainer *self)
{
    if (!self->files.checkpoint || self->is_saved)
        return D0_OK;
    self->is_saved = true;
    return d0_checkpoint_save(self->files.checkpoint, self->model, self->optimizer, self->training);
}

d0_status trainer_report(trainer *self, const d0_metrics *validated)
{
    const bool is_over = self->row == 0;
    d0_metrics trained = D0_INIT(d0_metrics);
    d0_status status = d0_model_metrics(&trained, self->model, D0_TRAINING);
    if (status)
        return status;
    printf("epoch: %lld, train_loss: %.3f, valid_loss: %.3f, accuracy: %.3f\n",
           (long long)(self->epoch - is_over), trained.loss, validated->loss, validated->accuracy);
    status = flush_output();
    if (status || !is_over)
        return status;
    status = d0_model_reset_metrics(self->model, D0_TRAINING);
    return status ? status : save(self);
}

d0_status trainer_stop(trainer *self, bool is_finished)
{
    const d0_status status = save(self);
    if (!status && !is_finished)
        remark("saved step %lld in %s; go on with --resume", (long long)self->step,
               self->files.checkpoint);
    return status;
}

void trainer_destroy(trainer *self)
{
    d0_dataset_free(&self->training);
    d0_dataset_free(&self->validation);
    d0_optimizer_free(&self->optimizer);
    d0_model_free(&self->model);
}
