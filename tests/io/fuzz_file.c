/* A libFuzzer target for every format that is one file, and for telling them apart. Beyond not
 * crashing: a refusal blames the content and names the file, and rows do not depend on how they are
 * asked for. */
#include <dim0/io.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_READ_BYTES = 1 << 20, MAX_MEMBERS = 16 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char path[32];

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "expected %s; the last message is: %s\n", what, d0_error_message());
        abort();
    }
}

static bool accepted(d0_status status)
{
    require(status == D0_OK || status == D0_ERR_FORMAT, "D0_OK or D0_ERR_FORMAT");
    require(status == D0_OK || strstr(d0_error_message(), path), "the file's name");
    return status == D0_OK;
}

static void read_member(d0_file *file, const char *key)
{
    d0_member_info info = D0_INIT(d0_member_info);
    if (!accepted(d0_file_describe(&info, file, key)))
        return;
    size_t row_bytes = d0_type_size(info.type);
    for (int axis = 1; axis < info.shape.rank; axis++)
        row_bytes *= (size_t)info.shape.dims[axis];
    size_t rows = info.shape.rank ? (size_t)info.shape.dims[0] : 1;
    if (row_bytes && rows > MAX_READ_BYTES / row_bytes)
        rows = MAX_READ_BYTES / row_bytes;

    size_t bytes = rows * row_bytes, cut = rows / 3, cut_bytes = cut * row_bytes;
    char *whole = malloc(bytes ? bytes : 1), *pieced = malloc(bytes ? bytes : 1);
    require(whole && pieced, "memory");
    if (accepted(d0_file_read_rows(file, key, (int64_t)cut, (int64_t)(rows - cut),
                                   pieced + cut_bytes, bytes - cut_bytes)) &&
        accepted(d0_file_read_rows(file, key, 0, (int64_t)cut, pieced, cut_bytes)) &&
        accepted(d0_file_read_rows(file, key, 0, (int64_t)rows, whole, bytes)))
        require(memcmp(whole, pieced, bytes) == 0, "the same rows both ways");
    free(whole);
    free(pieced);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", 0);
    require(fd >= 0 && write(fd, data, size) == (ssize_t)size, "a file in memory");
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    d0_file *file = NULL;
    if (accepted(d0_file_open(&file, path))) {
        for (int64_t i = 0; i < d0_file_member_count(file) && i < MAX_MEMBERS; i++)
            read_member(file, d0_file_member_key(file, i));
        for (int64_t i = 0; i < d0_file_metadata_count(file); i++)
            require(d0_file_metadata(file, d0_file_metadata_key(file, i)), "a value for each key");
    }
    d0_file_close(&file);
    close(fd);
    return 0;
}
