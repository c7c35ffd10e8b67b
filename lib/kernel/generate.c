/* The user's code always comes last, so that its macros cannot disturb the files of cl/; and what
 * is written around it uses reserved names only. */
#include "kernel/generate.h"

#include "kernel/advice.h"
#include "kernel/embedded.h"
#include "kernel/geometry.h"
#include "kernel/parameters.h"

#include <stdlib.h>
#include <string.h>

static void write_prelude(text *code, const device *target, int group)
{
    d0i_text_format(
        code,
        "#define D0_EVEN_GRIDS %d\n"
        "#define D0_GROUP %d\n#define D0_LANES %d\n#define D0_LANE_LEVEL %d\n"
        "#define D0_TILE %d\n#define D0_COLUMN_BLOCK %d\n#define D0_COLUMN_DEPTH %d\n%s",
        target->hardware.needs_even_grids, group, LANES, LANE_LEVEL, TILE, column_block(target),
        COLUMN_DEPTH, d0i_cl_base);
    d0i_text_add(code, d0i_cl_cpu_intel);
}

void d0i_write_prelude(text *code, const device *target)
{
    write_prelude(code, target, group_size(target));
}

void d0i_quote_code(text *code, const char *file_name, const char *lines)
{
    int count = 1;
    for (const char *c = lines; *c; c++)
        count += c[0] == '\n' && c[1] != '\0';
    /* Unfinished code shows in what follows it, which therefore counts as its last line. */
    d0i_text_format(code, "#line 1 \"%s\"\n%s\n#line %d\n", file_name, lines, count);
}

void d0i_keep_order(text *code, const mentions *used)
{
    if (used->loops)
        d0i_text_add(code, "D0_KEEP_ORDER\n");
}

static bool is_dense(const binding *self, const bound *arg)
{
    return arg->varies == (1U << self->rank) - 1;
}

/* Where a variable's value lies in its buffer. */
static void write_element(text *code, const binding *self, const bound *arg)
{
    const int index = (int)(arg - self->args.items);
    d0i_text_format(code, "d0_data_%d[d0_offset_%d", index, index);
    if (!is_elementwise(self)) {
        const bool is_partial = arg->role == ROLE_REDUCED && !self->only_row;
        d0i_text_add(code, arg->by_row || is_partial ? " + d0_row" : "");
    } else if (is_dense(self, arg)) {
        d0i_text_add(code, " + d0_flat");
    } else {
        for (int axis = 0; axis < self->rank; axis++) {
            if (!(arg->varies >> axis & 1))
                continue;
            d0i_text_format(code, " + d0_at.d0_on[%d]", axis);
            for (int inner = axis + 1; inner < self->rank; inner++)
                if (arg->varies >> inner & 1)
                    d0i_text_format(code, " * d0_extent_%d", inner);
        }
    }
    d0i_text_add(code, "]");
}

/* From its bounds, which are the next argument. */
static void write_ragged_row(text *code, const char *name, int bounds)
{
    d0i_text_format(
        code,
        "global const long *const d0_bounds_%s = d0_data_%d + (d0_offset_%d + 2 * d0_row);\n"
        "const long d0_dim_1_%s = d0_bounds_%s[1];\n"
        "const long d0_size_%s = d0_dim_1_%s * d0_entry_%s;\n",
        name, bounds, bounds, name, name, name, name, name);
}

static void write_pointer(text *code, const bound *arg, int index)
{
    if (arg->view.index)
        write_ragged_row(code, arg->name, index + 1);
    d0i_text_format(code, "global %s%s *const %s = d0_data_%d + ",
                    is_array(arg) && access_of(arg) == D0_READ ? "const " : "",
                    d0i_type(arg->type)->stored, arg->name, index);
    if (arg->role == ROLE_SCRATCH)
        d0i_text_format(code, "d0_worker * d0_size_%s;\n", arg->name);
    else if (arg->view.index)
        d0i_text_format(code, "(d0_offset_%d + d0_bounds_%s[0] * d0_entry_%s);\n", index, arg->name,
                        arg->name);
    else if (arg->by_row)
        d0i_text_format(code, "(d0_offset_%d + d0_row * d0_size_%s);\n", index, arg->name);
    else
        d0i_text_format(code, "d0_offset_%d;\n", index);
}

