/* Labelled images from a folder of CIFAR-10 batches or of IDX files, in the networks' shape. */
#ifndef EXAMPLES_IMAGES_H
#define EXAMPLES_IMAGES_H

#include <dim0/nn.h>

/* Starts as zeros. */
typedef struct image_set {
    int64_t count;
    uint8_t *pixels, *labels;
} image_set;

/* Each set gets one image or more. Free both, even after a failure. */
d0_status images_read(image_set *training, image_set *validation, const char *folder);

/* Seeded noise, for timing. */
d0_status images_make_up(image_set *self, int64_t count);

void images_free(image_set *self);

/* With the pixels scaled to [-1, 1]. The images are in use until the data set is freed. */
d0_status images_as_dataset(d0_dataset **dataset, d0_runtime *runtime, const image_set *images,
                            const d0_dataset_options *options);

#endif
