/* Refuses Zarr in a build without it. */
#include "reader.h"
#include "writer.h"

__attribute__((weak)) d0_status d0io_zarr_open(container *file, int folder)
{
    (void)folder;
    return FAIL(D0_ERR_FORMAT, "%s: it is a directory, and this build has no Zarr", file->path);
}

static d0_status refuse(destination *output)
{
    return FAIL(D0_ERR_UNSUPPORTED, "%s: this build has no Zarr", output->path);
}

static void release(destination *output)
{
    (void)output;
}

__attribute__((weak)) const format_writer d0io_zarr_writer = {.open = refuse, .release = release};
