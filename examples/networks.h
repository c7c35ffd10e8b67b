/* The two image classifiers. Their inputs are "images", of 3 x 32 x 32, and "labels". */
#ifndef EXAMPLES_NETWORKS_H
#define EXAMPLES_NETWORKS_H

#include <dim0/nn.h>

enum { IMAGE_CHANNELS = 3, IMAGE_SIDE = 32, CLASS_COUNT = 10 };

enum { REPRODUCIBLE_GRAIN = 32 };

#define USUAL_LEARNING_RATE 3e-4

typedef struct network {
    const char *name;
    int64_t batch_rows; /* the usual */
    d0_status (*add_layers)(d0_node **x);
    bool has_kaiming_filters;
    bool needs_two_images; /* a batch, since batch norm meets maps of one pixel */
} network;

/* "convnet" or "resnet18"; NULL for any other name. */
const network *network_named(const char *name);

/* With cross-entropy as its loss, and initial values from the seed. */
d0_status network_create(d0_model **model, d0_runtime *runtime, const network *kind, uint64_t seed,
                         int64_t grain);

#endif