/* gpu/evaluate.cl reads the inputs of several elements before it runs the code for any. */
static void write_loader(text *code, const binding *self)
{
    d0i_text_format(code, "#define D0_AHEAD_LEVEL %d\ntypedef struct {\nchar d0_never_empty;\n",
                    d0i_ahead_level(self));
    FOR_ARGS (arg, self)
        if (is_loaded(arg))
            d0i_text_format(code, "%s d0_input_%d;\n", d0i_type(arg->type)->stored,
                            (int)(arg - self->args.items));
    d0i_text_add(code, "} d0_inputs;\n#define D0_INPUTS(visit)");
    FOR_ARGS (arg, self)
        if (is_loaded(arg))
            d0i_text_format(code, " visit(%d)", (int)(arg - self->args.items));
    d0i_text_add(code, "\nD0_INLINE void d0_load(D0_PARAMETERS, long d0_flat, "
                       "d0_indices d0_at, d0_inputs *d0_in) {\n");
    FOR_ARGS (arg, self) {
        if (!is_loaded(arg))
            continue;
        d0i_text_format(code, "d0_in->d0_input_%d = ", (int)(arg - self->args.items));
        write_element(code, self, arg);
        d0i_text_add(code, ";\n");
    }
    d0i_text_add(code, "}\n");
}

static void write_variables(text *code, const binding *self, bool loaded_ahead)
{
    FOR_ARGS (arg, self) {
        const int index = (int)(arg - self->args.items);
        if (arg->is_bounds)
            continue;
        if (arg->pointer) {
            write_pointer(code, arg, index);
            continue;
        }
        d0i_text_format(code, "%s%s %s = ", access_of(arg) == D0_READ ? "const " : "",
                        d0i_type(arg->type)->variable, arg->name);
        if (arg->role == ROLE_SCALAR)
            d0i_text_format(code, "d0_scalar_%d", index);
        else if (!is_loaded(arg))
            d0i_text_add(code, "0");
        else if (loaded_ahead)
            d0i_text_format(code, "d0_in->d0_input_%d", index);
        else
            write_element(code, self, arg);
        d0i_text_add(code, ";\n");
    }
}

/* A row's partial of argmin or argmax: eight bytes with the value, then the index. */
static void write_indexed_store(text *code, const bound *arg, int index)
{
    const type_facts *carried = d0i_type(arg->reducer.carried);
    d0i_text_format(code,
                    "*(global %s *)(d0_data_%d + 2 * (d0_offset_%d + d0_row)) = (%s)(%s%s);\n"
                    "d0_data_%d[2 * (d0_offset_%d + d0_row) + 1] = d0_row;\n",
                    carried->size == 4 ? "float2" : carried->stored, index, index,
                    carried->size == 4 ? "float2" : carried->stored, arg->name,
                    carried->size == 4 ? ", 0" : "", index, index);
}

static void write_stores(text *code, const binding *self)
{
    FOR_ARGS (arg, self) {
        if (arg->pointer || !(access_of(arg) & D0_WRITE) ||
            (arg->role == ROLE_REDUCED && is_elementwise(self)))
            continue;
        if (arg->reducer.gives_index) {
            write_indexed_store(code, arg, (int)(arg - self->args.items));
        } else {
            write_element(code, self, arg);
            d0i_text_format(code, " = %s;\n", arg->name);
        }
    }
}

static void write_generator(text *code, const char *position)
{
    d0i_text_format(code,
                    "d0_generator d0_rng[1] = "
                    "{{d0_launch_key(d0_seed, d0_stream, d0_step), d0_row, %s, 0}};\n",
                    position);
}

static bool binds_result(const binding *self)
{
    FOR_ARGS (arg, self)
        if (strcmp(arg->name, RESULT_NAME) == 0)
            return true;
    return false;
}

