#include "checkpoint.h"

#include "../tools/common/world.h"
#include "program.h"

#include <dim0/io.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char format_key[] = "anneal_checkpoint";
static const char format_version[] = "1";

static const char *metadata(const d0_file *file, const char *key)
{
    const char *value = d0_file_metadata(file, key);
    return value ? value : "";
}

static d0_runtime *runtime_of(const annealer *state)
{
    const char *name = NULL;
    return d0_array_runtime(annealer_state(state, 0, &name));
}

static d0_status check_problem(const checkpoint *self, const d0_file *file)
{
    if (strcmp(metadata(file, format_key), format_version) != 0)
        return d0_error_set(D0_ERR_FORMAT,
                            "%s is a checkpoint of version %s; this program reads %s", self->path,
                            metadata(file, format_key), format_version);
    if (strcmp(metadata(file, "seed"), self->seed) != 0)
        return d0_error_set(D0_ERR_ARGUMENT, "%s was saved with --seed %s, not %s", self->path,
                            metadata(file, "seed"), self->seed);
    if (strcmp(metadata(file, "start_energy"), self->start_energy) != 0)
        return d0_error_set(D0_ERR_ARGUMENT,
                            "%s was saved for other data, whose energy at w = 0 is %s, not %s",
                            self->path, metadata(file, "start_energy"), self->start_energy);
    return D0_OK;
}

static d0_status restore_array(const checkpoint *self, d0_file *file, int index)
{
    const char *name = NULL;
    d0_array *array = annealer_state(self->state, index, &name);
    d0_array *saved = NULL;
    d0_status status = d0_file_load(&saved, d0_array_runtime(array), file, name, D0_SHARED, NULL);
    if (!status)
        status = d0_array_copy(array, saved);
    if (!status)
        status = d0_array_wait(array, D0_FOREVER);
    d0_array_free(&saved);
    return status ? d0_error_set(status, "'%s' of the checkpoint %s: %s", name, self->path,
                                 d0_error_message())
                  : D0_OK;
}

/* The energy at w = 0 says nothing of a. */
static d0_status check_energy(const checkpoint *self)
{
    double saved = 0;
    double found = 0;
    d0_status status = annealer_energy(self->state, &saved);
    if (!status)
        status = annealer_appraise(self->state, &found);
    if (!status && found != saved)
        return d0_error_set(D0_ERR_ARGUMENT,
                            "%s is damaged, or was saved for other data: the energy of its w is "
                            "%.17g, not %.17g",
                            self->path, found, saved);
    return status;
}

static d0_status restore(const checkpoint *self, d0_file *file)
{
    const char *steps = metadata(file, "steps");
    char *end = NULL;
    errno = 0;
    const long long done = strtoll(steps, &end, 10);
    d0_status status = check_problem(self, file);
    if (!status && (errno || end == steps || *end || done < 0))
        status = d0_error_set(D0_ERR_FORMAT, "%s is damaged: its count of steps is '%s'",
                              self->path, steps);
    if (!status)
        status = world_check_same(runtime_of(self->state), done, "the step of the checkpoint");
    for (int i = 0; i < ANNEALER_STATE_COUNT && !status; i++)
        status = restore_array(self, file, i);
    if (!status)
        status = check_energy(self);
    if (!status)
        status = d0_loop_seek(annealer_loop(self->state), done);
    if (!status)
        remark("resuming from %s at step %lld", self->path, done);
    return status;
}

d0_status checkpoint_open(checkpoint *self, const char *path, annealer *state, uint64_t seed,
                          bool resumes)
{
    double energy = 0;
    d0_file *file = NULL;
    struct stat facts;
    const bool exists = stat(path, &facts) == 0 && (!S_ISREG(facts.st_mode) || facts.st_size > 0);
    d0_status status = world_check_same(runtime_of(state), exists, "checkpoints found");
    if (!status)
        status = annealer_energy(state, &energy);
    if (status)
        return status;
    *self = (checkpoint){.path = path, .state = state};
    snprintf(self->seed, sizeof self->seed, "%" PRIu64, seed);
    snprintf(self->start_energy, sizeof self->start_energy, "%.17g", energy);
    if (!exists) {
        if (resumes)
            remark("there is no checkpoint %s, so it starts afresh", path);
        return D0_OK;
    }
    status = S_ISREG(facts.st_mode) ? d0_file_open(&file, path) : D0_OK;
    if (status)
        return d0_error_set(status, "cannot use the checkpoint: %s", d0_error_message());
    if (!file || !d0_file_metadata(file, format_key))
        status = d0_error_set(D0_ERR_FORMAT, "%s is no checkpoint of anneal", path);
    else if (resumes)
        status = restore(self, file);
    else
        remark("without --resume, it starts afresh and replaces %s", path);
    d0_file_close(&file);
    return status;
}

d0_status checkpoint_save(const checkpoint *self)
{
    d0_save_options options = D0_INIT(d0_save_options);
    options.format = D0_FORMAT_SAFETENSORS;
    options.sync = true;
    d0_writer *writer = NULL;
    int64_t done = 0;
    char steps[24];
    d0_status status = d0_loop_tell(&done, annealer_loop(self->state));
    snprintf(steps, sizeof steps, "%" PRId64, done);
    const char *const pairs[][2] = {{format_key, format_version},
                                    {"steps", steps},
                                    {"seed", self->seed},
                                    {"start_energy", self->start_energy}};
    if (!status)
        status = d0_writer_open(&writer, self->path, &options);
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs && !status; i++)
        status = d0_writer_set_metadata(writer, pairs[i][0], pairs[i][1]);
    for (int i = 0; i < ANNEALER_STATE_COUNT && !status; i++) {
        const char *name = NULL;
        d0_array *array = annealer_state(self->state, i, &name);
        status = d0_writer_add(writer, name, array);
    }
    if (!status)
        return d0_writer_commit(&writer);
    d0_writer_discard(&writer);
    return status;
}
