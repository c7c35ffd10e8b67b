#include "flat.h"

#include "descriptor.h"

#include <stdlib.h>

static d0_status create_state(flat_file **self, destination *output)
{
    output->state = *self = malloc(sizeof **self);
    if (!*self)
        return FAIL_MEMORY(output->path);
    **self = (flat_file){.fd = -1};
    return D0_OK;
}

d0_status d0io_flat_open(destination *output)
{
    if (output->options.compression == D0_COMPRESSION_ZSTD)
        return FAIL(D0_ERR_ARGUMENT, "%s: the format %s has no zstd compression; Zarr has",
                    output->path, d0_format_name(output->options.format));
    flat_file *self = NULL;
    TRY(create_state(&self, output));
    return d0io_output_open(&self->file, output->path);
}

d0_status d0io_flat_publish(draft_name *name, destination *output)
{
    return d0io_output_publish(name->chars, sizeof name->chars, ((flat_file *)output->state)->file);
}

d0_status d0io_flat_attach(destination *output, const draft_name *name)
{
    flat_file *self = NULL;
    TRY(create_state(&self, output));
    return d0io_output_attach(&self->file, output->path, name->chars);
}

d0_status d0io_flat_add(const destination *output, written_member *added, size_t state_bytes)
{
    int64_t row_bytes = row_elements(added->shape) * (int64_t)d0_type_size(added->type);
    flat_member *place = calloc(1, state_bytes);
    if (!place)
        return FAIL_MEMORY(output->path);
    *place = (flat_member){.row_bytes = row_bytes, .bytes = row_count(added->shape) * row_bytes};
    added->state = place;
    return D0_OK;
}

static bool is_written_in_order(const destination *output)
{
    int64_t end = 0;
    for (int64_t i = 0; i < output->member_count; i++) {
        const flat_member *place = output->members[i]->state;
        if (!output->members[i]->in_order || place->offset < end)
            return false;
        end = place->offset + place->bytes;
    }
    return true;
}

d0_status d0io_flat_begin(destination *output, int64_t size, bool revisits)
{
    flat_file *self = output->state;
    if (!revisits && is_written_in_order(output))
        return D0_OK;
    return d0io_output_allow_seeking(&self->fd, self->file, size);
}

d0_status d0io_flat_put(const destination *output, const void *data, size_t bytes, int64_t offset)
{
    const flat_file *self = output->state;
    return output->is_guest ? D0_OK : d0io_output_write(self->file, data, bytes, offset);
}

d0_status d0io_flat_write(destination *output, written_member *target, int64_t first_row,
                          int64_t rows, const void *data)
{
    const flat_file *self = output->state;
    const flat_member *place = target->state;
    return d0io_output_write(self->file, data, (size_t)(rows * place->row_bytes),
                             place->offset + first_row * place->row_bytes);
}

d0_status d0io_flat_read(destination *output, written_member *source, int64_t first_row,
                         int64_t rows, void *data)
{
    const flat_file *self = output->state;
    const flat_member *place = source->state;
    return d0io_read_at(self->fd, data, (size_t)(rows * place->row_bytes),
                        place->offset + first_row * place->row_bytes, output->path);
}

d0_status d0io_flat_finish(destination *output)
{
    return output->is_guest ? d0io_flat_commit(output) : D0_OK;
}

d0_status d0io_flat_commit(destination *output)
{
    const flat_file *self = output->state;
    return d0io_output_commit(self->file, output->options.sync);
}

void d0io_flat_release(destination *output)
{
    flat_file *self = output->state;
    for (int64_t i = 0; i < output->member_count; i++)
        free(output->members[i]->state);
    if (self)
        d0io_output_free(&self->file);
    free(self);
}
