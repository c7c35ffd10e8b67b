/* The program of a fusion, and when it is worth compiling. */
#include "loop/fusion.h"

#include "kernel/embedded.h"
#include "kernel/generate.h"
#include "kernel/geometry.h"
#include "loop/pace.h"

#include <stdlib.h>
#include <string.h>

/* Beside kernels this long, their launches cost little. */
static const double LONGEST_KERNEL_SECONDS = 300e-6;

/* Compiling takes seconds, but only once on a machine. It waits until a device's small steps have
 * taken this long, or are set to take ten times that. */
static const double PATIENCE_SECONDS = 0.25;

/* A program takes one of three numbers of buffers, so that loops share programs. */
enum { FEW_BUFFERS = 16, MANY_BUFFERS = 48 };

void d0i_fusion_destroy(fusion *self)
{
    for (size_t i = 0; i < self->parts.count; i++) {
        d0i_program_release(self->parts.items[i].code);
        free(self->parts.items[i].text);
    }
    free(self->parts.items);
    d0i_program_release(self->code);
    memset(self, 0, sizeof *self);
}

size_t d0i_find_part(const fusion *self, const command *order)
{
    size_t i = 0;
    while (i < self->parts.count && (self->parts.items[i].code != order->kernel.code ||
                                     self->parts.items[i].entry != order->kernel.entry))
        i++;
    return i;
}

static void write_argument(text *code, kernel_value value, size_t index)
{
    if (value.kind == VALUE_BUFFER || value.kind == VALUE_HALT)
        d0i_text_format(code, ", d0_buffers[d0_values[%zu]]", index);
    else if (value.kind == VALUE_STEP)
        d0i_text_format(code, ", (ulong)d0_values[%zu] + d0_ahead", index);
    else if (value.kind == VALUE_INTEGER)
        d0i_text_format(code, ", d0_values[%zu]", index);
    else
        d0i_text_format(code, ", %s)d0_values[%zu])",
                        value.bytes == 4 ? "as_float((int" : "as_double((long", index);
}

#define KEEP_NAMES_OF(subject)                                                                     \
    "#pragma clang attribute push (__attribute__((internal_linkage)), apply_to = " subject ")\n"

/* Each part is compiled by itself, and keeps its names to itself: they are the same in all. */
static char *write_part(const task *work, const command *order, size_t number)
{
    const program *code = order->kernel.code;
    text part = {0};
    d0i_text_add(&part, "#define D0_FUSED_PART\n" KEEP_NAMES_OF("function")
                            KEEP_NAMES_OF("variable(is_global)"));
    d0i_text_add(&part, code->text);
    d0i_text_format(&part,
                    "\n#pragma clang attribute pop\n#pragma clang attribute pop\n"
                    "__attribute__((min_vector_width(512)))\n"
                    "void d0_part_%zu(long d0_own, __global const long *d0_values, "
                    "__global void *const *d0_buffers, long d0_ahead) {\n%s(d0_own",
                    number, code->entry_names[order->kernel.entry]);
    for (size_t i = 1; i < order->kernel.value_count; i++)
        write_argument(&part, work->values.items[order->kernel.first_value + i], i);
    d0i_text_add(&part, ");\n}\n");
    return d0i_text_finish(&part);
}

/* With `adds`, it takes in the commands that it lacks; false if it cannot. */
static bool covers(fusion *self, const capture *planned, bool adds)
{
    self->commands = self->most_groups = 0;
    for (size_t i = 0; i < planned->copies.count; i++) {
        const task *work = planned->copies.items[i];
        for (size_t k = 0; k < work->commands.count; k++) {
            const command *order = &work->commands.items[k];
            self->commands++;
            self->most_groups = larger(self->most_groups, (int64_t)order->kernel.groups);
            if (d0i_find_part(self, order) < self->parts.count)
                continue;
            if (!adds || !order->kernel.code->text || !VECTOR_ROOM(self->parts, 1))
                return false;
            char *chars = write_part(work, order, self->parts.count);
            if (!chars)
                return false;
            d0i_program_retain(order->kernel.code);
            self->parts.items[self->parts.count++] =
                (fused_part){order->kernel.code, order->kernel.entry, chars};
        }
    }
    return self->commands > 0;
}

