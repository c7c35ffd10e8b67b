/* Brings a .npy file into host memory, and lends that to an array. */
#include "header.h"
#include "layout.h"
#include "npy.h"

#include <dim0/extend.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A device computes in place on well aligned memory only. */
enum { ALIGNMENT = 4096 };

struct npy_file {
    npy_header header;
    char *values; /* inside `block` */
    char *block;
    size_t mapped_bytes; /* 0 if `block` is from malloc */
};

typedef struct input {
    int fd;
    const char *path;
    size_t offset;
} input;

static d0_status unreadable(const char *path)
{
    return d0_error_set(D0_ERR_IO, "%s: cannot read it: %s", path, strerror(errno));
}

static d0_status out_of_memory(const char *path, size_t bytes)
{
    return d0_error_set(D0_ERR_MEMORY, "%s: no memory for %zu bytes of it", path, bytes);
}

/* Gives fewer than `wanted` bytes at the end of the file only. */
static d0_status read_up_to(size_t *count, input *in, void *buffer, size_t wanted)
{
    for (*count = 0; *count < wanted;) {
        ssize_t got = read(in->fd, (char *)buffer + *count, wanted - *count);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return unreadable(in->path);
        if (got > 0)
            *count += (size_t)got;
    }
    in->offset += *count;
    return D0_OK;
}

static d0_status read_header_part(input *in, void *buffer, size_t bytes)
{
    size_t count = 0;
    d0_status status = read_up_to(&count, in, buffer, bytes);
    if (!status && count < bytes)
        return d0_error_set(D0_ERR_IO, "%s: truncated: it ends inside its header", in->path);
    return status;
}

static d0_status read_header(npy_header *header, input *in)
{
    unsigned char magic[NPY_MAGIC_BYTES], field[4] = {0};
    size_t count = 0, field_bytes = 0;
    d0_status status = read_up_to(&count, in, magic, sizeof magic);
    if (!status)
        status = npy_check_magic(&field_bytes, magic, count, in->path);
    if (!status)
        status = read_header_part(in, field, field_bytes);
    if (status)
        return status;

    size_t length = 0;
    for (size_t i = 0; i < sizeof field; i++)
        length |= (size_t)field[i] << (8 * i);
    if (length > NPY_MAX_TEXT_BYTES)
        return d0_error_set(D0_ERR_IO, "%s: its header claims %zu bytes; the limit is %d", in->path,
                            length, NPY_MAX_TEXT_BYTES);
    char *text = malloc(length + 1);
    if (!text)
        return out_of_memory(in->path, length);
    status = read_header_part(in, text, length);
    if (!status)
        status = npy_parse_header(header, text, length, in->path);
    free(text);
    return status;
}

static d0_status check_size(const input *in, size_t promised, uint64_t present)
{
    if (present < promised)
        return d0_error_set(D0_ERR_IO,
                            "%s: truncated: its header promises %zu bytes of values, but only "
                            "%" PRIu64 " follow",
                            in->path, promised, present);
    if (present > promised)
        return d0_error_set(D0_ERR_IO,
                            "%s: its header promises %zu bytes of values, but more follow; it is "
                            "damaged, or holds several arrays",
                            in->path, promised);
    return D0_OK;
}

static char *aligned_in(char *block)
{
    return block + (ALIGNMENT - (uintptr_t)block % ALIGNMENT) % ALIGNMENT;
}

/* A pipe has no size to check the header against, so memory grows only as values arrive. */
static d0_status read_values(npy_file *file, input *in)
{
    size_t promised = file->header.data_bytes, limit = promised + 1, filled = 0, room = 0;
    do {
        size_t growth = room ? room : (size_t)1 << 20;
        room = growth < limit - room ? room + growth : limit;
        char *block = realloc(file->block, room + ALIGNMENT);
        if (!block)
            return out_of_memory(in->path, room);
        file->block = block;
        size_t count = 0;
        d0_status status = read_up_to(&count, in, block + filled, room - filled);
        if (status)
            return status;
        filled += count;
    } while (filled == room && room < limit);

    d0_status status = check_size(in, promised, filled);
    if (!status)
        file->values = memmove(aligned_in(file->block), file->block, promised);
    return status;
}

static d0_status map_or_read_values(npy_file *file, input *in)
{
    struct stat info;
    if (fstat(in->fd, &info) != 0)
        return unreadable(in->path);
    if (!S_ISREG(info.st_mode) || (uint64_t)info.st_size < in->offset)
        return read_values(file, in);

    d0_status status = check_size(in, file->header.data_bytes, (uint64_t)info.st_size - in->offset);
    if (status)
        return status;
    size_t bytes = in->offset + file->header.data_bytes;
    char *mapping = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, in->fd, 0);
    if (mapping == MAP_FAILED)
        return read_values(file, in); /* some file systems cannot map */
    file->block = mapping;
    file->mapped_bytes = bytes;
    file->values = mapping + in->offset;
    return D0_OK;
}

static void free_block(npy_file *file)
{
    if (file->mapped_bytes)
        munmap(file->block, file->mapped_bytes);
    else
        free(file->block);
}

static d0_status make_native(npy_file *file, const char *path)
{
    if (npy_layout_is_native(&file->header))
        return D0_OK;
    char *block = malloc(file->header.data_bytes + ALIGNMENT);
    if (!block)
        return out_of_memory(path, file->header.data_bytes);
    npy_layout_convert(aligned_in(block), file->values, &file->header);
    free_block(file);
    file->block = block;
    file->mapped_bytes = 0;
    file->values = aligned_in(block);
    return D0_OK;
}

d0_status npy_open(npy_file **file, const char *path)
{
    *file = calloc(1, sizeof **file);
    if (!*file)
        return out_of_memory(path, sizeof **file);

    input in = {.fd = open(path, O_RDONLY | O_CLOEXEC), .path = path};
    if (in.fd < 0) {
        d0_status status = unreadable(path);
        npy_close(file);
        return status;
    }
    d0_status status = read_header(&(*file)->header, &in);
    if (!status)
        status = map_or_read_values(*file, &in);
    if (!status)
        status = make_native(*file, path);
    close(in.fd);
    if (status)
        npy_close(file);
    return status;
}

d0_shape npy_shape(const npy_file *file)
{
    return file->header.shape;
}

static void end_borrow(void *context)
{
    npy_file *file = context;
    npy_close(&file);
}

d0_status npy_to_array(d0_array **array, npy_file **file, d0_runtime *runtime,
                       d0_placement placement)
{
    const npy_header *header = &(*file)->header;
    d0_status status = d0_array_borrow(array, runtime, header->type, header->shape, placement,
                                       (*file)->values, D0_READ, end_borrow, *file);
    if (!status)
        *file = NULL;
    return status;
}

void npy_close(npy_file **file)
{
    if (!*file)
        return;
    free_block(*file);
    free(*file);
    *file = NULL;
}
