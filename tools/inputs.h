/* The bindings of a request, from files to a launch's arguments. */
#ifndef TOOLS_INPUTS_H
#define TOOLS_INPUTS_H

#include "meter.h"
#include "request.h"

/* The lists have an entry for each binding. */
typedef struct inputs {
    int count;
    struct input *items;
    d0_arg *args; /* with room for one more */
    bool any_split;
} inputs;

/* Reads the headers. It needs no runtime, so a bad file is refused at once. Call inputs_close
 * whatever the outcome. */
d0_status inputs_open(inputs *self, const request *asked);

/* Sets `args` and `any_split`. The arrays, which use `progress`, last until the runtime closes, or
 * the next call replaces them. */
d0_status inputs_load(inputs *self, d0_runtime *runtime, meter *progress);

/* Refuses an output over an input file that has a member which no input reads. */
d0_status inputs_check_output(const inputs *self, const char *path);

/* Once the output is open: if it replaces an input file in the same format, it gets that file's
 * metadata and, unless it has a key, that of the file's only member. */
d0_status inputs_pass_on_names(const inputs *self, const request *asked, d0_writer *writer,
                               const char **key);

void inputs_close(inputs *self);

#endif
