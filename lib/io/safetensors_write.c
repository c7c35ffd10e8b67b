/* Writing a safetensors file. */
#include "element.h"
#include "flat.h"
#include "safetensors.h"

#include <stdlib.h>

static d0_status add(destination *output, written_member *added)
{
    if (added->key && strcmp(added->key, SAFETENSORS_METADATA) == 0)
        return FAIL(D0_ERR_ARGUMENT, "%s: safetensors reserves the name \"%s\"", output->path,
                    added->key);
    if (HOST_IS_BIG_ENDIAN && d0_type_size(added->type) > 1)
        return FAIL(D0_ERR_UNSUPPORTED, "%s: a big-endian machine cannot write safetensors",
                    output->path);
    return d0io_flat_add(output, added, sizeof(flat_member));
}

/* Counts from the first value. Wide types go first, so that all are aligned without gaps. */
static int64_t place_members(const destination *output)
{
    int64_t end = 0;
    for (size_t size = 8; size > 0; size /= 2) {
        for (int64_t i = 0; i < output->member_count; i++) {
            flat_member *place = output->members[i]->state;
            if (d0_type_size(output->members[i]->type) == size) {
                place->offset = end;
                end += place->bytes;
            }
        }
    }
    return end;
}

static json_t *describe(const written_member *listed)
{
    const flat_member *place = listed->state;
    return json_pack("{s:s, s:o, s:[I, I]}", "dtype", d0io_safetensors_dtype(listed->type), "shape",
                     d0io_json_of_shape(listed->shape), "data_offsets", (json_int_t)place->offset,
                     (json_int_t)place->offset + place->bytes);
}

/* NULL if there is no memory. */
static json_t *make_header(const destination *output)
{
    json_t *header = json_object();
    bool failed = json_object_size(output->metadata) > 0 &&
                  json_object_set(header, SAFETENSORS_METADATA, output->metadata) != 0;
    for (int64_t i = 0; !failed && i < output->member_count; i++) {
        const written_member *listed = output->members[i];
        failed =
            json_object_set_new(header, listed->key ? listed->key : "data", describe(listed)) != 0;
    }
    if (!failed)
        return header;
    json_decref(header);
    return NULL;
}

static d0_status write_header(destination *output, const json_t *header, int64_t data_bytes)
{
    size_t length = json_dumpb(header, NULL, 0, JSON_COMPACT);
    int64_t total =
        divide_up(SAFETENSORS_LENGTH_BYTES + (int64_t)length, DATA_ALIGNMENT) * DATA_ALIGNMENT;
    size_t padded = (size_t)total - SAFETENSORS_LENGTH_BYTES;
    if (padded > MAX_JSON_BYTES)
        return FAIL(D0_ERR_ARGUMENT, "%s: its names and metadata take %zu bytes; the limit is %d",
                    output->path, padded, MAX_JSON_BYTES);
    for (int64_t i = 0; i < output->member_count; i++)
        ((flat_member *)output->members[i]->state)->offset += total;
    TRY(d0io_flat_begin(output, total + data_bytes, false));

    char *bytes = length ? malloc((size_t)total) : NULL;
    if (!bytes)
        return FAIL_MEMORY(output->path);
    memset(bytes, ' ', (size_t)total);
    store_little_endian(bytes, SAFETENSORS_LENGTH_BYTES, padded);
    d0_status status = json_dumpb(header, bytes + SAFETENSORS_LENGTH_BYTES, length, JSON_COMPACT)
                           ? d0io_flat_put(output, bytes, (size_t)total, 0)
                           : FAIL_MEMORY(output->path);
    free(bytes);
    return status;
}

static d0_status begin(destination *output)
{
    int64_t data_bytes = place_members(output);
    json_t *header = make_header(output);
    d0_status status =
        header ? write_header(output, header, data_bytes) : FAIL_MEMORY(output->path);
    json_decref(header);
    return status;
}

const format_writer d0io_safetensors_writer = {
    .takes_metadata = true,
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
