/* Reading NumPy's .npz archives. libzip reads the directory. Its own reading of a member goes one
 * way and keeps no position to come back to, so the members are read as sources. */
#include "descriptor.h"
#include "formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

typedef struct archive {
    const input *bytes;
    zip_t *zip;
    zip_uint64_t *entries; /* of each member */
    /* Of libzip's view of the file. */
    int64_t position;
    int64_t first_read;
    zip_error_t error;
    d0_status read_status;
} archive;

/* ---- The file, as libzip sees it ---- */

static zip_int64_t serve_read(archive *self, void *data, zip_uint64_t wanted)
{
    const input *bytes = self->bytes;
    zip_uint64_t left = (zip_uint64_t)(bytes->size - self->position);
    size_t count = (size_t)(wanted < left ? wanted : left);
    self->read_status = d0io_read_at(bytes->fd, data, count, self->position, bytes->path);
    if (self->read_status) {
        zip_error_set(&self->error, ZIP_ER_READ, 0);
        return -1;
    }
    if (self->first_read < 0)
        self->first_read = self->position;
    self->position += (int64_t)count;
    return (zip_int64_t)count;
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t length, zip_source_cmd_t command)
{
    archive *self = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ:
        return serve_read(self, data, length);
    case ZIP_SOURCE_TELL:
        return self->position;
    case ZIP_SOURCE_SEEK: {
        zip_int64_t target = zip_source_seek_compute_offset((zip_uint64_t)self->position,
                                                            (zip_uint64_t)self->bytes->size, data,
                                                            length, &self->error);
        if (target < 0)
            return -1;
        self->position = target;
        return 0;
    }
    case ZIP_SOURCE_STAT: {
        zip_stat_t *info = data;
        zip_stat_init(info);
        info->size = (zip_uint64_t)self->bytes->size;
        info->valid = ZIP_STAT_SIZE;
        return sizeof *info;
    }
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&self->error, data, length);
    default:
        return 0;
    }
}

static d0_status zip_failure(archive *self, zip_error_t *error, const char *name)
{
    d0_status read_status = self->read_status;
    self->read_status = D0_OK;
    if (read_status)
        return read_status;
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY)
        return FAIL_MEMORY(name);
    if (zip_error_code_zip(error) == ZIP_ER_NOZIP)
        return FAIL(D0_ERR_FORMAT, "%s: truncated or damaged: this ZIP archive has no directory",
                    name);
    return FAIL(D0_ERR_FORMAT, "%s: damaged ZIP archive: %s", name, zip_error_strerror(error));
}

/* ---- Members ---- */

/* libzip does not tell where a member's bytes start, but that is where it reads the first. */
static d0_status find_data(int64_t *offset, archive *self, zip_uint64_t entry, const char *name)
{
    zip_file_t *raw = zip_fopen_index(self->zip, entry, ZIP_FL_COMPRESSED);
    if (!raw)
        return zip_failure(self, zip_get_error(self->zip), name);
    char first = 0;
    self->first_read = -1;
    d0_status status = D0_OK;
    if (zip_fread(raw, &first, 1) < 0)
        status = zip_failure(self, zip_file_get_error(raw), name);
    else if (self->first_read < 0)
        status = FAIL(D0_ERR_FORMAT, "%s: truncated: it is empty", name);
    *offset = self->first_read;
    zip_fclose(raw);
    return status;
}

static const char *method_name(int method)
{
    enum { BZIP2 = 12, LZMA = 14, ZSTD = 93, XZ = 95 };
    return method == BZIP2  ? "bzip2"
           : method == LZMA ? "LZMA"
           : method == ZSTD ? "zstd"
           : method == XZ   ? "xz"
                            : "an unknown method";
}

static d0_status check_entry(const zip_stat_t *info, const char *name)
{
    if (info->encryption_method != ZIP_EM_NONE)
        return FAIL(D0_ERR_FORMAT, "%s: it is encrypted; unzip it first", name);
    if (info->comp_method != ZIP_CM_STORE && info->comp_method != ZIP_CM_DEFLATE)
        return FAIL(D0_ERR_FORMAT,
                    "%s: it is compressed with %s, which is not supported; unzip it, or write it "
                    "with numpy.savez or numpy.savez_compressed",
                    name, method_name(info->comp_method));
    if (info->size > INT64_MAX / 2 ||
        (info->comp_method == ZIP_CM_STORE && info->size != info->comp_size))
        return FAIL(D0_ERR_FORMAT,
                    "%s: damaged ZIP archive: it claims %" PRIu64 " bytes, and stores %" PRIu64,
                    name, info->size, info->comp_size);
    return D0_OK;
}

