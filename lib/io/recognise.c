/* Tells formats apart by their first bytes, and names what users commonly pass instead. */
#include "formats.h"

#include <stdlib.h>
#include <string.h>

#define PICKLE_FILE "a Python pickle; load it in Python and write the array with numpy.save"
#define TEXT_FILE "text, such as CSV; read it with numpy.loadtxt and write it with numpy.save"

/* CIFAR-10 has no magic, so it takes a good many labels to believe in. */
enum { START_BYTES = 16 * CIFAR_RECORD_BYTES };

static bool starts_with(const unsigned char *start, size_t count, const char *prefix)
{
    return count >= strlen(prefix) && memcmp(start, prefix, strlen(prefix)) == 0;
}

/* Any encoding that extends ASCII. */
static bool looks_like_text(const unsigned char *start, size_t count)
{
    size_t ascii = 0;
    for (size_t i = 0; i < count; i++) {
        if (start[i] < ' ' && start[i] != '\t' && start[i] != '\n' && start[i] != '\r')
            return false;
        ascii += start[i] < 0x7f;
    }
    return ascii > count / 2;
}

static const char *other_format(const unsigned char *start, size_t count)
{
    static const struct {
        const char *start;
        const char *what;
    } formats[] = {
        {"\x89HDF", "an HDF5 file; read it with h5py and write the array with numpy.save"},
        {"MATLAB ", "a MATLAB file; read it with scipy.io.loadmat and write it with numpy.savez"},
        {"PAR1", "a Parquet file; read it with pandas and write the array with numpy.save"},
        {"\x80\x02\x8a\x0al\xfc\x9c", "a PyTorch .pt file, which holds a pickle; " PYTORCH_ADVICE},
        {"cnumpy.", PICKLE_FILE}, /* protocols 0 and 1 have no magic */
        {"(dp", PICKLE_FILE},
        {"(lp", PICKLE_FILE},
        {"}q", PICKLE_FILE},
        {"]q", PICKLE_FILE},
        {"\xff\xfe", TEXT_FILE}, /* UTF-16 */
        {"\xfe\xff", TEXT_FILE},
        {"BZh", "compressed with bzip2; decompress it first"},
        {"\3757zXZ", "compressed with xz; decompress it first"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd; decompress it first"},
        {"version https://git-lfs", "a Git LFS pointer; fetch the file itself with git lfs pull"},
    };
    if (count == 0)
        return "empty";
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (starts_with(start, count, formats[i].start))
            return formats[i].what;
    if (count >= 2 && start[0] == 0x80 && start[1] >= 2 && start[1] <= 5)
        return PICKLE_FILE;
    if (!looks_like_text(start, count))
        return NULL;
    if (start[0] == '{')
        return "text, such as JSON; for a Zarr store, name its directory";
    return TEXT_FILE;
}

static d0_status open_by_start(container *file, input *bytes, const unsigned char *start,
                               size_t count)
{
    if (d0io_npy_recognise(start, count))
        return d0io_npy_open(file, bytes);
    if (starts_with(start, count, "PK\3\4") || starts_with(start, count, "PK\5\6"))
        return d0io_npz_open(file, bytes);
    /* Before gzip and IDX, since the length of its header may look like their magic. */
    if (d0io_safetensors_recognise(start, count))
        return d0io_safetensors_open(file, bytes);
    if (starts_with(start, count, "\x1f\x8b"))
        return d0io_gzipped_idx_open(file, bytes);

    bool is_cifar = d0io_cifar_recognise(start, count);
    if (d0io_idx_recognise(start, count)) {
        d0_status status = d0io_idx_open(file, bytes);
        /* A dark picture of class 0 starts in the same way. */
        if (status != D0_ERR_FORMAT || !is_cifar)
            return status;
        TRY(d0io_input_reach(bytes, INT64_MAX));
        if (bytes->size % CIFAR_RECORD_BYTES != 0)
            return status;
    }
    const char *other = other_format(start, count);
    if (is_cifar && !other)
        return d0io_cifar_open(file, bytes);
    return d0io_refuse_format(file->path, other ? other : "of an unknown format");
}

d0_status d0io_refuse_format(const char *path, const char *what)
{
    return FAIL(D0_ERR_FORMAT, "%s: not a format that dim0 reads: it is %s", path, what);
}

d0_status d0io_recognise_and_open(container *file, input *bytes)
{
    if (bytes->is_directory)
        return d0io_zarr_open(file, bytes->fd);
    unsigned char *start = malloc(START_BYTES);
    if (!start)
        return FAIL_MEMORY(file->path);
    size_t count = 0;
    d0_status status = d0io_input_start(&count, bytes, start, START_BYTES);
    if (!status)
        status = open_by_start(file, bytes, start, count);
    free(start);
    return status;
}
