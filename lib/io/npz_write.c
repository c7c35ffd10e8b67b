/* Writing an .npz archive: stored members, always with Zip64's sizes, padded so that they can be
 * mapped. libzip pulls each member through in order when it closes, whereas rows arrive here in any
 * order while the devices compute; so the few records are laid out here. */
#include "checksum.h"
#include "flat.h"
#include "npy_header.h"

#include <stdlib.h>
#include <zlib.h>

enum {
    LOCAL_HEADER_BYTES = 30,
    LOCAL_ZIP64_BYTES = 20,
    PADDING_FIELD_BYTES = 6, /* at least */
    DIRECTORY_HEADER_BYTES = 46,
    DIRECTORY_ZIP64_BYTES = 28,
    ZIP64_END_BYTES = 56 + 20,
    END_BYTES = 22,
    MAX_NAME_BYTES = 65535,
    MAX_RECORD_BYTES = MAX_NAME_BYTES + KIB,
    ZIP64_VERSION = 45,
    MADE_ON_UNIX = 3 << 8 | ZIP64_VERSION,
};

typedef struct entry {
    flat_member values;
    checksum sum; /* of the values */
    int64_t local_offset, npy_offset;
    uint32_t crc; /* of the whole .npy file */
} entry;

static const char suffix[] = ".npy";

static const char *key_of(const written_member *listed)
{
    return listed->key ? listed->key : "arr_0";
}

static int64_t name_bytes(const written_member *listed)
{
    return (int64_t)(strlen(key_of(listed)) + strlen(suffix));
}

static d0_status add(destination *output, written_member *added)
{
    if (name_bytes(added) > MAX_NAME_BYTES)
        return FAIL(D0_ERR_ARGUMENT, "%s: a name in a ZIP archive has at most %d bytes",
                    output->path, MAX_NAME_BYTES);
    TRY(d0io_flat_add(output, added, sizeof(entry)));
    entry *self = added->state;
    d0io_checksum_init(&self->sum, self->values.bytes);
    return D0_OK;
}

static d0_status begin(destination *output)
{
    int64_t end = 0, directory_bytes = 0;
    for (int64_t i = 0; i < output->member_count; i++) {
        const written_member *listed = output->members[i];
        entry *self = listed->state;
        char header[NPY_MAX_WRITTEN_BYTES];
        self->local_offset = end;
        end += LOCAL_HEADER_BYTES + name_bytes(listed) + LOCAL_ZIP64_BYTES + PADDING_FIELD_BYTES;
        self->npy_offset = divide_up(end, DATA_ALIGNMENT) * DATA_ALIGNMENT;
        self->values.offset =
            self->npy_offset + (int64_t)d0io_npy_format_header(header, listed->type, listed->shape);
        end = self->values.offset + self->values.bytes;
        directory_bytes += DIRECTORY_HEADER_BYTES + name_bytes(listed) + DIRECTORY_ZIP64_BYTES;
    }
    int64_t end_bytes = output->member_count > 0 ? ZIP64_END_BYTES + END_BYTES : END_BYTES;
    return d0io_flat_begin(output, end + directory_bytes + end_bytes, true);
}

static d0_status write_rows(destination *output, written_member *target, int64_t first_row,
                            int64_t rows, const void *data)
{
    entry *self = target->state;
    int64_t row_bytes = self->values.row_bytes;
    d0io_checksum_add(&self->sum, data, (size_t)(rows * row_bytes), first_row * row_bytes);
    return d0io_flat_write(output, target, first_row, rows, data);
}

/* ---- Records ---- */

typedef struct record {
    size_t used;
    unsigned char bytes[MAX_RECORD_BYTES];
} record;

static void put(record *to, size_t bytes, int64_t value)
{
    store_little_endian(to->bytes + to->used, bytes, (uint64_t)value);
    to->used += bytes;
}

static void put_bytes(record *to, const void *data, size_t bytes)
{
    memcpy(to->bytes + to->used, data, bytes);
    to->used += bytes;
}

static d0_status emit(const destination *output, record *made, int64_t *offset)
{
    TRY(d0io_flat_put(output, made->bytes, made->used, *offset));
    *offset += (int64_t)made->used;
    made->used = 0;
    return D0_OK;
}

/* What a local header and the directory say alike. -1 stands for "see the Zip64 field". The date is
 * fixed, so that equal arrays make equal files. */
static void put_description(record *to, const written_member *listed, int64_t extra_bytes)
{
    enum { NAME_IS_UTF8 = 1 << 11, STORED = 0, MIDNIGHT = 0, FIRST_OF_1980 = 1 << 5 | 1 };
    put(to, 2, ZIP64_VERSION);
    put(to, 2, NAME_IS_UTF8);
    put(to, 2, STORED);
    put(to, 2, MIDNIGHT);
    put(to, 2, FIRST_OF_1980);
    put(to, 4, ((const entry *)listed->state)->crc);
    put(to, 4, -1);
    put(to, 4, -1);
    put(to, 2, name_bytes(listed));
    put(to, 2, extra_bytes);
}

