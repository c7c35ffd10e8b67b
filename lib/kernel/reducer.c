#include "kernel/reducer.h"

#include "array/type.h"
#include "kernel/embedded.h"
#include "kernel/generate.h"
#include "kernel/geometry.h"

static void choose_types(reducer *self)
{
    const type_facts *value = d0i_type(self->value);
    self->carried = self->result = self->value;
    if (self->gives_index) {
        self->result = D0_I64;
        if (!value->is_float && self->value != D0_U64)
            self->carried = D0_I64;
    } else if (self->op == D0_MEAN && !value->is_float) {
        self->carried = self->result = D0_F64;
    } else if ((self->op == D0_SUM || self->op == D0_PROD) && !value->is_float) {
        self->carried = D0_U64;
        self->result = value->is_signed || self->value == D0_BOOL ? D0_I64 : D0_U64;
    }
    self->partial_bytes = self->gives_index ? 16 : d0_type_size(self->carried);
}

d0_status d0i_reducer_init(reducer *self, d0_runtime *runtime, d0_op op, d0_type value)
{
    static const char *const names[] = {
        [D0_SUM] = "sum",   [D0_PROD] = "prod",     [D0_MIN] = "min",       [D0_MAX] = "max",
        [D0_MEAN] = "mean", [D0_ARGMIN] = "argmin", [D0_ARGMAX] = "argmax",
    };
    const bool built_in = op >= D0_SUM && op <= D0_ARGMAX;
    *self = (reducer){.op = op,
                      .own = built_in ? NULL : d0i_toolbox_op(runtime, op),
                      .name = built_in ? names[op] : "reduction",
                      .value = value,
                      .gives_index = op == D0_ARGMIN || op == D0_ARGMAX};
    if (!built_in && !self->own)
        return FAIL(D0_ERR_ARGUMENT, "%d is no reduction operation of this runtime", (int)op);
    TRY(d0i_check_type(value));
    self->needs_a_value = self->gives_index || op == D0_MIN || op == D0_MAX;
    choose_types(self);
    return D0_OK;
}

/* A mean is a sum with a divisor. */
static d0_op coded_op(const reducer *self)
{
    return self->op == D0_MEAN ? D0_SUM : self->op;
}

void d0i_reducer_key(text *key, const reducer *self)
{
    d0i_text_format(key, "(%d %d)", (int)coded_op(self), (int)self->carried);
}

void d0i_reducer_declare(text *code, const reducer *self)
{
    static const char *const names[] = {
        [D0_SUM] = "SUM", [D0_PROD] = "PROD",     [D0_MIN] = "MIN",
        [D0_MAX] = "MAX", [D0_ARGMIN] = "ARGMIN", [D0_ARGMAX] = "ARGMAX",
    };
    const type_facts *carried = d0i_type(self->carried);
    d0i_text_format(code,
                    "#define D0_OP_%s\n#define D0_CARRIED_BYTES %zu\n#define D0_CARRIES_FLOATS %d\n"
                    "#define D0_LOWEST (%s)\n#define D0_HIGHEST (%s)\n"
                    "typedef %s d0_carried;\ntypedef %s d0_final;\n%s",
                    self->own ? "OWN" : names[coded_op(self)], carried->size, carried->is_float,
                    carried->lowest, carried->highest, carried->stored,
                    self->gives_index ? "long" : carried->stored, d0i_cl_operation);
}

void d0i_reducer_define(text *code, const reducer *self)
{
    if (!self->own)
        return;
    d0i_keep_order(code, &self->own->mentions);
    d0i_quote_code(code, "op_helpers", self->own->helpers);
    d0i_text_add(code, "D0_INLINE d0_value d0_own_combine(d0_value a, d0_value b) { return (\n");
    d0i_quote_code(code, "combine", self->own->combine);
    d0i_text_add(code, "); }\nD0_INLINE d0_value d0_own_identity(void) { return (\n");
    d0i_quote_code(code, "identity", self->own->identity);
    d0i_text_add(code, "); }\n");
}

static d0_status write_fold(text *code, program_source *source, const device *target,
                            const void *subject)
{
    const reducer *self = subject;
    d0i_write_prelude(code, target);
    d0i_text_format(code, "%stypedef %s d0_value;\n", d0i_cl_tree,
                    d0i_type(self->carried)->variable);
    d0i_reducer_declare(code, self);
    d0i_text_add(code, d0i_cl_fold);
    d0i_reducer_define(code, self);
    source->label = "joining partials";
    source->entries[ENTRY_CLIMB] = "d0_climb";
    source->entries[ENTRY_MERGE] = "d0_merge";
    source->group_size = has_cpu_shape(target) ? 1 : FOLD_GROUP;
    return D0_OK;
}

d0_status d0i_reducer_programs(program *const **by_device, d0_runtime *runtime, const reducer *self,
                               bool float64)
{
    text key = {0};
    d0i_reducer_key(&key, self);
    return d0i_programs_get(by_device, &runtime->toolbox->programs, &key, float64, write_fold,
                            self);
}
