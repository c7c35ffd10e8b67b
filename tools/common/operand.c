#include "operand.h"

#include "interrupt.h"

#include <dim0/dim0.h>
#include <string.h>
#include <sys/stat.h>

/* Whether the word, up to `end`, is a path that exists. */
static bool exists_up_to(const char *word, char *end)
{
    struct stat found;
    char saved = *end;
    *end = '\0';
    bool exists = lstat(word, &found) == 0;
    *end = saved;
    return exists;
}

/* `end` is at the colon or at the end of the word. */
static operand cut(const char *word, char *end)
{
    operand result = {word, *end ? end + 1 : NULL};
    *end = '\0';
    return result;
}

operand input_operand(char *word)
{
    for (char *end = word + strlen(word); end > word; end--)
        if ((*end == ':' || !*end) && exists_up_to(word, end))
            return cut(word, end);
    return (operand){word, NULL};
}

static bool follows_extension(const char *word, const char *end)
{
    static const char *const extensions[] = {".npz", ".safetensors", ".zarr", ".zarr/"};
    for (size_t i = 0; i < sizeof extensions / sizeof *extensions; i++) {
        size_t length = strlen(extensions[i]);
        if ((size_t)(end - word) >= length && memcmp(end - length, extensions[i], length) == 0)
            return true;
    }
    return false;
}

/* That `run` exists is no reason to overwrite it with `run:2.npy`, so the extension decides. Of
 * several readings, the first wins that lies beyond every part that exists. */
static operand output_operand(char *word)
{
    char *const whole = word + strlen(word);
    char *chosen = whole;
    for (char *end = whole; end > word; end--) {
        bool may_cut = *end == ':' && follows_extension(word, end);
        if (may_cut)
            chosen = end;
        if ((may_cut || *end == '/' || !*end) && exists_up_to(word, end))
            break;
    }
    return cut(word, chosen);
}

/* NULL unless the output has a key, and its path has something that dim0 reads. */
static d0_file *open_old(operand output)
{
    struct stat old;
    d0_file *file = NULL;
    if (output.key && stat(output.path, &old) == 0 &&
        (S_ISREG(old.st_mode) || S_ISDIR(old.st_mode)))
        d0_file_open(&file, output.path);
    return file;
}

static bool is_zarr(d0_format format)
{
    return format == D0_FORMAT_ZARR2 || format == D0_FORMAT_ZARR3;
}

static bool is_array_of_group(const d0_file *old, operand output)
{
    for (int64_t i = 0; is_zarr(d0_file_format(old)) && i < d0_file_member_count(old); i++)
        if (*output.key && strcmp(d0_file_member_key(old, i), output.key) == 0)
            return true;
    return false;
}

d0_status output_would_lose(const char *path, const char *key, const char *advice)
{
    return d0_error_set(
        D0_ERR_ARGUMENT,
        "%s: an output replaces the whole file, and its member \"%s\" would be lost; %s", path, key,
        advice);
}

static d0_status check_nothing_is_dropped(const d0_file *old, operand output)
{
    const char *advice = is_zarr(d0_file_format(old))
                             ? "to add an array to the group, write FILE/KEY"
                             : "choose another file, or remove this one first";
    for (int64_t i = 0; i < d0_file_member_count(old); i++) {
        const char *key = d0_file_member_key(old, i);
        if (*key && strcmp(key, output.key) != 0)
            return output_would_lose(output.path, key, advice);
    }
    return D0_OK;
}

d0_status output_open(d0_writer **writer, const char **key, char *word,
                      const d0_save_options *options)
{
    operand output = output_operand(word);
    d0_save_options chosen = D0_INIT(d0_save_options);
    if (options)
        chosen = *options;
    d0_file *old = open_old(output);
    d0_status status = D0_OK;
    if (old && is_array_of_group(old, output)) {
        word[strlen(word)] = '/'; /* the array's own path */
        output.key = NULL;
        if (chosen.format == D0_NO_FORMAT)
            chosen.format = d0_file_format(old);
    } else if (old) {
        status = check_nothing_is_dropped(old, output);
    }
    d0_file_close(&old);
    if (status)
        return status;
    *key = output.key;
    interrupt_defer(output.path);
    return d0_writer_open(writer, output.path, &chosen);
}
