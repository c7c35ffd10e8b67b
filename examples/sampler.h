/* Per-sample gradients of a linear model under MSE, streamed to a file. */
#ifndef EXAMPLES_SAMPLER_H
#define EXAMPLES_SAMPLER_H

#include <dim0/io.h>
#include <dim0/nn.h>

enum { SAMPLER_INPUTS = 200, SAMPLER_OUTPUTS = 2 };

/* New arrays of those widths, uniform in [0, 1), and the same for any devices. */
d0_status sampler_random_data(d0_array **x, d0_array **y, d0_runtime *runtime, int64_t rows);

/* Linear(inputs, outputs), whose tensors are `weight` and `bias`. */
d0_status sampler_model(d0_model **model, d0_runtime *runtime, int64_t inputs, int64_t outputs);

/* Gives the writer a member, `key` or NULL, with the gradient for each row of the inputs `x` and
 * targets `y`. It returns once all are written; the commit is the caller's. */
d0_status sampler_write(d0_writer *writer, const char *key, d0_model *model, d0_array *x,
                        d0_array *y);

#endif
