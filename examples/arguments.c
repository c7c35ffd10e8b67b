#include "arguments.h"

#include <errno.h>
#include <stdlib.h>

bool take_number(uint64_t *number, const char **text, uint64_t lowest, uint64_t highest)
{
    if (**text < '0' || **text > '9')
        return false;
    char *end = NULL;
    errno = 0;
    *number = strtoull(*text, &end, 10);
    *text = end;
    return errno == 0 && *number >= lowest && *number <= highest;
}

bool parse_seed(uint64_t *seed, const char *text)
{
    return take_number(seed, &text, 0, UINT64_MAX) && !*text;
}

bool parse_count(int64_t *count, const char *text, int64_t lowest, int64_t highest)
{
    uint64_t number = 0;
    if (!take_number(&number, &text, (uint64_t)lowest, (uint64_t)highest) || *text)
        return false;
    *count = (int64_t)number;
    return true;
}

const char *parse_file_option(run_files *files, int option, const char *value)
{
    if (option == 'I')
        files->init = value;
    if (option == 'C')
        files->checkpoint = value;
    files->resumes |= option == 'U';
    return option == '?' ? "wrong usage" : NULL; /* getopt has given the details */
}

const char *check_file_options(const run_files *files)
{
    return files->resumes && !files->checkpoint ? "--resume needs --checkpoint FILE" : NULL;
}
