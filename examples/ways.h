/* Three ways to train on images that rank 0 has. */
#ifndef EXAMPLES_WAYS_H
#define EXAMPLES_WAYS_H

#include "images.h"
#include "networks.h"

typedef enum way { LOCAL, SENT_EACH_EPOCH, RESIDENT, WAY_COUNT } way;

typedef struct course {
    const network *kind;
    int64_t batch_rows;
    const image_set *images; /* which are empty on the other ranks */
} course;

/* Trains a new model, and notes the seconds from the start to the end of each epoch. They include
 * making the model and sending the images. For LOCAL, give a runtime of rank 0 alone. */
d0_status time_epochs(double *seconds, int epochs, d0_runtime *runtime, const course *of, way how);

#endif
