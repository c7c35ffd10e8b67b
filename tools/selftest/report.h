/* The report on standard output, as text or JSON. Each call flushes, so whatever stops the command,
 * the report shows how far it came. */
#ifndef TOOLS_SELFTEST_REPORT_H
#define TOOLS_SELFTEST_REPORT_H

#include "worker.h"

void report_begin(bool as_json);

/* All facts come before the first stage, and those of a section together. */
void report_fact(const char *section, const char *key, const char *value);
void report_stage(const char *title);

/* A check's name, and later how it ended. */
void report_check(const char *name);
void report_outcome(const outcome *result);

/* Prints the summary, and returns the exit status. */
int report_end(void);

/* Zeros. Without the memory, the command ends with a message. */
void *allocate(size_t count, size_t size);

#endif
