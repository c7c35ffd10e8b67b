/* The command line of `map` and `reduce`, parsed and checked. Strings point into its words. */
#ifndef TOOLS_REQUEST_H
#define TOOLS_REQUEST_H

#include "literal.h"

#include <dim0/io.h>

typedef struct binding {
    const char *name;
    char *file; /* FILE or FILE:KEY; NULL for a scalar */
    literal scalar;
    bool split, shared; /* by the options of those names */
} binding;

typedef struct request {
    bool reduces, uses_mpi;
    d0_op op; /* 0 for map */
    d0_axis axis;
    const char *expression;
    char *output; /* FILE or FILE:KEY; NULL to print */
    d0_save_options saving;
    binding *bindings; /* followed by one without a name */
    int binding_count;
} request;

/* Returns an exit status, having reported any mistake. Cuts each NAME=VALUE word in two.
 * Call request_free whatever the outcome. */
int request_parse(request *result, bool reduces, int count, char **words);

void request_free(request *self);

#endif
