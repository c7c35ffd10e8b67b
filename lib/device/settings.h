/* Options, completed from DIM0_* variables and defaults. */
#ifndef D0I_DEVICE_SETTINGS_H
#define D0I_DEVICE_SETTINGS_H

#include "base/error.h"

/* `given` may be NULL. The strings of the result are borrowed from it or from the environment. */
d0_status d0i_settings_resolve(d0_options *settings, const d0_options *given);

/* For the caller to free; NULL if programs are not to be kept on disk. */
char *d0i_settings_cache_directory(const d0_options *settings);

#endif
