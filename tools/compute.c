/* `dim0 map` and `dim0 reduce`: from files, through one launch, to a file or standard output. */
#include "command.h"
#include "npy/npy.h"
#include "print.h"
#include "request.h"

#include <dim0/extend.h>
#include <stdlib.h>

/* The lists have an entry for each binding. A scalar has no file. */
typedef struct job {
    const request *request;
    npy_file **files;
    d0_arg *args;
    output_file *output;
    d0_runtime *runtime;
} job;

static d0_status open_files(job *self)
{
    const request *asked = self->request;
    d0_status status = D0_OK;
    for (int i = 0; i < asked->binding_count && !status; i++)
        if (asked->bindings[i].path)
            status = npy_open(&self->files[i], asked->bindings[i].path);
    if (!status && asked->output)
        status = output_open(&self->output, asked->output);
    return status;
}

/* What NumPy's rule needs to know of all the arrays together. */
typedef struct survey {
    int highest_rank;
    bool one_row_broadcasts;
} survey;

static survey survey_shapes(const job *self)
{
    survey all = {0, false};
    int count = self->request->binding_count;
    for (int i = 0; i < count; i++)
        if (self->files[i] && npy_shape(self->files[i]).rank > all.highest_rank)
            all.highest_rank = npy_shape(self->files[i]).rank;
    for (int i = 0; i < count; i++) {
        if (!self->files[i])
            continue;
        d0_shape shape = npy_shape(self->files[i]);
        bool has_rows = shape.rank == all.highest_rank || self->request->bindings[i].split;
        if (has_rows && shape.rank > 0 && shape.dims[0] != 1)
            all.one_row_broadcasts = true;
    }
    return all;
}

static bool is_shared(const binding *bound, d0_shape shape, survey all)
{
    if (bound->split || bound->shared)
        return bound->shared;
    return shape.rank == 0 || shape.rank < all.highest_rank ||
           (shape.dims[0] == 1 && all.one_row_broadcasts);
}

/* The arrays last until the runtime closes. */
static d0_status bind_arguments(job *self)
{
    survey all = survey_shapes(self);
    for (int i = 0; i < self->request->binding_count; i++) {
        const binding *bound = &self->request->bindings[i];
        if (!self->files[i]) {
            self->args[i] = d0_scalar(bound->name, bound->scalar.type, &bound->scalar.value);
            continue;
        }
        bool shared = is_shared(bound, npy_shape(self->files[i]), all);
        d0_array *array = NULL;
        d0_status status =
            npy_to_array(&array, &self->files[i], self->runtime, shared ? D0_SHARED : D0_SPLIT);
        if (status)
            return status;
        self->args[i] = shared ? d0_shared(bound->name, array) : d0_in(bound->name, array);
    }
    return D0_OK;
}

static d0_status launch(d0_array **result, const job *self)
{
    const request *asked = self->request;
    d0_args args = d0_args_of(self->args, (size_t)asked->binding_count);
    d0_kernel *kernel = NULL;
    d0_status status = d0_kernel_expr(&kernel, self->runtime, asked->expression);
    if (status)
        return status;
    return asked->reduces ? d0_reduce(result, kernel, asked->op, asked->axis, args)
                          : d0_map(result, kernel, args);
}

static d0_status run(job *self)
{
    d0_array *result = NULL;
    d0_status status = open_files(self);
    if (!status)
        status = open_runtime(&self->runtime);
    if (!status)
        status = bind_arguments(self);
    if (!status)
        status = launch(&result, self);
    if (!status)
        status = self->output ? npy_save(self->output, result) : print_array(result);
    return status;
}

static int carry_out(const request *asked)
{
    size_t count = (size_t)asked->binding_count;
    job self = {.request = asked,
                .files = calloc(count, sizeof(npy_file *)),
                .args = calloc(count, sizeof(d0_arg))};
    d0_status status =
        self.files && self.args ? run(&self) : d0_error_set(D0_ERR_MEMORY, "out of memory");
    int exit_status = close_runtime(&self.runtime, status);
    if (!exit_status && self.output)
        exit_status = report(output_commit(&self.output));

    output_discard(&self.output);
    for (size_t i = 0; self.files && i < count; i++)
        npy_close(&self.files[i]);
    free(self.files);
    free(self.args);
    return exit_status;
}

static int compute(bool reduces, int count, char **words)
{
    request asked;
    int exit_status = request_parse(&asked, reduces, count, words);
    if (!exit_status)
        exit_status = carry_out(&asked);
    request_free(&asked);
    return exit_status;
}

int map_command(int count, char **words)
{
    return compute(false, count, words);
}

int reduce_command(int count, char **words)
{
    return compute(true, count, words);
}
