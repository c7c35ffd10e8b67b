/* What libraries keep for a runtime. */
#include "device/runtime.h"

#include <stdlib.h>

typedef struct attachment {
    struct attachment *next;
    const void *key;
    size_t bytes;
    d0_release_fn release;
    max_align_t memory[];
} attachment;

d0_status d0_runtime_attachment(void **kept, d0_runtime *runtime, const void *key, size_t bytes,
                                d0_release_fn release)
{
    REQUIRE_AND_CLEAR(kept);
    REQUIRE(runtime);
    REQUIRE(key);
    pthread_mutex_lock(&runtime->handle_lock);
    attachment *found = runtime->attachments;
    while (found && found->key != key)
        found = found->next;
    if (!found && bytes < SIZE_MAX / 2 && (found = calloc(1, sizeof *found + bytes))) {
        *found = (attachment){runtime->attachments, key, bytes, release};
        runtime->attachments = found;
    }
    pthread_mutex_unlock(&runtime->handle_lock);
    if (!found)
        return FAIL_HOST_MEMORY();
    if (found->bytes != bytes)
        return FAIL(D0_ERR_ARGUMENT, "the attachment with this key has %zu bytes, not %zu",
                    found->bytes, bytes);
    *kept = found->memory;
    return D0_OK;
}

void d0i_attachments_release(d0_runtime *runtime)
{
    while (runtime->attachments) {
        attachment *first = runtime->attachments;
        runtime->attachments = first->next;
        if (first->release)
            first->release(first->memory);
        free(first);
    }
}
