/* getopt is of no use here: it would take an expression such as '-a * b' for options. */
#include "request.h"

#include "command.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct choice {
    const char *name;
    int value;
} choice;

static const choice operations[] = {
    {"sum", D0_SUM},   {"prod", D0_PROD},     {"min", D0_MIN},       {"max", D0_MAX},
    {"mean", D0_MEAN}, {"argmin", D0_ARGMIN}, {"argmax", D0_ARGMAX}, {NULL, 0},
};
static const choice axes[] = {
    {"all", D0_AXIS_ALL}, {"0", D0_AXIS_0}, {"rows", D0_AXIS_ROWS}, {NULL, 0}};
static const choice formats[] = {
    {"npy", D0_FORMAT_NPY},
    {"npz", D0_FORMAT_NPZ},
    {"zarr", D0_FORMAT_ZARR3},
    {"zarr2", D0_FORMAT_ZARR2},
    {"zarr3", D0_FORMAT_ZARR3},
    {"safetensors", D0_FORMAT_SAFETENSORS},
    {NULL, 0},
};
static const choice compressions[] = {
    {"none", D0_COMPRESSION_NONE}, {"zstd", D0_COMPRESSION_ZSTD}, {NULL, 0}};

/* 0 if there is no such choice. */
static int choose(const choice *choices, const char *name)
{
    while (choices->name && strcmp(choices->name, name) != 0)
        choices++;
    return choices->value;
}

/* ---- Operands: [OP] EXPR NAME=VALUE... ---- */

static binding *find_binding(const request *self, const char *name)
{
    for (binding *each = self->bindings; each->name; each++)
        if (strcmp(each->name, name) == 0)
            return each;
    return NULL;
}

static int add_binding(request *self, char *word)
{
    size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    if (word[0] == '-')
        return usage_error("unknown option '%s'", word);
    if (length == 0 || word[length] != '=' || (word[0] >= '0' && word[0] <= '9'))
        return usage_error("'%s' is not NAME=FILE or NAME=NUMBER, with a C identifier as NAME",
                           word);
    word[length] = '\0';
    char *value = word + length + 1;
    if (!*value)
        return usage_error("'%s=' lacks a file or a number", word);
    if (find_binding(self, word))
        return usage_error("'%s' is bound twice", word);

    binding added = {.name = word};
    literal_outcome outcome = literal_parse(&added.scalar, value);
    if (outcome == LITERAL_OUT_OF_RANGE)
        return usage_error("%s=%s is out of the range of its type", word, value);
    if (outcome == LITERAL_BAD_OCTAL)
        return usage_error("%s=%s: as in C, a leading 0 means octal", word, value);
    if (outcome == LITERAL_NOT_A_NUMBER)
        added.file = value;
    self->bindings[self->binding_count++] = added;
    return EXIT_SUCCESS;
}

static int add_operand(request *self, char *word)
{
    if (self->reduces && !self->op) {
        self->op = choose(operations, word);
        if (!self->op)
            return usage_error("unknown operation '%s'; OP is sum, prod, min, max, mean, argmin "
                               "or argmax",
                               word);
    } else if (!self->expression) {
        self->expression = word;
    } else {
        return add_binding(self, word);
    }
    return EXIT_SUCCESS;
}

/* ---- Options ---- */

static int set_format(request *self, const char *name)
{
    self->saving.format = (d0_format)choose(formats, name);
    if (!self->saving.format)
        return usage_error("unknown format '%s'; --format is npy, npz, zarr2, zarr3 or safetensors",
                           name);
    return EXIT_SUCCESS;
}

static int set_compression(request *self, const char *name)
{
    self->saving.compression = (d0_compression)choose(compressions, name);
    if (!self->saving.compression)
        return usage_error("unknown compression '%s'; --compression is zstd or none", name);
    return EXIT_SUCCESS;
}

static int set_chunk_rows(request *self, const char *number)
{
    errno = 0;
    self->saving.chunk_rows = strtoll(number, NULL, 10);
    if (errno || number[strspn(number, "0123456789")] || self->saving.chunk_rows < 1)
        return usage_error("--chunk-rows takes a positive integer, not '%s'", number);
    return EXIT_SUCCESS;
}

static int set_sync(request *self, const char *unused)
{
    (void)unused;
    self->saving.sync = true;
    return EXIT_SUCCESS;
}

static int set_mpi(request *self, const char *unused)
{
    (void)unused;
    self->uses_mpi = true;
    return EXIT_SUCCESS;
}

static int set_axis(request *self, const char *name)
{
    if (!self->reduces)
        return usage_error("--axis is for reduce, not map");
    int axis = choose(axes, name);
    if (!axis)
        return usage_error("unknown axis '%s'; --axis is all, 0 or rows", name);
    self->axis = (d0_axis)axis;
    return EXIT_SUCCESS;
}

