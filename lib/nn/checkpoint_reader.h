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

/* A tensor or, unless `kept` is NULL, that moment of it. It must be the same by all its names, and
 * be there by at least one; but a missing counter is 0, since the weights of old models lack it. */
d0_status d0n_reader_tensor(void *values, checkpoint_reader *reader, const listed_tensor *listed,
                            const moment *kept);

/* Refuses a tensor that has not been read or, if `of_moments`, such a moment, as one that `whose`
 * lacks. */
d0_status d0n_reader_check_rest(const checkpoint_reader *reader, bool of_moments,
                                const char *whose);

#endif
