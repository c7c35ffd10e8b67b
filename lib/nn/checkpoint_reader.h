/* Checked values from a checkpoint's file, into host memory. */
#ifndef D0N_CHECKPOINT_READER_H
#define D0N_CHECKPOINT_READER_H

#include "checkpoint_format.h"

#include <dim0/io.h>

typedef struct checkpoint_reader {
    d0_file *file;
    struct listed_key *keys; /* sorted */
    size_t key_count;
} checkpoint_reader;

/* Close it even if this fails. */
d0_status d0n_reader_open(checkpoint_reader *reader, const char *path);
void d0n_reader_close(checkpoint_reader *reader);

bool d0n_reader_has(const checkpoint_reader *reader, const char *key);

/* Fills in the fields of those parts. */
d0_status d0n_reader_record(run_record *record, checkpoint_reader *reader, unsigned parts);

/* A tensor or, unless `kept` is NULL, that moment of it, as it lies in a model. It must be there by
 * at least one of its names, and be the same by all. */
d0_status d0n_reader_floats(float *values, checkpoint_reader *reader, const tensor *of,
                            const moment *kept);

/* 0 if the file lacks it, as the weights of old models do. */
d0_status d0n_reader_counter(int64_t *count, checkpoint_reader *reader, const tensor *of);

/* Refuses a model's tensor that has not been read or, if `of_moments`, such a moment. */
d0_status d0n_reader_check_rest(const checkpoint_reader *reader, bool of_moments);

#endif
