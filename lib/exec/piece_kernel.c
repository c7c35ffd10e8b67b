/* The kernels that host functions enqueue through dim0. */
#include "base/sized.h"
#include "base/text.h"
#include "device/piece_launch.h"
#include "device/program.h"
#include "kernel/embedded.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Some drivers count a grid's work-items in 32 bits. */
static const int64_t MOST_ITEMS = INT32_MAX - (1 << 24);

typedef struct known_kernel {
    char *name, *definitions, *source;
    int64_t group_size;
    program *built;
} known_kernel;

/* A device's own, which only its compute lane uses. */
typedef VECTOR(known_kernel) shelf;

typedef struct shelves {
    _Atomic int count;
    shelf by_device[];
} shelves;

static void forget(known_kernel *self)
{
    d0i_program_release(self->built);
    free(self->name);
    free(self->definitions);
    free(self->source);
}

static void clear_shelves(void *attachment)
{
    shelves *all = attachment;
    for (shelf *one = all->by_device; one < all->by_device + all->count; one++) {
        for (size_t i = 0; i < one->count; i++)
            forget(&one->items[i]);
        free(one->items);
    }
}

static d0_status find_shelf(shelf **found, const device *where)
{
    static const char key;
    const int count = where->runtime->device_count;
    void *attachment = NULL;
    TRY(d0_runtime_attachment(&attachment, where->runtime, &key,
                              sizeof(shelves) + (size_t)count * sizeof(shelf), clear_shelves));
    shelves *all = attachment;
    all->count = count;
    *found = &all->by_device[where->index];
    return D0_OK;
}

static d0_status build(known_kernel *self, device *where)
{
    if (!self->name || !self->definitions || !self->source)
        return FAIL_HOST_MEMORY();
    text code = {0};
    d0i_text_format(&code, "#define D0_EVEN_GRIDS %d\n#define D0_GROUP %" PRId64 "\n%s%s",
                    where->hardware.needs_even_grids, self->group_size, d0i_cl_base, d0i_cl_piece);
    d0i_text_format(&code, "#line 1 \"definitions\"\n%s\n#line 1 \"source\"\n%s\n",
                    self->definitions, self->source);
    char *chars = d0i_text_finish(&code);
    if (!chars)
        return FAIL_HOST_MEMORY();
    const program_source source = {.text = chars,
                                   .entries = {self->name},
                                   .group_size = (size_t)self->group_size,
                                   .label = self->name};
    const d0_status status = d0i_program_build(&self->built, where, &source);
    free(chars);
    return status;
}

static d0_status find_kernel(cl_kernel *found, device *where, const d0_piece_kernel *wanted)
{
    const char *definitions = wanted->definitions ? wanted->definitions : "";
    shelf *known = NULL;
    TRY(find_shelf(&known, where));
    for (size_t i = 0; i < known->count; i++) {
        const known_kernel *one = &known->items[i];
        *found = one->built->entries[0];
        if (one->group_size == wanted->group_size && strcmp(one->name, wanted->name) == 0 &&
            strcmp(one->definitions, definitions) == 0 && strcmp(one->source, wanted->source) == 0)
            return D0_OK;
    }
    if (!VECTOR_ROOM(*known, 1))
        return FAIL_HOST_MEMORY();
    known_kernel added = {strdup(wanted->name), strdup(definitions), strdup(wanted->source),
                          wanted->group_size, NULL};
    const d0_status status = build(&added, where);
    if (status != D0_OK) {
        forget(&added);
        return status;
    }
    known->items[known->count++] = added;
    *found = added.built->entries[0];
    return D0_OK;
}

static d0_status check_launch(const d0_piece_kernel *kernel, int64_t groups)
{
    if (!kernel->source || !kernel->name)
        return FAIL(D0_ERR_ARGUMENT, "a d0_piece_kernel needs a source and a name");
    if (kernel->group_size < 1 || groups < 0 || groups > MOST_ITEMS / kernel->group_size)
        return FAIL(D0_ERR_ARGUMENT,
                    "'%s' cannot run as %" PRId64 " groups of %" PRId64
                    ": a launch has 1 or more work-items a group, and %" PRId64 " in all",
                    kernel->name, groups, kernel->group_size, MOST_ITEMS);
    return D0_OK;
}

d0_status d0_piece_enqueue(const d0_piece *piece, const d0_piece_kernel *kernel, int64_t groups,
                           const d0_piece_value *values, size_t count)
{
    REQUIRE(piece);
    REQUIRE(kernel);
    REQUIRE(values);
    device *where = &piece->runtime->devices[piece->device];
    d0_piece_kernel wanted;
    cl_kernel entry = NULL;
    TRY(read_sized(&wanted, sizeof wanted, kernel, "d0_piece_kernel"));
    TRY(check_launch(&wanted, groups));
    if (groups == 0)
        return D0_OK;
    TRY(find_kernel(&entry, where, &wanted));
    return d0i_enqueue_for_piece(piece, entry, &wanted, groups, values, count);
}