/* `return` becomes a jump, so that the variables are still stored. */
static void write_body(text *code, const binding *self)
{
    if (has_form(self, D0_EXPRESSION)) {
        d0i_text_add(code, binds_result(self) ? RESULT_NAME " = (\n" : "(void)(\n");
        d0i_quote_code(code, "kernel", self->kernel->code);
        d0i_text_add(code, ");\n");
        return;
    }
    d0i_text_format(code, "{\n#define return %sgoto d0_done\n",
                    has_form(self, D0_TEAM_ROW) ? "D0_OUTSIDE_LOOPS " : "");
    d0i_quote_code(code, "kernel", self->kernel->code);
    d0i_text_add(code, "} d0_done:;\n#undef return\n");
}

void d0i_write_element_scope(text *code, const binding *self, bool loaded_ahead)
{
    const mentions *used = &self->kernel->mentions;
    if (used->row) {
        d0i_text_add(code, "const long d0_row = d0_at.d0_on[0];\n"
                           "const long d0_position = d0_flat - d0_row * d0_row_length;\n");
        write_generator(code, "d0_position");
    }
    if (used->axes)
        d0i_text_add(code, "const long d0_extent_0 = d0_rows;\n");
    for (int axis = 0; axis < self->rank && used->axes; axis++)
        d0i_text_format(code, "const long d0_index_%d = d0_at.d0_on[%d];\n", axis, axis);
    write_variables(code, self, loaded_ahead);
}

static void write_element_frame(text *code, const binding *self)
{
    const bound *reduced = self->reduced;
    d0i_text_format(code, "typedef %s d0_value;\n#define D0_RANK %d\n#define D0_INNER_AXES(visit)",
                    reduced ? d0i_type(reduced->type)->variable : "int", self->rank);
    for (int axis = self->rank - 1; axis > 0; axis--)
        d0i_text_format(code, " visit(%d)", axis);
    d0i_text_add(code, "\n#define D0_STREAMS(visit)");
    FOR_ARGS (arg, self)
        if (is_dense(self, arg) && is_loaded(arg))
            d0i_text_format(code, " visit(%d)", (int)(arg - self->args.items));
    if (self->rank == 1)
        d0i_text_add(code, "\n#define D0_LAST_EXTENT LONG_MAX\n");
    else
        d0i_text_format(code, "\n#define D0_LAST_EXTENT d0_extent_%d\n", self->rank - 1);
    if (reduced) {
        d0i_text_format(code, "#define D0_REDUCES\n#define D0_COLUMN_BATCH_LEVEL %d\n%s%s",
                        cpu_column_batch_level(reduced->reducer.partial_bytes), d0i_cl_tree,
                        d0i_cl_lanes);
        d0i_reducer_declare(code, &reduced->reducer);
    }
    d0i_text_add(code, d0i_cl_element);
}

static void write_element_program(text *code, const binding *self, const device *target)
{
    const bool on_cpu = has_cpu_shape(target);
    const driver chosen = d0i_choose_driver(self, target);
    const bound *reduced = self->reduced;
    const own_op *own = reduced ? reduced->reducer.own : NULL;
    if (chosen == DRIVER_SEARCH)
        d0i_text_add(code, "#define D0_SEARCHES\n");
    if (chosen == DRIVER_LONG_ROWS)
        d0i_text_add(code, "#define D0_FILLS_LANES\n");
    if (on_cpu && !own && !self->kernel->mentions.addresses)
        d0i_text_add(code, "#define D0_NO_PRIVATE_MEMORY\n");
    write_element_frame(code, self);
    if (!on_cpu)
        write_loader(code, self);
    d0i_text_add(code, on_cpu ? d0i_cl_cpu_evaluate : d0i_cl_gpu_evaluate);
    d0i_text_add(code, d0i_driver_source(chosen, target));
    if (own)
        d0i_reducer_define(code, &reduced->reducer);
    d0i_keep_order(code, &self->kernel->mentions);
    if (!own || strcmp(own->helpers, self->kernel->helpers) != 0)
        d0i_quote_code(code, "helpers", self->kernel->helpers);
    d0i_text_add(code,
                 "D0_INLINE d0_value d0_element(D0_PARAMETERS, long d0_flat, d0_indices d0_at");
    d0i_text_add(code, on_cpu ? ") {\n" : ", const d0_inputs *d0_in) {\n");
    d0i_write_element_scope(code, self, !on_cpu);
    write_body(code, self);
    write_stores(code, self);
    d0i_text_format(code, "return %s;\n}\n", reduced ? reduced->name : "0");
}

