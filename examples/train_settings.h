/* The command line of train. */
#ifndef EXAMPLES_TRAIN_SETTINGS_H
#define EXAMPLES_TRAIN_SETTINGS_H

#include "arguments.h"
#include "networks.h"

enum { UNSET = -1 };

typedef struct settings {
    const network *kind;
    const char *data;
    run_files files;
    int64_t epochs, steps, batch_rows; /* the first two may stay UNSET */
    double learning_rate;              /* likewise */
    uint64_t seed;
    bool keeps_order, is_reproducible, uses_mpi, wants_help;
} settings;

extern const char train_help[];

/* Returns what is wrong with the command line, or NULL. */
const char *parse_settings(settings *result, int argc, char **argv);

#endif
