/* Bytes kept on disk under a key. Whatever goes wrong here costs time only. */
#ifndef D0I_DEVICE_DISK_CACHE_H
#define D0I_DEVICE_DISK_CACHE_H

#include "device/runtime.h"

/* For the caller to free; NULL unless an entry with exactly this key is whole. */
void *d0i_disk_cache_load(d0_runtime *runtime, const char *key, size_t *bytes);

void d0i_disk_cache_store(d0_runtime *runtime, const char *key, const void *data, size_t bytes);

#endif
