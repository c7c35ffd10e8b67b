/* Closing a runtime clears CLBlast's caches, and the next one then takes longer to build its
 * programs than a test takes to run. The BLAS suite tests that; here it waits for the last test. */
#include "nets.h"

#include <dlfcn.h>

int CLBlastClearCache(void);

/* libdim0-blas calls this in place of CLBlast's. */
__attribute__((visibility("default"))) int CLBlastClearCache(void)
{
    return 0;
}

void release_kept_programs(void)
{
    int (*real)(void) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "CLBlastClearCache");
    if (real)
        (void)real();
}
