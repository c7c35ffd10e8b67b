#include "device/program_pool.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_POOLED = 128 };

struct pooled {
    list node;
    cl_program built; /* NULL while it is claimed */
    size_t length;
    char key[];
};

void d0i_pool_init(program_pool *self)
{
    pthread_mutex_init(&self->lock, NULL);
    d0i_condition_init(&self->built);
    list_init(&self->entries);
}

static void discard(program_pool *self, pooled *entry)
{
    list_remove(&entry->node);
    self->count--;
    if (entry->built)
        clReleaseProgram(entry->built);
    free(entry);
}

void d0i_pool_destroy(program_pool *self)
{
    for (pooled *entry; (entry = list_take(&self->entries));)
        discard(self, entry);
    pthread_cond_destroy(&self->built);
    pthread_mutex_destroy(&self->lock);
}

static pooled *look_up(const program_pool *self, const char *key, size_t length)
{
    for (list *node = self->entries.next; node != &self->entries; node = node->next) {
        pooled *entry = (pooled *)node;
        if (entry->length == length && memcmp(entry->key, key, length) == 0)
            return entry;
    }
    return NULL;
}

static pooled *add_claim(program_pool *self, const char *key, size_t length)
{
    pooled *oldest = list_first(&self->entries);
    if (self->count >= MOST_POOLED && oldest->built)
        discard(self, oldest);
    pooled *entry = malloc(sizeof *entry + length);
    if (!entry)
        return NULL;
    *entry = (pooled){.length = length};
    memcpy(entry->key, key, length);
    list_append(&self->entries, &entry->node);
    self->count++;
    return entry;
}

cl_program d0i_pool_find(pooled **claim, program_pool *self, const char *key)
{
    const size_t length = strlen(key);
    pooled *entry = NULL;
    pthread_mutex_lock(&self->lock);
    while ((entry = look_up(self, key, length)) && !entry->built)
        d0i_condition_wait(&self->built, &self->lock, d0i_deadline_in(D0_FOREVER));
    cl_program found = entry && clRetainProgram(entry->built) == CL_SUCCESS ? entry->built : NULL;
    *claim = entry ? NULL : add_claim(self, key, length);
    if (entry) {
        list_remove(&entry->node);
        list_append(&self->entries, &entry->node);
    }
    pthread_mutex_unlock(&self->lock);
    return found;
}

void d0i_pool_settle(program_pool *self, pooled *claim, cl_program built)
{
    if (!claim)
        return;
    pthread_mutex_lock(&self->lock);
    if (built && clRetainProgram(built) == CL_SUCCESS)
        claim->built = built;
    else
        discard(self, claim);
    pthread_cond_broadcast(&self->built);
    pthread_mutex_unlock(&self->lock);
}
