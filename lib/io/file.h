/* What loading an array needs of an open file. */
#ifndef D0IO_FILE_H
#define D0IO_FILE_H

#include "reader.h"

#include <pthread.h>

/* A member that threads take turns on. It lasts as long as its file. */
typedef struct shared_member {
    member base;
    pthread_mutex_t lock;
    int64_t row_bytes; /* as loaded */
} shared_member;

d0_status d0io_file_member(shared_member **found, d0_file *file, const char *key);

/* Each takes one more d0_file_close. */
d0_file *d0io_file_retain(d0_file *file);

d0_status d0io_member_read(shared_member *from, int64_t first_row, int64_t rows, void *data);

#endif
