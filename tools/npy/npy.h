/* NumPy's .npy files, to and from dim0 arrays. On failure, d0_error_message names the file and the
 * cause. */
#ifndef TOOLS_NPY_NPY_H
#define TOOLS_NPY_NPY_H

#include "output.h"

#include <dim0/dim0.h>

/* A file's values in host memory: row-major, in this machine's byte order. */
typedef struct npy_file npy_file;

/* Needs no runtime, so that a bad file is refused at once and shapes can decide placements. A
 * regular file whose layout suits is mapped, and must not change while it is in use. */
d0_status npy_open(npy_file **file, const char *path);

d0_shape npy_shape(const npy_file *file);

/* A read-only array over the values. On success it owns the file, and *file is cleared. */
d0_status npy_to_array(d0_array **array, npy_file **file, d0_runtime *runtime,
                       d0_placement placement);

/* Accepts an empty handle and clears the caller's variable. */
void npy_close(npy_file **file);

/* Streams the array to `output` and waits. The caller then commits or discards the output. */
d0_status npy_save(output_file *output, d0_array *array);

#endif
