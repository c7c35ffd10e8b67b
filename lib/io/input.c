#include "input.h"

#include "descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

d0_status d0io_input_open(input *file, const char *path)
{
    *file = (input){.path = path, .fd = d0io_open_at(AT_FDCWD, path, O_RDONLY, 0), .pipe = -1};
    struct stat info;
    if (file->fd < 0 || fstat(file->fd, &info) != 0)
        return FAIL_SYSTEM(path, "read it");
    file->is_directory = S_ISDIR(info.st_mode);
    if (file->is_directory || S_ISREG(info.st_mode)) {
        file->size = info.st_size;
        return D0_OK;
    }
    file->pipe = file->fd;
    return d0io_scratch_open(&file->fd, 0, path);
}

static void close_pipe(input *file)
{
    if (file->pipe >= 0)
        close(file->pipe);
    file->pipe = -1;
}

void d0io_input_close(input *file)
{
    close_pipe(file);
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

static d0_status copy_from_pipe(input *file, int64_t enough, char *buffer, size_t room)
{
    while (file->pipe >= 0 && file->size < enough) {
        ssize_t got = read(file->pipe, buffer, room);
        if (got < 0 && errno != EINTR)
            return FAIL_SYSTEM(file->path, "read it");
        if (got == 0)
            close_pipe(file);
        if (got > 0) {
            TRY(d0io_scratch_write(file->fd, buffer, (size_t)got, file->size, file->path));
            file->size += got;
        }
    }
    return D0_OK;
}

d0_status d0io_input_reach(input *file, int64_t enough)
{
    enum { BUFFER_BYTES = 64 * KIB };
    if (file->pipe < 0)
        return D0_OK;
    char *buffer = malloc(BUFFER_BYTES);
    if (!buffer)
        return FAIL_MEMORY(file->path);
    d0_status status = copy_from_pipe(file, enough, buffer, BUFFER_BYTES);
    free(buffer);
    return status;
}

d0_status d0io_input_start(size_t *count, input *file, void *start, size_t wanted)
{
    TRY(d0io_input_reach(file, (int64_t)wanted));
    *count = (size_t)smaller(file->size, (int64_t)wanted);
    return d0io_read_at(file->fd, start, *count, 0, file->path);
}

d0_status d0io_input_check_rest(input *file, int64_t offset, int64_t promised)
{
    TRY(d0io_input_reach(file, offset + promised + 1));
    return d0io_check_promise(promised, file->size - offset, file->path);
}

d0_status d0io_check_promise(int64_t promised, int64_t present, const char *name)
{
    if (present < promised)
        return FAIL(D0_ERR_FORMAT,
                    "%s: truncated: its header promises %" PRId64 " bytes of values, but only "
                    "%" PRId64 " follow",
                    name, promised, present);
    if (present > promised)
        return FAIL(D0_ERR_FORMAT,
                    "%s: its header promises %" PRId64 " bytes of values, but more follow; it is "
                    "damaged, or holds several arrays",
                    name, promised);
    return D0_OK;
}
