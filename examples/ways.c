#include "ways.h"

#include "../tools/common/console.h"
#include "try.h"

#include <dim0/dim0.h>
#include <stdlib.h>

typedef struct trial {
    d0_runtime *runtime;
    const course *of;
    image_set received;
    d0_dataset *dataset;
    d0_model *model;
    d0_optimizer *optimizer;
} trial;

/* A read gives every rank all rows, which are all rank 0's. */
static d0_status receive(uint8_t **all, int64_t *rows, const trial *self, const uint8_t *own,
                         int64_t width)
{
    d0_array *sent = NULL;
    TRY(d0_array_from_local_rows(&sent, self->runtime, D0_U8,
                                 D0_SHAPE(self->of->images->count, width), own));
    *rows = d0_array_shape(sent).dims[0];
    *all = malloc(d0_array_bytes(sent));
    const d0_status status = d0_array_read(sent, *all, d0_array_bytes(sent));
    d0_array_free(&sent);
    return status;
}

static d0_status make_dataset(trial *self, way how, int epoch)
{
    const image_set *images = self->of->images;
    image_set *received = &self->received;
    d0_dataset_free(&self->dataset);
    images_free(received);
    if (how != LOCAL) {
        TRY(receive(&received->labels, &received->count, self, images->labels, 1));
        TRY(receive(&received->pixels, &received->count, self, images->pixels,
                    (int64_t)IMAGE_CHANNELS * IMAGE_SIDE * IMAGE_SIDE));
    }
    d0_dataset_options options = D0_INIT(d0_dataset_options);
    options.batch_rows = self->of->batch_rows;
    options.shuffle = true;
    TRY(images_as_dataset(&self->dataset, self->runtime, how == LOCAL ? images : received,
                          &options));
    return d0_dataset_seek(self->dataset, epoch, 0);
}

static d0_status train_an_epoch(const trial *self)
{
    for (int64_t step = 0; step < d0_dataset_batches(self->dataset); step++) {
        d0_batch batch;
        TRY(d0_dataset_next(&batch, self->dataset));
        TRY(d0_optimizer_train_step(self->optimizer, batch));
    }
    d0_metrics metrics = D0_INIT(d0_metrics);
    TRY(d0_model_metrics(&metrics, self->model, D0_TRAINING));
    return d0_runtime_wait(self->runtime, D0_FOREVER);
}

static d0_status run_trial(double *seconds, int epochs, trial *self, way how)
{
    d0_optimizer_options adam = D0_INIT(d0_optimizer_options);
    TRY(d0_runtime_wait(self->runtime, D0_FOREVER));
    const double start = seconds_now();
    TRY(network_create(&self->model, self->runtime, self->of->kind, 0, 0));
    TRY(d0_optimizer_defaults(&adam, D0_ADAM));
    adam.learning_rate = USUAL_LEARNING_RATE;
    TRY(d0_optimizer_create(&self->optimizer, self->model, &adam));
    for (int epoch = 0; epoch < epochs; epoch++) {
        if (epoch == 0 || how == SENT_EACH_EPOCH)
            TRY(make_dataset(self, how, epoch));
        TRY(train_an_epoch(self));
        seconds[epoch] = seconds_now() - start;
    }
    return D0_OK;
}

d0_status time_epochs(double *seconds, int epochs, d0_runtime *runtime, const course *of, way how)
{
    trial self = {.runtime = runtime, .of = of};
    const d0_status status = run_trial(seconds, epochs, &self, how);
    d0_dataset_free(&self.dataset);
    d0_optimizer_free(&self.optimizer);
    d0_model_free(&self.model);
    images_free(&self.received);
    return status;
}
