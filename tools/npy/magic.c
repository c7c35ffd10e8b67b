/* Recognises a .npy file by its first bytes, and names what users commonly pass instead. */
#include "header.h"

#include <dim0/extend.h>
#include <string.h>

static const struct {
    const char *start;
    const char *what;
} other_formats[] = {
    {"PK\3\4", "an .npz or other ZIP archive; unzip it, and pass one of the .npy files inside"},
    {"PK\5\6", "an empty .npz or other ZIP archive"},
    {"\x1f\x8b", "compressed with gzip; decompress it first"},
    {"\x89HDF", "an HDF5 file; read it with h5py and write the array with numpy.save"},
};

static bool starts_with(const unsigned char *start, size_t count, const char *prefix)
{
    return count >= strlen(prefix) && memcmp(start, prefix, strlen(prefix)) == 0;
}

static bool looks_like_text(const unsigned char *start, size_t count)
{
    for (size_t i = starts_with(start, count, "\xef\xbb\xbf") ? 3 : 0; i < count; i++)
        if ((start[i] < ' ' || start[i] > '~') && start[i] != '\t' && start[i] != '\n' &&
            start[i] != '\r')
            return false;
    return true;
}

static const char *other_format(const unsigned char *start, size_t count)
{
    if (count == 0)
        return "empty";
    for (size_t i = 0; i < sizeof other_formats / sizeof *other_formats; i++)
        if (starts_with(start, count, other_formats[i].start))
            return other_formats[i].what;
    if (count >= 2 && start[0] == 0x80 && start[1] >= 2 && start[1] <= 5)
        return "a Python pickle; load it in Python and write the array with numpy.save";
    if (looks_like_text(start, count))
        return "text, such as CSV; read it with numpy.loadtxt and write it with numpy.save";
    return "of an unknown format";
}

d0_status npy_check_magic(size_t *length_bytes, const unsigned char *start, size_t count,
                          const char *path)
{
    static const char magic[] = "\x93NUMPY";
    size_t compared = count < strlen(magic) ? count : strlen(magic);
    if (count == 0 || memcmp(start, magic, compared) != 0)
        return d0_error_set(D0_ERR_IO, "%s: not a .npy file: it is %s", path,
                            other_format(start, count));
    if (count < NPY_MAGIC_BYTES)
        return d0_error_set(D0_ERR_IO, "%s: truncated: it ends inside its header", path);

    int major = start[6], minor = start[7];
    if (major < 1 || major > 3 || minor != 0)
        return d0_error_set(D0_ERR_IO, "%s: .npy version %d.%d is unknown; 1.0 to 3.0 are read",
                            path, major, minor);
    *length_bytes = major == 1 ? 2 : 4;
    return D0_OK;
}
