/* What the examples' command lines have in common. */
#ifndef EXAMPLES_ARGUMENTS_H
#define EXAMPLES_ARGUMENTS_H

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

/* Takes a decimal number from the front of *text. */
bool take_number(uint64_t *number, const char **text, uint64_t lowest, uint64_t highest);

/* These take all of `text`. */
bool parse_seed(uint64_t *seed, const char *text);
bool parse_count(int64_t *count, const char *text, int64_t lowest, int64_t highest);

/* Where a run that trains starts from, and where it saves. */
typedef struct run_files {
    const char *init, *checkpoint; /* or NULL */
    bool resumes;
} run_files;

/* Ends a list of options for getopt_long. They give 'I', 'C', 'U' and 'h'. */
/* clang-format off */
#define FILE_OPTIONS_AND_HELP                         \
    {"init", required_argument, NULL, 'I'},           \
    {"checkpoint", required_argument, NULL, 'C'},     \
    {"resume", no_argument, NULL, 'U'},               \
    {"help", no_argument, NULL, 'h'},                 \
    {NULL, 0, NULL, 0}
/* clang-format on */

/* These return what is wrong, or NULL. The first ignores other options, unless getopt refused. */
const char *parse_file_option(run_files *files, int option, const char *value);
const char *check_file_options(const run_files *files);

#endif