static int set_role(request *self, const char *name, bool split)
{
    binding *bound = find_binding(self, name);
    if (!bound || !bound->file)
        return usage_error("--%s %s: no file is bound to that name", split ? "split" : "shared",
                           name);
    *(split ? &bound->split : &bound->shared) = true;
    if (bound->split && bound->shared)
        return usage_error("'%s' cannot be both split and shared", name);
    return EXIT_SUCCESS;
}

static int set_split(request *self, const char *name)
{
    return set_role(self, name, true);
}

static int set_shared(request *self, const char *name)
{
    return set_role(self, name, false);
}

typedef struct option {
    const char *name;
    int (*apply)(request *self, const char *value);
    bool is_flag, needs_output;
} option;

static const option options[] = {
    {.name = "--axis", .apply = set_axis},
    {.name = "--split", .apply = set_split},
    {.name = "--shared", .apply = set_shared},
    {.name = "--mpi", .apply = set_mpi, .is_flag = true},
    {.name = "--format", .apply = set_format, .needs_output = true},
    {.name = "--compression", .apply = set_compression, .needs_output = true},
    {.name = "--chunk-rows", .apply = set_chunk_rows, .needs_output = true},
    {.name = "--sync", .apply = set_sync, .needs_output = true, .is_flag = true},
};

typedef struct setting {
    const option *option;
    const char *value;
} setting;

/* Takes `--name VALUE`, `--name=VALUE` or a flag from words[*next] on. */
static int take_setting(setting *result, int *next, int count, char **words)
{
    const char *word = words[(*next)++];
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        if (strlen(options[i].name) != length || strncmp(word, options[i].name, length) != 0)
            continue;
        *result = (setting){&options[i], ""};
        if (options[i].is_flag)
            return word[length] ? usage_error("%s takes no value", options[i].name) : EXIT_SUCCESS;
        if (word[length])
            result->value = word + length + 1;
        else if (*next < count)
            result->value = words[(*next)++];
        return *result->value ? EXIT_SUCCESS : usage_error("%s needs a value", options[i].name);
    }
    return usage_error("unknown option '%s'", word);
}

static int apply_setting(request *self, setting given)
{
    if (given.option->needs_output && !self->output)
        return usage_error("%s needs -o FILE", given.option->name);
    return given.option->apply(self, given.value);
}

/* Takes `-o FILE` from words[*next] on. */
static int take_output(request *self, int *next, int count, char **words)
{
    if (self->output)
        return usage_error("-o is given twice");
    if (++*next == count || !words[*next][0])
        return usage_error("-o needs a value");
    self->output = words[(*next)++];
    return EXIT_SUCCESS;
}

/* ---- The whole line ---- */

/* Options take effect last, since they may refer to operands that follow them. */
static int parse_words(request *self, setting *settings, int count, char **words)
{
    int exit_status = EXIT_SUCCESS, setting_count = 0;
    bool options_ended = false;
    for (int next = 0; next < count && !exit_status;) {
        char *word = words[next];
        if (options_ended || (strncmp(word, "--", 2) != 0 && strcmp(word, "-o") != 0)) {
            exit_status = add_operand(self, words[next++]);
        } else if (strcmp(word, "-o") == 0) {
            exit_status = take_output(self, &next, count, words);
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
            next++;
        } else {
            exit_status = take_setting(&settings[setting_count++], &next, count, words);
        }
    }
    for (const setting *each = settings; each->option && !exit_status; each++)
        exit_status = apply_setting(self, *each);
    return exit_status;
}

static int check_complete(const request *self)
{
    if (self->reduces && !self->op)
        return usage_error("the operation is missing");
    if (!self->expression || !self->expression[strspn(self->expression, " \t\n")])
        return usage_error("the expression is missing");
    if (self->binding_count == 0)
        return usage_error("no NAME=FILE follows the expression '%s'", self->expression);
    if (!self->reduces && !self->output)
        return usage_error("map needs -o FILE");
    return EXIT_SUCCESS;
}

int request_parse(request *result, bool reduces, int count, char **words)
{
    *result =
        (request){.reduces = reduces, .axis = D0_AXIS_ALL, .saving = D0_INIT(d0_save_options)};
    result->bindings = calloc((size_t)count + 1, sizeof *result->bindings);
    setting *settings = calloc((size_t)count + 1, sizeof *settings);
    int exit_status = EXIT_FAILURE;
    if (result->bindings && settings)
        exit_status = parse_words(result, settings, count, words);
    else
        perror("dim0");
    free(settings);
    return exit_status ? exit_status : check_complete(result);
}

void request_free(request *self)
{
    free(self->bindings);
    self->bindings = NULL;
}
