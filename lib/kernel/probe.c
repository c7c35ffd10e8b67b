#include "kernel/probe.h"

#include "device/health.h"
#include "kernel/advice.h"
#include "kernel/embedded.h"
#include "kernel/generate.h"
#include "kernel/parameters.h"

#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"

/* As D0_DESCRIBE gives them. */
enum { SIZE_BITS = 0xff, IS_SIGNED = 1 << 8, IS_FLOAT = 1 << 9, IS_BOOL = 1 << 10 };

static d0_type type_of_lone_name(const binding *self)
{
    const char *word = self->kernel->code + strspn(self->kernel->code, SPACES);
    const size_t length = strcspn(word, SPACES);
    if (word[length + strspn(word + length, SPACES)] != '\0')
        return D0_NO_TYPE;
    FOR_ARGS (arg, self)
        if (!arg->pointer && strlen(arg->name) == length && memcmp(arg->name, word, length) == 0)
            return arg->type;
    return D0_NO_TYPE;
}

static d0_status write_probe(text *code, const binding *self, const device *target)
{
    d0i_write_prelude(code, target);
    TRY(d0i_parameters_declare(code, self, target));
    d0i_text_format(code, "%s%s", d0i_cl_random, d0i_cl_probe);
    d0i_quote_code(code, "helpers", self->kernel->helpers);
    d0i_text_add(code,
                 "D0_INLINE int d0_describe(D0_PARAMETERS, long d0_flat, d0_indices d0_at) {\n"
                 "goto d0_answer;\n");
    d0i_write_element_scope(code, self, false);
    d0i_text_add(code, "typedef __typeof__((\n");
    d0i_quote_code(code, "kernel", self->kernel->code);
    d0i_text_add(code, ")) d0_type;\n#line 1 \"the expression must give one number\"\n"
                       "d0_answer: return D0_DESCRIBE(d0_type);\n}\n");
    return D0_OK;
}

static d0_status decode(d0_type *type, int32_t answer)
{
    for (*type = answer & IS_BOOL ? D0_BOOL : D0_I8; *type <= D0_F64; ++*type) {
        const type_facts *facts = d0i_type(*type);
        if (*type == D0_BOOL ||
            answer == ((int32_t)facts->size | (facts->is_signed ? IS_SIGNED : 0) |
                       (facts->is_float ? IS_FLOAT : 0)))
            return D0_OK;
    }
    *type = D0_NO_TYPE;
    return FAIL(D0_ERR_COMPILE, "the expression's type, of %d bytes, is none of dim0's",
                answer & SIZE_BITS);
}

static d0_status ask_device(d0_type *type, const binding *self, device *target)
{
    text code = {0};
    int32_t answer = 0;
    d0_status status = write_probe(&code, self, target);
    char *chars = d0i_text_finish(&code);
    if (status == D0_OK)
        status = chars ? d0i_program_probe(&answer, target, chars, NULL) : FAIL_HOST_MEMORY();
    free(chars);
    return status == D0_OK ? decode(type, answer) : d0i_add_advice(self, status);
}

static d0_status ask_first_device(d0_type *type, const binding *self)
{
    const bool float64 = float64_reason(self) != NULL;
    d0_runtime *runtime = self->runtime;
    for (int i = 0; i < runtime->device_count; i++) {
        device *target = &runtime->devices[i];
        if (!d0i_device_serves(target, float64))
            continue;
        const d0_status status = ask_device(type, self, target);
        if (status == D0_OK || !d0i_device_drops_out(target, status, float64))
            return status;
    }
    return d0i_check_devices_serve(runtime, float64_reason(self));
}

d0_status d0i_probe_type(d0_type *type, binding *self)
{
    *type = type_of_lone_name(self);
    if (*type != D0_NO_TYPE)
        return D0_OK;
    d0i_binding_find_float64(self);
    d0i_join_axes(self);
    TRY(d0i_check_devices_serve(self->runtime, float64_reason(self)));
    program_table *table = &self->kernel->programs;
    variant *known = NULL;
    text key = {0};
    d0i_write_key(&key, self, '?');
    char *chars = d0i_text_finish(&key);
    pthread_mutex_lock(&table->compile_lock);
    d0_status status = d0i_programs_variant(&known, table, chars);
    if (status == D0_OK && known->probed == D0_NO_TYPE)
        status = ask_first_device(&known->probed, self);
    if (status == D0_OK)
        *type = known->probed;
    pthread_mutex_unlock(&table->compile_lock);
    free(chars);
    return status;
}
