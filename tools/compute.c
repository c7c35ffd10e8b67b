/* `dim0 map` and `dim0 reduce`: from files, through one launch, to a file or standard output. */
#include "command.h"
#include "common/console.h"
#include "common/interrupt.h"
#include "common/operand.h"
#include "common/recovery.h"
#include "common/world.h"
#include "inputs.h"
#include "print.h"

#include <dim0/dim0.h>
#include <stdlib.h>
#include <string.h>

/* Devices finish their rows in any order, and text must come in order, so a larger result waits on
 * disk: a writer on a device collects rows in a scratch file until a commit, which never comes. */
static const double most_printed_from_memory = 8 << 20;
static const char scratch_path[] = "/dev/null";

/* Arrays and the kernel last until the runtime closes. */
typedef struct job {
    const request *request;
    inputs inputs;
    meter progress;
    d0_writer *writer;
    const char *key;
    d0_runtime *runtime;
    d0_kernel *kernel;
    d0_array *target; /* the member that the launch writes, or NULL if dim0 keeps the result */
    d0_array *result;
    int working_devices; /* when the present attempt began */
} job;

static d0_status prepare(job *self)
{
    const request *asked = self->request;
    d0_save_options options = asked->saving;
    options.progress = meter_advance;
    options.progress_context = &self->progress;

    d0_status status = asked->uses_mpi ? world_open(&self->runtime, "dim0", true) : D0_OK;
    (void)bar_start();
    if (!status)
        status = inputs_open(&self->inputs, asked);
    if (!status && asked->output)
        status = inputs_check_output(&self->inputs, asked->output);
    if (!status && asked->output)
        status = output_open(&self->writer, &self->key, asked->output, &options);
    if (!status && asked->output)
        status = inputs_pass_on_names(&self->inputs, asked, self->writer, &self->key);
    if (!status && !self->runtime)
        status = world_open(&self->runtime, "dim0", false);
    if (!status)
        status = d0_kernel_expr(&self->kernel, self->runtime, asked->expression);
    return d0_runtime_agree(self->runtime, status);
}

static d0_args arguments(const job *self)
{
    return d0_args_of(self->inputs.args, (size_t)self->inputs.count + (self->target != NULL));
}

static bool is_alone(const job *self)
{
    return d0_runtime_rank_count(self->runtime) == 1;
}

static double bytes_of(d0_type type, d0_shape shape)
{
    double bytes = (double)d0_type_size(type);
    for (int axis = 0; axis < shape.rank; axis++)
        bytes *= (double)shape.dims[axis];
    return bytes;
}

/* A split result is as long as the inputs, so it must not gather in memory. */
static d0_status choose_target(job *self)
{
    const request *asked = self->request;
    if (self->target || !self->inputs.any_split || (asked->reduces && asked->axis != D0_AXIS_ROWS))
        return D0_OK;
    d0_type type = D0_NO_TYPE;
    d0_shape shape;
    d0_status status =
        d0_describe_result(&type, &shape, self->kernel, asked->op, asked->axis, arguments(self));
    if (!status && !asked->output && is_alone(self) &&
        bytes_of(type, shape) > most_printed_from_memory)
        status = d0_writer_open(&self->writer, scratch_path, NULL);
    if (status || !self->writer)
        return status;
    status = d0_writer_create(&self->target, self->writer, self->key, self->runtime, type, shape);
    self->inputs.args[self->inputs.count] = d0_into(self->target);
    return status;
}

static d0_status launch(job *self)
{
    const request *asked = self->request;
    if (self->target && asked->output)
        meter_expect(&self->progress, self->target);
    return asked->reduces
               ? d0_reduce(&self->result, self->kernel, asked->op, asked->axis, arguments(self))
               : d0_map(&self->result, self->kernel, arguments(self));
}

/* Output cannot be taken back, so it starts only once no device's loss can break it off. */
static d0_status bring_to_host(job *self)
{
    d0_array *computed = self->result;
    const size_t bytes = d0_array_bytes(computed);
    void *values = malloc(bytes + 1);
    if (!values)
        return d0_error_set(D0_ERR_MEMORY, "out of memory for the result");
    const d0_type type = d0_array_type(computed);
    const d0_shape shape = d0_array_shape(computed);
    const d0_placement placement = d0_array_placement(computed);
    d0_status status = d0_array_read(computed, values, bytes);
    if (!status) {
        d0_array_free(&self->result);
        status = d0_array_borrow(&self->result, self->runtime, type, shape, placement, values,
                                 D0_READ, free, values);
    }
    if (status)
        free(values);
    return status;
}

/* It overwrites all that an earlier attempt wrote to the target. */
static d0_status attempt(job *self)
{
    d0_array_free(&self->result);
    self->progress.expected_rows = 0;
    self->progress.rows = 0;
    d0_status status = inputs_load(&self->inputs, self->runtime, &self->progress);
    if (!status)
        status = choose_target(self);
    if (!status)
        status = interrupt_check();
    if (!status)
        status = launch(self);
    if (!status)
        status =
            self->target ? d0_array_flush(self->target) : d0_array_wait(self->result, D0_FOREVER);
    return !status && !self->target && self->working_devices > 1 && is_alone(self)
               ? bring_to_host(self)
               : status;
}

static d0_status attempt_while_devices_last(job *self)
{
    self->working_devices = count_working_devices(self->runtime);
    d0_status status = attempt(self);
    while (can_try_again(self->runtime, &status, &self->working_devices)) {
        console_note("dim0: warning: starting again on the remaining devices\n");
        status = attempt(self);
    }
    return status;
}

static d0_status save(job *self)
{
    d0_status status = self->target ? D0_OK : d0_writer_add(self->writer, self->key, self->result);
    if (!status)
        status = interrupt_check();
    return status ? status : d0_writer_commit(&self->writer);
}

/* The user knows nothing of scratch_path. */
static d0_status explain_scratch(const job *self, d0_status status)
{
    const char *message = d0_error_message();
    size_t length = strlen(scratch_path);
    if (status && self->writer && !self->request->output &&
        strncmp(message, scratch_path, length) == 0)
        return d0_error_set(status, "the result for printing%s", message + length);
    return status;
}

static d0_status run(job *self)
{
    d0_status status = prepare(self);
    if (!status)
        status = attempt_while_devices_last(self);
    if (!status && self->request->output)
        status = save(self);
    bar_end();
    return status || self->request->output ? status : print_array(self->result);
}

static int carry_out(const request *asked)
{
    job self = {.request = asked};
    d0_status status = explain_scratch(&self, run(&self));
    status = world_agree(self.runtime, status);
    d0_writer_discard(&self.writer);
    world_allow_interrupt(&self.runtime, status);
    int exit_status = close_runtime(&self.runtime, status);
    inputs_close(&self.inputs);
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
