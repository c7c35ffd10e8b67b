#include "convolution.h"

const convolution_method d0n_tiled_convolution = {0};
