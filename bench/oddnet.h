/* A classifier whose sizes suit no vector width, to show that the speed is general. */
#ifndef BENCH_ODDNET_H
#define BENCH_ODDNET_H

#include <dim0/nn.h>

enum { ODDNET_CHANNELS = 1, ODDNET_SIDE = 28, ODDNET_BATCH_ROWS = 256 };

/* With the inputs, classes and loss of the examples' networks. A failure exits. */
d0_model *oddnet_create(d0_runtime *runtime, int64_t grain);

#endif