static void put_name_and_sizes(record *to, const written_member *listed, int64_t field_bytes)
{
    enum { ZIP64_FIELD = 1 };
    const entry *self = listed->state;
    int64_t size = self->values.offset + self->values.bytes - self->npy_offset;
    put_bytes(to, key_of(listed), strlen(key_of(listed)));
    put_bytes(to, suffix, strlen(suffix));
    put(to, 2, ZIP64_FIELD);
    put(to, 2, field_bytes - 4);
    put(to, 8, size);
    put(to, 8, size);
}

/* Rows that came more than once may have changed, and are read back. */
static d0_status settle_crc(const destination *output, entry *self, const char *header,
                            size_t bytes)
{
    const flat_file *file = output->state;
    checksum_state state = self->sum.state;
    if (!state.complete || state.bytes_given != self->values.bytes)
        TRY(d0io_crc_of_range(&state.crc, (file_range){file->fd, self->values.offset,
                                                       self->values.bytes, output->path}));
    uLong of_header = crc32_z(0, (const Bytef *)header, bytes);
    self->crc = (uint32_t)crc32_combine(of_header, state.crc, self->values.bytes);
    return D0_OK;
}

static d0_status write_local_header(const destination *output, record *to,
                                    const written_member *listed)
{
    enum { ALIGNMENT_FIELD = 0xd935 };
    entry *self = listed->state;
    char header[NPY_MAX_WRITTEN_BYTES];
    size_t header_bytes = d0io_npy_format_header(header, listed->type, listed->shape);
    TRY(settle_crc(output, self, header, header_bytes));

    int64_t offset = self->local_offset;
    int64_t extra_bytes = self->npy_offset - offset - LOCAL_HEADER_BYTES - name_bytes(listed);
    put_bytes(to, "PK\3\4", 4);
    put_description(to, listed, extra_bytes);
    put_name_and_sizes(to, listed, LOCAL_ZIP64_BYTES);
    put(to, 2, ALIGNMENT_FIELD);
    put(to, 2, extra_bytes - LOCAL_ZIP64_BYTES - 4);
    put(to, 2, DATA_ALIGNMENT);
    while (offset + (int64_t)to->used < self->npy_offset)
        put(to, 1, 0);
    put_bytes(to, header, header_bytes);
    return emit(output, to, &offset);
}

static void put_directory_entry(record *to, const written_member *listed)
{
    put_bytes(to, "PK\1\2", 4);
    put(to, 2, MADE_ON_UNIX);
    put_description(to, listed, DIRECTORY_ZIP64_BYTES);
    put(to, 6, 0);                      /* no comment, disk 0, no internal attributes */
    put(to, 4, (int64_t)0100644 << 16); /* a regular file's mode */
    put(to, 4, -1);
    put_name_and_sizes(to, listed, DIRECTORY_ZIP64_BYTES);
    put(to, 8, ((const entry *)listed->state)->local_offset);
}

static void put_zip64_end(record *to, int64_t count, int64_t directory, int64_t end)
{
    put_bytes(to, "PK\6\6", 4);
    put(to, 8, 44); /* the bytes that follow in this record */
    put(to, 2, MADE_ON_UNIX);
    put(to, 2, ZIP64_VERSION);
    put(to, 8, 0); /* this and the directory are on disk 0 */
    put(to, 8, count);
    put(to, 8, count);
    put(to, 8, end - directory);
    put(to, 8, directory);

    put_bytes(to, "PK\6\7", 4);
    put(to, 4, 0);
    put(to, 8, end);
    put(to, 4, 1); /* disks */
}

static void put_end(record *to, int64_t count, int64_t directory, int64_t end)
{
    put_bytes(to, "PK\5\6", 4);
    put(to, 4, 0);
    put(to, 2, smaller(count, UINT16_MAX));
    put(to, 2, smaller(count, UINT16_MAX));
    put(to, 4, smaller(end - directory, UINT32_MAX));
    put(to, 4, smaller(directory, UINT32_MAX));
    put(to, 2, 0); /* no comment */
}

static d0_status write_records(const destination *output, record *to)
{
    int64_t directory = 0;
    for (int64_t i = 0; i < output->member_count; i++) {
        const entry *self = output->members[i]->state;
        TRY(write_local_header(output, to, output->members[i]));
        directory = self->values.offset + self->values.bytes;
    }
    int64_t end = directory;
    for (int64_t i = 0; i < output->member_count; i++) {
        put_directory_entry(to, output->members[i]);
        TRY(emit(output, to, &end));
    }
    /* NumPy knows an empty archive by its starting with the last record. */
    if (output->member_count > 0)
        put_zip64_end(to, output->member_count, directory, end);
    put_end(to, output->member_count, directory, end);
    return emit(output, to, &end);
}

static d0_status commit(destination *output)
{
    record *to = calloc(1, sizeof *to);
    d0_status status = to ? write_records(output, to) : FAIL_MEMORY(output->path);
    free(to);
    return status ? status : d0io_flat_commit(output);
}

static void release(destination *output)
{
    for (int64_t i = 0; i < output->member_count; i++)
        d0io_checksum_destroy(&((entry *)output->members[i]->state)->sum);
    d0io_flat_release(output);
}

const format_writer d0io_npz_writer = {
    .open = d0io_flat_open,
    .publish = d0io_flat_publish,
    .attach = d0io_flat_attach,
    .add = add,
    .begin = begin,
    .write = write_rows,
    .read = d0io_flat_read,
    .finish = d0io_flat_finish,
    .commit = commit,
    .release = release,
};
