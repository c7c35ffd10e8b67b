/* Some compilers, such as NVIDIA's, ignore #line when they report. They call the whole program
 * <kernel> and count its lines from the top. */
#ifndef D0I_DEVICE_BUILD_LOG_H
#define D0I_DEVICE_BUILD_LOG_H

/* The log with each such location as the #line directives of `source` give it, for the caller to
 * free. NULL without memory. */
char *d0i_build_log_relocate(const char *log, const char *source);

#endif
