/* The command line of ragged. */
#ifndef EXAMPLES_RAGGED_SETTINGS_H
#define EXAMPLES_RAGGED_SETTINGS_H

#include "arguments.h"

enum { UNSET = -1 };

typedef struct settings {
    run_files files;
    int64_t items, longest, batch_rows;
    int64_t epochs, steps; /* one may stay UNSET */
    uint64_t seed;
    bool wants_help;
} settings;

extern const char ragged_help[];

/* Returns what is wrong with the command line, or NULL. */
const char *parse_settings(settings *result, int argc, char **argv);

#endif