bool d0i_fusion_fits(fusion *self, const capture *planned, device_flag until)
{
    device *where = planned->copies.items[0]->lane->device;
    buffer_table buffers;
    /* Mesa's compiler aborts the process over a fused program. */
    if (where->hardware.info.kind != D0_DEVICE_CPU || !has_cpu_shape(where) ||
        where->hardware.is_rusticl || !d0i_list_buffers(&buffers, planned, until)) {
        d0i_fusion_destroy(self);
        return false;
    }
    if (self->where == where && buffers.count <= self->buffer_slots && covers(self, planned, false))
        return self->code != NULL;
    d0i_fusion_destroy(self);
    self->buffer_slots = buffers.count <= FEW_BUFFERS    ? FEW_BUFFERS
                         : buffers.count <= MANY_BUFFERS ? MANY_BUFFERS
                                                         : MOST_FUSED_BUFFERS;
    self->where = where;
    if (!covers(self, planned, true))
        d0i_fusion_destroy(self);
    return false;
}

static char *write_main(const fusion *self)
{
    text code = {0};
    d0i_write_prelude(&code, self->where);
    d0i_text_add(&code, "#define D0_PARTS(visit)");
    for (size_t i = 0; i < self->parts.count; i++)
        d0i_text_format(&code, " visit(%zu)", i);
    d0i_text_add(&code, "\n#define D0_BUFFERS(visit)");
    for (size_t i = 0; i < self->buffer_slots; i++)
        d0i_text_format(&code, " visit(%zu)", i);
    d0i_text_format(&code, "\n%s", d0i_cl_cpu_fused);
    return d0i_text_finish(&code);
}

static d0_status build(fusion *self, bool only_if_cached)
{
    const char **parts = calloc(self->parts.count, sizeof *parts);
    char *chars = write_main(self);
    for (size_t i = 0; parts && i < self->parts.count; i++)
        parts[i] = self->parts.items[i].text;
    const program_source source = {.text = chars,
                                   .entries = {"d0_main"},
                                   .group_size = 1,
                                   .parts = parts,
                                   .part_count = self->parts.count,
                                   .only_if_cached = only_if_cached};
    const d0_status status =
        parts && chars ? d0i_program_build(&self->code, self->where, &source) : FAIL_HOST_MEMORY();
    free(parts);
    free(chars);
    return status;
}

void d0i_fusion_prepare(fusion *self, d0_fusion wish, double step_seconds, int64_t steps_left)
{
    const bool is_small = step_seconds < LONGEST_KERNEL_SECONDS * (double)self->commands;
    if (!self->where || self->code || self->has_failed || wish == D0_FUSE_NEVER ||
        (wish != D0_FUSE_ALWAYS && !is_small))
        return;
    const bool compiles =
        wish == D0_FUSE_ALWAYS ||
        1e-6 * (double)self->where->root->unfused_microseconds > PATIENCE_SECONDS ||
        step_seconds * (double)steps_left > 10 * PATIENCE_SECONDS;
    if (!compiles && self->has_looked)
        return;
    self->has_looked = true;
    self->has_failed = build(self, !compiles) != D0_OK;
    if (self->has_failed)
        d0i_warn(self->where->runtime->notifier, "a loop's small steps stay separate launches: %s",
                 d0_error_message());
}

void d0i_fusion_note(const fusion *self, int gear, double seconds)
{
    if (gear == UNFUSED && self->has_looked && !self->code)
        self->where->root->unfused_microseconds += (int64_t)(1e6 * seconds);
}

int d0i_fusion_highest_gear(const fusion *self)
{
    if (!self->code)
        return UNFUSED;
    const int64_t workers = smaller(self->where->hardware.info.compute_units, self->most_groups);
    return (int)smaller(GEARS - 1, 1 + log2_up(workers));
}
