#include "kernel/programs.h"

#include "device/health.h"
#include "kernel/geometry.h"

#include <stdlib.h>
#include <string.h>

void d0i_programs_init(program_table *self, d0_runtime *runtime)
{
    *self = (program_table){.runtime = runtime};
    pthread_mutex_init(&self->compile_lock, NULL);
}

void d0i_programs_destroy(program_table *self)
{
    for (size_t i = 0; i < self->variants.count; i++) {
        variant *one = self->variants.items[i];
        for (int index = 0; index < self->runtime->device_count; index++)
            d0i_program_release(one->by_device[index]);
        free(one->key);
        free(one);
    }
    free(self->variants.items);
    pthread_mutex_destroy(&self->compile_lock);
}

d0_status d0i_programs_variant(variant **found, program_table *self, const char *key)
{
    if (!key)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < self->variants.count; i++) {
        *found = self->variants.items[i];
        if (strcmp((*found)->key, key) == 0)
            return D0_OK;
    }
    variant *fresh =
        calloc(1, sizeof *fresh + (size_t)self->runtime->device_count * sizeof(program *));
    char *own_key = strdup(key);
    if (!fresh || !own_key || !VECTOR_PUSH(self->variants, fresh)) {
        free(fresh);
        free(own_key);
        return FAIL_HOST_MEMORY();
    }
    fresh->key = own_key;
    *found = fresh;
    return D0_OK;
}

static d0_status build(program **built, device *target, const char *label, source_writer write,
                       const void *subject)
{
    text code = {0};
    program_source source = {
        .entries = {"d0_main"}, .group_size = (size_t)group_size(target), .label = label};
    d0_status status = write(&code, &source, target, subject);
    char *chars = d0i_text_finish(&code);
    source.text = chars;
    if (status == D0_OK)
        status = chars ? d0i_program_build(built, target, &source) : FAIL_HOST_MEMORY();
    free(chars);
    return status;
}

d0_status d0i_programs_get(program *const **by_device, program_table *self, text *key, bool float64,
                           source_writer write, const void *subject)
{
    char *chars = d0i_text_finish(key);
    variant *found = NULL;
    pthread_mutex_lock(&self->compile_lock);
    d0_status status = d0i_programs_variant(&found, self, chars);
    for (int i = 0; i < self->runtime->device_count && status == D0_OK; i++) {
        device *target = &self->runtime->devices[i];
        if (d0i_device_serves(target, float64) && !found->by_device[i])
            status = build(&found->by_device[i], target, self->label ? self->label : chars, write,
                           subject);
        if (status != D0_OK && d0i_device_drops_out(target, status, float64))
            status = D0_OK;
    }
    pthread_mutex_unlock(&self->compile_lock);
    free(chars);
    if (status == D0_OK)
        *by_device = found->by_device;
    return status;
}
