/* Writing a .npy file. Its one member's key, if any, is not kept. */
#include "flat.h"
#include "npy_header.h"

static d0_status add(destination *output, written_member *added)
{
    if (output->member_count > 0)
        return FAIL(D0_ERR_ARGUMENT,
                    "%s: a .npy file holds one array; .npz, safetensors and Zarr hold several",
                    output->path);
    return d0io_flat_add(output, added, sizeof(flat_member));
}

static d0_status begin(destination *output)
{
    if (output->member_count == 0)
        return FAIL(D0_ERR_ARGUMENT, "%s: a .npy file holds one array, but none was given",
                    output->path);
    const written_member *only = output->members[0];
    flat_member *place = only->state;
    char header[NPY_MAX_WRITTEN_BYTES];
    size_t header_bytes = d0io_npy_format_header(header, only->type, only->shape);
    place->offset = (int64_t)header_bytes;
    TRY(d0io_flat_begin(output, place->offset + place->bytes, false));
    return d0io_flat_put(output, header, header_bytes, 0);
}

const format_writer d0io_npy_writer = {
    .open = d0io_flat_open,
    .publish = d0io_flat_publish,
    .attach = d0io_flat_attach,
    .add = add,
    .begin = begin,
    .write = d0io_flat_write,
    .read = d0io_flat_read,
    .finish = d0io_flat_finish,
    .commit = d0io_flat_commit,
    .release = d0io_flat_release,
};
