#include "kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

/* Leaves room for more built-in operations. */
enum { FIRST_OWN_OP = 1000 };

d0_kernel *d0i_kernel_retain(d0_kernel *self)
{
    if (self)
        self->references++;
    return self;
}

void d0i_kernel_release(d0_kernel *self)
{
    if (!self || --self->references > 0)
        return;
    d0i_programs_destroy(&self->programs);
    free(self->code);
    free(self->helpers);
    free(self->name);
    free(self);
}

static void destroy_kernel(handle *item)
{
    d0i_kernel_release((d0_kernel *)item);
}

static d0_status create_kernel(d0_kernel **kernel, d0_runtime *runtime, d0_form form,
                               const char *code, const char *helpers, const char *name)
{
    d0_kernel *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    d0i_programs_init(&self->programs, runtime);
    atomic_init(&self->references, 1);
    self->form = form;
    self->code = strdup(code);
    self->helpers = strdup(helpers ? helpers : "");
    self->name = strdup(name);
    if (!self->code || !self->helpers || !self->name) {
        destroy_kernel(&self->handle);
        return FAIL_HOST_MEMORY();
    }
    self->programs.label = form == D0_RAW ? self->name : self->code;
    d0i_scan_code(&self->mentions, code);
    d0i_scan_code(&self->mentions, helpers);
    *kernel = self;
    return D0_OK;
}

d0_status d0_kernel_create(d0_kernel **kernel, d0_runtime *runtime, d0_form form, const char *code,
                           const char *helpers)
{
    REQUIRE_AND_CLEAR(kernel);
    REQUIRE(runtime);
    REQUIRE(code);
    if (form == D0_RAW)
        return FAIL(D0_ERR_ARGUMENT, "a raw kernel is made by d0_kernel_raw");
    if (form < D0_EXPRESSION || form > D0_SINGLE)
        return FAIL(D0_ERR_ARGUMENT, "%d is no kernel form", (int)form);
    TRY(create_kernel(kernel, runtime, form, code, helpers, ""));
    d0i_handle_track(runtime, &(*kernel)->handle, destroy_kernel);
    return D0_OK;
}

d0_status d0_kernel_raw(d0_kernel **kernel, d0_runtime *runtime, const char *source,
                        const char *name, const char *options)
{
    REQUIRE_AND_CLEAR(kernel);
    REQUIRE(runtime);
    REQUIRE(source);
    REQUIRE(name);
    TRY(create_kernel(kernel, runtime, D0_RAW, source, options, name));
    d0i_handle_track(runtime, &(*kernel)->handle, destroy_kernel);
    return D0_OK;
}

d0_status d0_kernel_expr(d0_kernel **kernel, d0_runtime *runtime, const char *expression)
{
    return d0_kernel_create(kernel, runtime, D0_EXPRESSION, expression, NULL);
}

void d0_kernel_free(d0_kernel **kernel)
{
    if (!kernel || !*kernel)
        return;
    d0i_handle_free((*kernel)->programs.runtime, &(*kernel)->handle);
    *kernel = NULL;
}

d0_status d0i_toolbox_create(d0_runtime *runtime)
{
    toolbox *self = runtime->toolbox = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    pthread_mutex_init(&self->lock, NULL);
    d0i_programs_init(&self->programs, runtime);
    return D0_OK;
}

static void destroy_op(own_op *self)
{
    free(self->combine);
    free(self->identity);
    free(self->helpers);
    free(self);
}

void d0i_toolbox_destroy(d0_runtime *runtime)
{
    toolbox *self = runtime->toolbox;
    if (!self)
        return;
    for (size_t i = 0; i < self->ops.count; i++)
        destroy_op(self->ops.items[i]);
    for (size_t i = 0; i < self->kernels.count; i++)
        destroy_kernel(&self->kernels.items[i]->handle);
    free(self->ops.items);
    free(self->kernels.items);
    d0i_programs_destroy(&self->programs);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static d0_status find_or_add_kernel(d0_kernel **kernel, d0_runtime *runtime, const d0_kernel *like)
{
    toolbox *self = runtime->toolbox;
    for (size_t i = 0; i < self->kernels.count; i++) {
        d0_kernel *known = *kernel = self->kernels.items[i];
        if (known->form == like->form && strcmp(known->name, like->name) == 0 &&
            strcmp(known->code, like->code) == 0 && strcmp(known->helpers, like->helpers) == 0)
            return D0_OK;
    }
    if (!VECTOR_ROOM(self->kernels, 1))
        return FAIL_HOST_MEMORY();
    TRY(create_kernel(kernel, runtime, like->form, like->code, like->helpers, like->name));
    self->kernels.items[self->kernels.count++] = *kernel;
    return D0_OK;
}

d0_status d0i_toolbox_twin(d0_kernel **twin, d0_runtime *child, const d0_kernel *kernel)
{
    pthread_mutex_lock(&child->toolbox->lock);
    d0_status status = find_or_add_kernel(twin, child, kernel);
    pthread_mutex_unlock(&child->toolbox->lock);
    return status;
}

d0_status d0i_toolbox_kernel(d0_kernel **kernel, d0_runtime *runtime, d0_form form,
                             const char *code)
{
    const d0_kernel like = {.form = form, .code = (char *)code, .helpers = "", .name = ""};
    return d0i_toolbox_twin(kernel, runtime, &like);
}

/* A family of runtimes has one set of them. */
static toolbox *toolbox_of_ops(const d0_runtime *runtime)
{
    return (runtime->parent ? runtime->parent : runtime)->toolbox;
}

static d0_status find_or_add_op(size_t *index, toolbox *self, const char *combine,
                                const char *identity, const char *helpers)
{
    for (*index = 0; *index < self->ops.count; ++*index) {
        const own_op *known = self->ops.items[*index];
        if (strcmp(known->combine, combine) == 0 && strcmp(known->identity, identity) == 0 &&
            strcmp(known->helpers, helpers) == 0)
            return D0_OK;
    }
    own_op *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return FAIL_HOST_MEMORY();
    *fresh = (own_op){strdup(combine), strdup(identity), strdup(helpers), {0}};
    if (!fresh->combine || !fresh->identity || !fresh->helpers || !VECTOR_PUSH(self->ops, fresh)) {
        destroy_op(fresh);
        return FAIL_HOST_MEMORY();
    }
    d0i_scan_code(&fresh->mentions, combine);
    d0i_scan_code(&fresh->mentions, identity);
    d0i_scan_code(&fresh->mentions, helpers);
    return D0_OK;
}

d0_status d0_op_define(d0_op *op, d0_runtime *runtime, const char *combine, const char *identity,
                       const char *helpers)
{
    REQUIRE(op);
    *op = 0;
    REQUIRE(runtime);
    REQUIRE(combine);
    REQUIRE(identity);
    size_t index = 0;
    toolbox *self = toolbox_of_ops(runtime);
    pthread_mutex_lock(&self->lock);
    d0_status status = find_or_add_op(&index, self, combine, identity, helpers ? helpers : "");
    pthread_mutex_unlock(&self->lock);
    if (status == D0_OK)
        *op = FIRST_OWN_OP + (d0_op)index;
    return status;
}

const own_op *d0i_toolbox_op(d0_runtime *runtime, d0_op op)
{
    toolbox *self = toolbox_of_ops(runtime);
    pthread_mutex_lock(&self->lock);
    const own_op *found = op >= FIRST_OWN_OP && (size_t)(op - FIRST_OWN_OP) < self->ops.count
                              ? self->ops.items[op - FIRST_OWN_OP]
                              : NULL;
    pthread_mutex_unlock(&self->lock);
    return found;
}
