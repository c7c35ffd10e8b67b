/* Reading CIFAR-10's binary batches: no header, only records of a label and three planes. */
#include "descriptor.h"
#include "formats.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CLASSES = 10, RECORDS_PER_TASK = 128 };

typedef struct record_read {
    const input *bytes;
    size_t field_offset, field_bytes;
    int64_t first, count;
    unsigned char *data;
} record_read;

/* A run of one byte is more likely /dev/zero or an unfilled file than so many black pictures. */
bool d0io_cifar_recognise(const unsigned char *start, size_t count)
{
    for (size_t label = 0; label < count; label += CIFAR_RECORD_BYTES)
        if (start[label] >= CLASSES)
            return false;
    return count >= CIFAR_RECORD_BYTES && memcmp(start, start + 1, count - 1) != 0;
}

static d0_status read_records(void *context, int64_t index, int worker)
{
    (void)worker;
    const record_read *job = context;
    const char *path = job->bytes->path;
    int64_t before = index * RECORDS_PER_TASK,
            count = smaller(RECORDS_PER_TASK, job->count - before);
    unsigned char *records = malloc((size_t)count * CIFAR_RECORD_BYTES);
    if (!records)
        return FAIL_MEMORY(path);
    d0_status status = d0io_read_at(job->bytes->fd, records, (size_t)count * CIFAR_RECORD_BYTES,
                                    (job->first + before) * CIFAR_RECORD_BYTES, path);
    for (int64_t i = 0; !status && i < count; i++) {
        const unsigned char *record = records + i * CIFAR_RECORD_BYTES;
        if (record[0] >= CLASSES)
            status =
                FAIL(D0_ERR_FORMAT, "%s: damaged: CIFAR-10 record %" PRId64 " has the label %d",
                     path, job->first + before + i, record[0]);
        memcpy(job->data + (size_t)(before + i) * job->field_bytes, record + job->field_offset,
               job->field_bytes);
    }
    free(records);
    return status;
}

static d0_status read_rows(const member *self, int64_t first_row, int64_t rows, void *data)
{
    const container *file = self->state;
    bool is_label = self->shape.rank == 1;
    record_read job = {
        file->state, is_label ? 0 : 1, (size_t)row_elements(self->shape), first_row, rows, data};
    return d0io_parallel_for(file->pool, divide_up(rows, RECORDS_PER_TASK), read_records, &job);
}

static d0_status open_member(member *opened, container *file, int64_t index, const char *key)
{
    (void)index;
    const input *bytes = file->state;
    int64_t records = bytes->size / CIFAR_RECORD_BYTES;
    opened->element = (element){D0_U8, AS_LOADED, false};
    opened->shape = strcmp(key, "labels") == 0 ? D0_SHAPE(records) : D0_SHAPE(records, 3, 32, 32);
    snprintf(opened->layout, sizeof opened->layout, "records of %d bytes", CIFAR_RECORD_BYTES);
    opened->state = file;
    opened->read = read_rows;
    return D0_OK;
}

d0_status d0io_cifar_open(container *file, input *bytes)
{
    TRY(d0io_input_reach(bytes, INT64_MAX));
    if (bytes->size % CIFAR_RECORD_BYTES != 0)
        return FAIL(D0_ERR_FORMAT,
                    "%s: of an unknown format, or a truncated CIFAR-10 batch: its %" PRId64
                    " bytes are no whole number of %d-byte records",
                    file->path, bytes->size, CIFAR_RECORD_BYTES);
    file->format = D0_FORMAT_CIFAR10;
    file->state = bytes;
    file->open_member = open_member;
    TRY(d0io_add_member(file, "images"));
    return d0io_add_member(file, "labels");
}
