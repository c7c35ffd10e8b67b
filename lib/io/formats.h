/* The formats that are one file. Each opens a container over an input that outlives it. */
#ifndef D0IO_FORMATS_H
#define D0IO_FORMATS_H

#include "input.h"
#include "npy_header.h"
#include "reader.h"
#include "source.h"

/* Picks the format by the file's content, or says what it is instead. */
d0_status d0io_recognise_and_open(container *file, input *bytes);

/* `what` follows "it is". */
d0_status d0io_refuse_format(const char *path, const char *what);

#define PYTORCH_ADVICE "load it in Python and write the tensors with safetensors.torch.save_file"

d0_status d0io_npy_open(container *file, input *bytes);
d0_status d0io_npz_open(container *file, input *bytes);
d0_status d0io_safetensors_open(container *file, input *bytes);
d0_status d0io_idx_open(container *file, input *bytes);
d0_status d0io_gzipped_idx_open(container *file, input *bytes);
d0_status d0io_cifar_open(container *file, input *bytes);

/* By the first `count` bytes. */
bool d0io_safetensors_recognise(const unsigned char *start, size_t count);
bool d0io_idx_recognise(const unsigned char *start, size_t count);
bool d0io_cifar_recognise(const unsigned char *start, size_t count);

enum { CIFAR_RECORD_BYTES = 1 + 3 * 32 * 32 };

/* The .npy file that is all of a source, which the member takes over even if this fails. */
d0_status d0io_npy_open_source(member *opened, source *bytes, pool *workers);

static inline file_range whole_input(const input *bytes)
{
    return (file_range){bytes->fd, 0, bytes->size, bytes->path};
}

#endif
