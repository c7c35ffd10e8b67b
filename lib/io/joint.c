#include "joint.h"

static void release_format(const format_writer *format, destination *output)
{
    format->release(output);
    output->state = NULL;
}

static d0_status learn_name(draft_name *name, d0_runtime *runtime)
{
    draft_name pair[2];
    int other = 0;
    TRY(d0a_compare_ranks(&other, pair, runtime, name, sizeof *name));
    *name = pair[0];
    return D0_OK;
}

static d0_status attach(const format_writer *format, destination *output, const draft_name *name)
{
    if (!name->chars[0])
        return FAIL(D0_ERR_UNSUPPORTED, "%s: it is a pipe or a device", output->path);
    return output->is_guest ? format->attach(output, name) : D0_OK;
}

/* Each rank has opened an output of its own, which has shown that it may write there. */
static d0_status join(joint *self, const format_writer *format, destination *output)
{
    draft_name name = {""};
    output->is_guest = self->is_idle = d0_runtime_rank(self->runtime) > 0;
    if (output->is_guest)
        release_format(format, output);
    TRY(d0_runtime_agree(self->runtime, D0_OK));
    TRY(d0_runtime_agree(self->runtime, output->is_guest ? D0_OK : format->publish(&name, output)));
    TRY(learn_name(&name, self->runtime));
    self->apart = d0_runtime_agree(self->runtime, attach(format, output, &name));
    if (self->apart)
        self->apart_message = strdup(d0_error_message());
    self->is_idle = output->is_guest && self->apart;
    if (self->is_idle)
        release_format(format, output);
    return D0_OK;
}

d0_status d0io_joint_admit(joint *self, const format_writer *format, destination *output,
                           d0_runtime *runtime, bool is_split)
{
    d0_runtime *ranks = d0_runtime_rank_count(runtime) > 1 ? runtime : NULL;
    if (ranks != self->runtime && (self->runtime || output->member_count > 0))
        return FAIL(D0_ERR_ARGUMENT, "%s: if one member spans ranks, all must be of its runtime",
                    output->path);
    if (ranks != self->runtime) {
        self->runtime = ranks;
        const d0_status status = join(self, format, output);
        self->apart = status ? status : self->apart;
        TRY(status);
    }
    if (self->apart && is_split)
        return FAIL(self->apart, "%s; a split array needs a file that every rank can write",
                    self->apart_message ? self->apart_message : output->path);
    return D0_OK;
}

static uint64_t hash_members(const destination *output)
{
    const int64_t settings[] = {output->options.format, output->options.compression,
                                output->options.chunk_rows};
    uint64_t hash = d0a_hash(0, settings, sizeof settings);
    for (int64_t i = 0; i < output->member_count; i++) {
        const written_member *one = output->members[i];
        hash = d0a_hash(hash, one->key, one->key ? strlen(one->key) : 0);
        hash = d0a_hash(hash, &one->type, sizeof one->type);
        hash = d0a_hash(hash, one->shape.dims, (size_t)one->shape.rank * sizeof *one->shape.dims);
    }
    /* Its length decides where a safetensors file's values start. */
    const size_t metadata_bytes = json_dumpb(output->metadata, NULL, 0, JSON_COMPACT);
    return d0a_hash(hash, &metadata_bytes, sizeof metadata_bytes);
}

d0_status d0io_joint_check_written(const joint *self, const destination *output, d0_status status)
{
    if (!self->runtime)
        return status;
    const uint64_t hash = hash_members(output);
    int other = 0;
    TRY(d0_runtime_agree(self->runtime, status));
    TRY(d0a_compare_ranks(&other, NULL, self->runtime, &hash, sizeof hash));
    if (other > 0)
        return FAIL(
            D0_ERR_SHAPE,
            "%s: its members, metadata or options are not the same on rank 0 and on rank %d",
            output->path, other);
    return D0_OK;
}

void d0io_joint_destroy(joint *self)
{
    free(self->apart_message);
}