static d0_status open_member(member *opened, container *file, int64_t index, const char *key)
{
    (void)key;
    archive *self = file->state;
    zip_stat_t info;
    if (zip_stat_index(self->zip, self->entries[index], 0, &info) != 0)
        return zip_failure(self, zip_get_error(self->zip), opened->name);
    TRY(check_entry(&info, opened->name));

    file_range stored = {.fd = self->bytes->fd, .name = opened->name};
    TRY(find_data(&stored.offset, self, self->entries[index], opened->name));
    if (info.comp_size > (zip_uint64_t)(self->bytes->size - stored.offset))
        return FAIL(D0_ERR_FORMAT,
                    "%s: truncated: its %" PRIu64 " bytes reach past the archive's end",
                    opened->name, info.comp_size);
    stored.size = (int64_t)info.comp_size;

    source *bytes = NULL;
    TRY(info.comp_method == ZIP_CM_STORE
            ? d0io_checked_source(&bytes, stored, info.crc)
            : d0io_deflated_source(&bytes, stored, (int64_t)info.size, info.crc));
    return d0io_npy_open_source(opened, bytes, file->pool);
}

/* ---- The directory ---- */

static const char *describe_by_entry(const char *entry)
{
    if (ends_with(entry, "data.pkl"))
        return "a PyTorch .pt file, which holds a pickle; " PYTORCH_ADVICE;
    if (ends_with(entry, "zarr.json") || ends_with(entry, ".zarray"))
        return "a Zarr store in a ZIP archive; unzip it first";
    return NULL;
}

static d0_status add_member(container *file, const char *entry)
{
    char *key = strndup(entry, strlen(entry) - strlen(".npy"));
    d0_status status = key ? d0io_add_member(file, key) : FAIL_MEMORY(file->path);
    free(key);
    return status;
}

static d0_status list_members(container *file, archive *self)
{
    zip_uint64_t count = (zip_uint64_t)zip_get_num_entries(self->zip, 0), members = 0;
    self->entries = calloc(count + 1, sizeof *self->entries);
    if (!self->entries)
        return FAIL_MEMORY(file->path);
    const char *other = NULL;
    for (zip_uint64_t i = 0; i < count; i++) {
        const char *entry = zip_get_name(self->zip, i, 0);
        if (!entry)
            return zip_failure(self, zip_get_error(self->zip), file->path);
        if (ends_with(entry, ".npy")) {
            TRY(add_member(file, entry));
            self->entries[members++] = i;
        } else if (!other) {
            other = describe_by_entry(entry);
        }
    }
    if (count && !members)
        return d0io_refuse_format(
            file->path, other ? other : "a ZIP archive without .npy files; unzip it first");
    return D0_OK;
}

static void release(void *state)
{
    archive *self = state;
    if (self->zip)
        zip_discard(self->zip);
    zip_error_fini(&self->error);
    free(self->entries);
    free(self);
}

static d0_status open_zip(archive *self)
{
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *view = zip_source_function_create(serve, self, &error);
    if (view)
        self->zip = zip_open_from_source(view, ZIP_RDONLY, &error);
    d0_status status = D0_OK;
    if (!self->zip) {
        status = zip_failure(self, &error, self->bytes->path);
        zip_source_free(view);
    }
    zip_error_fini(&error);
    return status;
}

d0_status d0io_npz_open(container *file, input *bytes)
{
    TRY(d0io_input_reach(bytes, INT64_MAX));
    archive *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(file->path);
    self->bytes = bytes;
    zip_error_init(&self->error);
    file->format = D0_FORMAT_NPZ;
    file->state = self;
    file->open_member = open_member;
    file->release = release;
    TRY(open_zip(self));
    return list_members(file, self);
}