static void write_row_program(text *code, const binding *self)
{
    const bool is_team = has_form(self, D0_TEAM_ROW);
    if (is_team)
        d0i_text_format(code, "%s%s%s", d0i_cl_tree, d0i_cl_lanes, d0i_cl_team);
    d0i_text_add(code, d0i_cl_rows);
    d0i_keep_order(code, &self->kernel->mentions);
    d0i_quote_code(code, "helpers", self->kernel->helpers);
    d0i_text_add(code, "D0_INLINE void d0_one_row(D0_PARAMETERS, const long d0_row, "
                       "const long d0_worker, D0_TEAM ulong *d0_team) {\n");
    write_generator(code, "0");
    write_variables(code, self, false);
    write_body(code, self);
    d0i_text_add(code, is_team ? "d0_sync();\nif (d0_member() == 0) {\n" : "{\n");
    write_stores(code, self);
    d0i_text_add(code, "}\n}\n");
}

/* A sum's partial is -0 for nothing: see operation.cl. */
static void write_choice(text *code, const binding *self)
{
    d0i_text_add(code, "#define D0_CHOSEN_ROW ");
    write_element(code, self, self->only_row);
    d0i_text_add(code, "\n#define D0_CLEAR_PARTIALS");
    FOR_ARGS (arg, self) {
        if (arg->role != ROLE_REDUCED)
            continue;
        d0i_text_add(code, " ");
        write_element(code, self, arg);
        d0i_text_add(code, " = -0.0f;");
    }
    d0i_text_add(code, "\n");
}

static d0_status write_program(text *code, program_source *source, const device *target,
                               const void *subject)
{
    const binding *self = subject;
    const int group = d0i_group_size(self, target);
    source->group_size = (size_t)group;
    write_prelude(code, target, has_form(self, D0_SINGLE) ? group_size(target) : group);
    TRY(d0i_parameters_declare(code, self, target));
    d0i_text_add(code, d0i_cl_random);
    if (self->only_row)
        write_choice(code, self);
    if (has_form(self, D0_SINGLE)) {
        source->runs_once = true;
        d0i_text_add(code, "#undef D0_KERNEL\n#define D0_KERNEL D0_LONE_KERNEL\n"
                           "#undef D0_STRAY\n#define D0_STRAY D0_LONE_STRAY\n");
    }
    if (is_elementwise(self))
        write_element_program(code, self, target);
    else
        write_row_program(code, self);
    return D0_OK;
}

void d0i_write_key(text *key, const binding *self, char purpose)
{
    const char head[] = {purpose, (char)('0' + self->rank), '\0'};
    d0i_text_add(key, head);
    FOR_ARGS (arg, self) {
        const int rank = arg->pointer && self->kernel->mentions.dims ? arg->view.shape.rank : 0;
        const char facts[] = {' ',
                              (char)('a' + arg->role),
                              (char)('a' + arg->type),
                              (char)('a' + 4 * arg->is_bounds + 2 * arg->by_row + arg->pointer),
                              (char)('a' + rank),
                              (char)('a' + arg->varies / 16),
                              (char)('a' + arg->varies % 16),
                              '\0'};
        d0i_text_add(key, facts);
        d0i_text_add(key, arg->name);
        if (arg->role == ROLE_REDUCED)
            d0i_reducer_key(key, &arg->reducer);
    }
}

d0_status d0i_binding_programs(program *const **by_device, const binding *self)
{
    text key = {0};
    d0i_write_key(&key, self, '!');
    for (int i = 0; i < self->runtime->device_count; i++) {
        const device *target = &self->runtime->devices[i];
        d0i_text_add(&key, (char[]){(char)('0' + d0i_choose_driver(self, target)), '\0'});
    }
    return d0i_add_advice(self, d0i_programs_get(by_device, &self->kernel->programs, &key,
                                                 self->float64[0] != '\0', write_program, self));
}
