#include "convolution.h"

const convolution_method d0n_direct_convolution = {0};
