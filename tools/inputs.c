#include "inputs.h"

#include "common/operand.h"

#include <dim0/dim0.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct input {
    const binding *bound;
    operand named;
    d0_file *file; /* NULL for a scalar */
    bool owns_file;
    d0_shape shape;
    d0_array *array; /* once it is loaded */
} input;

/* ---- Opening ---- */

/* A pipe can be opened only once. A member that is bound twice gets a file each time, since a
 * compressed one cannot go back for the same rows cheaply. */
static d0_file *file_to_share(const inputs *self, const input *wanted)
{
    d0_file *found = NULL;
    for (const input *each = self->items; each < wanted && wanted->named.key; each++) {
        if (!each->file || strcmp(each->named.path, wanted->named.path) != 0)
            continue;
        if (!each->named.key || strcmp(each->named.key, wanted->named.key) == 0)
            return NULL;
        found = each->file;
    }
    return found;
}

static d0_status open_input(const inputs *self, input *item)
{
    item->named = input_operand(item->bound->file);
    item->file = file_to_share(self, item);
    item->owns_file = !item->file;
    d0_status status = item->file ? D0_OK : d0_file_open(&item->file, item->named.path);
    if (status)
        return status;

    d0_member_info info = D0_INIT(d0_member_info);
    status = d0_file_describe(&info, item->file, item->named.key);
    item->shape = info.shape;
    if (status && !item->named.key && d0_file_member_count(item->file) > 1)
        return d0_error_set(status, "%s, as in %s=FILE:KEY", d0_error_message(), item->bound->name);
    return status;
}

d0_status inputs_open(inputs *self, const request *asked)
{
    size_t count = (size_t)asked->binding_count;
    *self =
        (inputs){.items = calloc(count, sizeof(input)), .args = calloc(count + 1, sizeof(d0_arg))};
    if (!self->items || !self->args)
        return d0_error_set(D0_ERR_MEMORY, "out of memory");
    self->count = asked->binding_count;
    d0_status status = D0_OK;
    for (int i = 0; i < self->count && !status; i++) {
        self->items[i].bound = &asked->bindings[i];
        if (asked->bindings[i].file)
            status = open_input(self, &self->items[i]);
    }
    return status;
}

void inputs_close(inputs *self)
{
    for (int i = 0; i < self->count; i++)
        if (self->items[i].owns_file)
            d0_file_close(&self->items[i].file);
    free(self->items);
    free(self->args);
}

/* ---- An output that is an input ---- */

static bool comes_from(const input *item, const struct stat *file)
{
    struct stat own;
    return item->file && stat(item->named.path, &own) == 0 && own.st_dev == file->st_dev &&
           own.st_ino == file->st_ino;
}

static bool is_read(const inputs *self, const struct stat *file, const char *key)
{
    for (const input *each = self->items; each < self->items + self->count; each++)
        if (comes_from(each, file) && (!each->named.key || strcmp(each->named.key, key) == 0))
            return true;
    return false;
}

/* The input that is the regular file at `path`, or NULL. */
static const d0_file *input_at(const inputs *self, const char *path, struct stat *found)
{
    if (stat(path, found) != 0 || !S_ISREG(found->st_mode))
        return NULL;
    for (const input *each = self->items; each < self->items + self->count; each++)
        if (comes_from(each, found))
            return each->file;
    return NULL;
}

d0_status inputs_check_output(const inputs *self, const char *path)
{
    struct stat old;
    const d0_file *file = input_at(self, path, &old);
    for (int64_t i = 0; i < d0_file_member_count(file); i++)
        if (!is_read(self, &old, d0_file_member_key(file, i)))
            return output_would_lose(path, d0_file_member_key(file, i), "choose another file");
    return D0_OK;
}

d0_status inputs_pass_on_names(const inputs *self, const request *asked, d0_writer *writer,
                               const char **key)
{
    struct stat old;
    const d0_file *file = input_at(self, asked->output, &old);
    const char *ending = strrchr(asked->output, '.');
    const char *written = asked->saving.format ? d0_format_name(asked->saving.format)
                          : ending             ? ending + 1
                                               : "";
    if (!file || strcmp(written, d0_format_name(d0_file_format(file))) != 0)
        return D0_OK;
    if (!*key && d0_file_member_count(file) == 1)
        *key = d0_file_member_key(file, 0);
    d0_status status = D0_OK;
    for (int64_t i = 0; i < d0_file_metadata_count(file) && !status; i++) {
        const char *name = d0_file_metadata_key(file, i);
        status = d0_writer_set_metadata(writer, name, d0_file_metadata(file, name));
    }
    return status;
}

/* ---- Split or shared ---- */

/* What NumPy's rule needs to know of all the arrays together. */
typedef struct survey {
    int highest_rank;
    bool one_row_broadcasts;
} survey;

/* A scalar's shape has rank 0. */
static survey survey_shapes(const inputs *self)
{
    survey all = {0, false};
    const input *end = self->items + self->count;
    for (const input *each = self->items; each < end; each++)
        if (each->shape.rank > all.highest_rank)
            all.highest_rank = each->shape.rank;
    for (const input *each = self->items; each < end; each++) {
        bool has_rows = each->shape.rank == all.highest_rank || each->bound->split;
        if (has_rows && each->shape.rank > 0 && each->shape.dims[0] != 1)
            all.one_row_broadcasts = true;
    }
    return all;
}

static bool is_shared(const input *item, survey all)
{
    if (item->bound->split || item->bound->shared)
        return item->bound->shared;
    return item->shape.rank == 0 || item->shape.rank < all.highest_rank ||
           (item->shape.dims[0] == 1 && all.one_row_broadcasts);
}

/* ---- Loading ---- */

static d0_status load(d0_arg *arg, input *item, bool shared, d0_runtime *runtime, meter *progress)
{
    d0_load_options options = D0_INIT(d0_load_options);
    if (!shared) {
        options.stream = true; /* one pass has no use for rows that stay */
        options.progress = meter_advance;
        options.progress_context = progress;
    }
    d0_array_free(&item->array);
    d0_status status = d0_file_load(&item->array, runtime, item->file, item->named.key,
                                    shared ? D0_SHARED : D0_SPLIT, &options);
    if (!status && !shared)
        meter_expect(progress, item->array);
    *arg = (shared ? d0_shared : d0_in)(item->bound->name, item->array);
    return status;
}

d0_status inputs_load(inputs *self, d0_runtime *runtime, meter *progress)
{
    survey all = survey_shapes(self);
    d0_status status = D0_OK;
    for (int i = 0; i < self->count && !status; i++) {
        input *item = &self->items[i];
        const binding *bound = item->bound;
        if (!item->file) {
            self->args[i] = d0_scalar(bound->name, bound->scalar.type, &bound->scalar.value);
            continue;
        }
        bool shared = is_shared(item, all);
        self->any_split |= !shared && item->shape.rank > 0;
        status = load(&self->args[i], item, shared, runtime, progress);
    }
    return status;
}
