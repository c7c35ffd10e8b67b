/* From a raw kernel's launch to a group of others: a host function's, and one for each reduction.
 */
#include "exec/raw.h"

#include "array/ragged.h"
#include "exec/group.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the kernel writes for a d0_reduced, to be reduced by a launch of its own. */
typedef struct feed {
    argument asked;
    d0_array *values;
} feed;

typedef struct translation {
    d0_runtime *runtime;
    raw_plan *plan;
    VECTOR(d0_arg) args;
    VECTOR(feed) feeds;
    int64_t rows, grain; /* -1 and 0 until they are known */
    bool is_float64, checks_bounds;
    d0_array *when, *kept_when; /* the latter as it is before the kernel */
    loan *lent;                 /* of the plan */
    launch_group group;
    d0_event **signal;
} translation;

static d0_status check_grid(const argument *given, const char *name)
{
    const d0_shape items = given->work.items;
    bool is_sound = items.rank >= 1 && items.rank <= 3 && d0i_check_shape(items, 1) == D0_OK;
    for (int axis = 0; axis < items.rank && is_sound; axis++)
        is_sound = items.dims[axis] > 0;
    if (!is_sound)
        return FAIL(D0_ERR_SHAPE, "%s takes 1 to 3 extents above 0", name);
    if (given->work.row_axis < 0 || given->work.row_axis >= items.rank)
        return FAIL(D0_ERR_SHAPE, "%s is %s, so it has no axis %d for the rows", name,
                    d0i_shape_text(items).chars, given->work.row_axis);
    return D0_OK;
}

static d0_status take_setting(translation *self, const argument *given)
{
    switch (given->role) {
    case ROLE_WORK_ITEMS:
        self->plan->items = given->work.items;
        self->plan->row_axis = given->work.row_axis;
        return check_grid(given, "d0_work_items");
    case ROLE_WORK_GROUP:
        self->plan->group = given->work.items;
        return check_grid(given, "d0_work_group");
    case ROLE_GRAIN:
        self->plan->rows_a_unit = self->grain = given->length;
        return self->grain > 0
                   ? D0_OK
                   : FAIL(D0_ERR_ARGUMENT, "a grain has 1 row or more, not %" PRId64, self->grain);
    case ROLE_SIGNAL:
        self->signal = given->signal;
        return D0_OK;
    case ROLE_WHEN:
        if (self->when)
            return FAIL(D0_ERR_ARGUMENT, "d0_when is given twice");
        self->when = given->array;
        return d0i_check_control(self->runtime, self->when, "d0_when");
    case ROLE_DOMAIN:
        self->rows = given->domain.rank > 0 ? given->domain.dims[0] : self->rows;
        break;
    default:
        break;
    }
    self->args.items[self->args.count++] = d0i_argument_seal(*given);
    return D0_OK;
}

static d0_status take_placeholder(translation *self, const argument *given, size_t position)
{
    const type_facts *type = d0i_type(given->type);
    self->checks_bounds |= given->role == ROLE_PIECE_ROWS;
    if (given->role != ROLE_LOCAL && (type->size == 0 || type->is_float || given->type == D0_BOOL))
        return FAIL(D0_ERR_ARGUMENT, "argument %zu, a placeholder, needs an integer type",
                    position);
    if (given->length < 1)
        return FAIL(D0_ERR_ARGUMENT, "argument %zu needs %s of 1 or more", position,
                    given->role == ROLE_LOCAL ? "a size" : "a factor");
    return D0_OK;
}

static d0_status take_bytes(raw_slot *slot, const argument *given, size_t position)
{
    enum { MOST_BYTES = 1 << 16 }; /* beyond any device's parameters */
    if (!given->bytes.data || given->bytes.count == 0 || given->bytes.count > MOST_BYTES)
        return FAIL(D0_ERR_ARGUMENT, "argument %zu, d0_bytes, needs a value of 1 to %d bytes",
                    position, MOST_BYTES);
    slot->length = (int64_t)given->bytes.count;
    slot->bytes = malloc(given->bytes.count);
    if (!slot->bytes)
        return FAIL_HOST_MEMORY();
    memcpy(slot->bytes, given->bytes.data, given->bytes.count);
    return D0_OK;
}

static d0_status take_parameter(translation *self, const argument *given, size_t position)
{
    raw_slot *slot = &self->plan->slots[self->plan->count++];
    *slot = (raw_slot){.role = given->role, .type = given->type, .length = given->length};
    if (given->role == ROLE_BYTES)
        return take_bytes(slot, given, position);
    if (is_for_raw_kernels(given->role))
        return take_placeholder(self, given, position);
    TRY(d0i_check_name(given->name, false));
    snprintf(slot->name, sizeof slot->name, "%s", given->name);
    if (given->role <= ROLE_REDUCED && !given->array)
        return FAIL(D0_ERR_ARGUMENT, "the array '%s' is NULL", given->name);
    if (given->role <= ROLE_REDUCED)
        TRY(d0i_check_dense(given->array, "an array of a raw kernel"));
    if (given->role == ROLE_REDUCED) {
        const d0_shape shape = d0_array_shape(given->array);
        slot->role = ROLE_OUT;
        slot->by_row = true;
        slot->length = shape_rows(shape) * d0i_shape_row_length(shape);
        self->feeds.items[self->feeds.count++] = (feed){*given, NULL};
    } else {
        self->args.items[self->args.count++] = d0i_argument_seal(*given);
    }
    if (given->role < ROLE_REDUCED) {
        const d0_shape shape = d0_array_shape(given->array);
        slot->type = d0_array_type(given->array);
        slot->by_row = given->role <= ROLE_INOUT && shape.rank > 0;
        slot->length = d0i_shape_row_length(shape) * (slot->by_row ? 1 : shape_rows(shape));
        self->rows = slot->by_row ? shape.dims[0] : self->rows;
    }
    self->is_float64 |= slot->type == D0_F64;
    return d0i_check_type(slot->type);
}

static d0_status take_arguments(translation *self, d0_args args)
{
    for (size_t i = 0; i < args.count; i++) {
        const argument given = d0i_argument_open(&args.items[i]);
        if (given.role <= ROLE_NONE || given.role == ROLE_COUNT || given.role > ROLE_WORK_GROUP)
            return FAIL(D0_ERR_ARGUMENT, "argument %zu was not made by d0_in or its like", i);
        const bool is_parameter =
            given.role < ROLE_DOMAIN || (given.role >= ROLE_PIECE_ROWS && given.role <= ROLE_LOCAL);
        TRY(is_parameter ? take_parameter(self, &given, i) : take_setting(self, &given));
    }
    if (self->rows < 0 && self->feeds.count > 0)
        return FAIL(D0_ERR_SHAPE, "a reduction needs rows: pass an array with d0_in, or d0_domain");
    self->rows = self->rows < 0 ? 1 : self->rows;
    return D0_OK;
}

typedef struct raw_source {
    const d0_kernel *kernel;
    char *options;
} raw_source;

/* Older PoCL aborts if one program runs on two queues with different global sizes, so there each
 * queue gets one of its own. */
static d0_status write_source(text *code, program_source *source, const device *target,
                              const void *subject)
{
    raw_source *self = (raw_source *)subject;
    text options = {0};
    d0i_text_format(&options, "%s -cl-kernel-arg-info", self->kernel->helpers);
    if (target->hardware.needs_even_grids)
        d0i_text_format(&options, " -DD0_QUEUE=%d", target->queue_number);
    free(self->options);
    source->options = self->options = d0i_text_finish(&options);
    d0i_text_format(code, "#line 1 \"source\"\n%s", self->kernel->code);
    source->entries[0] = self->kernel->name;
    source->group_size = 1;
    source->is_raw = true;
    return self->options ? D0_OK : FAIL_HOST_MEMORY();
}

static d0_status compile(translation *self)
{
    d0_kernel *kernel = self->plan->kernel;
    raw_source source = {kernel, NULL};
    text key = {0};
    TRY(d0i_check_devices_serve(self->runtime, self->is_float64 ? "an argument is float64" : NULL));
    d0i_text_add(&key, self->is_float64 ? "float64" : "float32");
    const d0_status status = d0i_programs_get(&self->plan->programs, &kernel->programs, &key,
                                              self->is_float64, write_source, &source);
    free(source.options);
    return status;
}

/* Work-items beyond the rows would run over their arrays, unless the kernel knows to stop. */
static d0_status keep_groups_whole(translation *self)
{
    const raw_plan *plan = self->plan;
    for (int axis = 0; axis < plan->group.rank; axis++) {
        if (axis == plan->row_axis && self->checks_bounds)
            continue;
        const int64_t group = plan->group.dims[axis];
        const int64_t units = axis == plan->row_axis ? divide_up(self->rows, plan->rows_a_unit) : 1;
        const int64_t needed = group / common_divisor(group, plan->items.dims[axis]);
        if (units % needed != 0)
            return FAIL(D0_ERR_SHAPE,
                        "work-groups of %" PRId64 " do not divide the %" PRId64
                        " work-items of axis %d; a kernel that stops after its rows takes "
                        "d0_piece_rows",
                        group, units * plan->items.dims[axis], axis);
        if (needed > 1 && self->rows > 0)
            self->grain = needed * plan->rows_a_unit;
    }
    return D0_OK;
}

static d0_status add_copy(translation *self, d0_args args)
{
    d0_kernel *identity = NULL;
    TRY(d0i_toolbox_kernel(&identity, self->runtime, D0_EXPRESSION, "a"));
    return d0i_group_add(&self->group, (launch){0}, identity, args);
}

/* The launches after the first must not see what it, or a reduction, writes to the flag. */
static d0_status keep_when(translation *self)
{
    TRY(d0_array_create(&self->kept_when, self->runtime, d0_array_type(self->when),
                        d0_array_shape(self->when), D0_SHARED));
    TRY(add_copy(self, D0_ARGS(d0_shared("a", self->when), d0_out(RESULT_NAME, self->kept_when))));
    self->when = self->kept_when;
    return D0_OK;
}

static d0_status reduce_feed(translation *self, const feed *fed)
{
    const argument *asked = &fed->asked;
    const d0_arg args[] = {
        d0_in("a", fed->values),
        d0_reduced(RESULT_NAME, asked->type, asked->reduced.op, asked->reduced.axis, asked->array),
        d0_when(self->when)};
    const d0_status status = add_copy(self, d0_args_of(args, self->when ? 3 : 2));
    return status == D0_OK ? D0_OK : FAIL(status, "'%s': %s", asked->name, d0_error_message());
}

static d0_status add_feed(translation *self, feed *fed)
{
    const argument *asked = &fed->asked;
    const d0_shape result = d0_array_shape(asked->array);
    d0_shape shape = D0_SHAPE(self->rows);
    if (asked->reduced.op == 0 || asked->reduced.axis == D0_AXIS_ROWS ||
        result.rank == D0_MAX_RANK || d0_array_placement(asked->array) != D0_SHARED)
        return FAIL(
            D0_ERR_ARGUMENT,
            "a raw kernel reduces '%s' by an operation, over D0_AXIS_ALL or D0_AXIS_0, into "
            "a shared array of rank 7 at most",
            asked->name);
    for (int axis = 0; axis < result.rank; axis++)
        shape.dims[shape.rank++] = result.dims[axis];
    TRY(d0_array_create(&fed->values, self->runtime, asked->type, shape, D0_SPLIT));
    self->args.items[self->args.count++] = d0_out(asked->name, fed->values);
    return D0_OK;
}

static void release_plan(void *context)
{
    raw_plan *self = context;
    for (size_t i = 0; i < self->count; i++)
        free(self->slots[i].bytes);
    d0i_kernel_release(self->kernel);
    free(self);
}

static d0_status launch_all(translation *self, d0_args args)
{
    const launch function = {.function = d0i_raw_run_piece,
                             .function_context = self->lent,
                             .function_label = self->plan->kernel->name};
    if (!VECTOR_ROOM(self->args, args.count + 2) || !VECTOR_ROOM(self->feeds, args.count + 1))
        return FAIL_HOST_MEMORY();
    TRY(take_arguments(self, args));
    TRY(compile(self));
    TRY(d0i_raw_check(self->plan, self->rows));
    TRY(keep_groups_whole(self));
    for (size_t i = 0; i < self->feeds.count; i++)
        TRY(add_feed(self, &self->feeds.items[i]));
    if (self->when && self->feeds.count > 0)
        TRY(keep_when(self));
    if (self->when)
        self->args.items[self->args.count++] = d0_when(self->when);
    if (self->grain > 0)
        self->args.items[self->args.count++] = d0_grain(self->grain);
    TRY(d0i_group_add(&self->group, function, NULL,
                      d0_args_of(self->args.items, self->args.count)));
    for (size_t i = 0; i < self->feeds.count; i++)
        TRY(reduce_feed(self, &self->feeds.items[i]));
    return d0i_group_run(&self->group, self->signal);
}

d0_status d0i_raw_launch(d0_kernel *kernel, d0_args args)
{
    TRY(d0i_check_may_queue());
    if (!args.items && args.count > 0)
        return FAIL(D0_ERR_ARGUMENT, "the list of arguments is NULL");
    translation self = {.runtime = kernel->programs.runtime,
                        .plan = calloc(1, sizeof(raw_plan) + args.count * sizeof(raw_slot)),
                        .rows = -1};
    self.group.runtime = self.runtime;
    self.lent = self.plan ? d0i_loan_create(self.runtime->notifier, release_plan, self.plan) : NULL;
    if (!self.lent) {
        free(self.plan);
        return FAIL_HOST_MEMORY();
    }
    self.plan->kernel = d0i_kernel_retain(kernel);
    self.plan->items = D0_SHAPE(1);
    self.plan->rows_a_unit = 1;
    const d0_status status = launch_all(&self, args);
    d0i_group_destroy(&self.group);
    d0i_loan_release(self.lent);
    d0_array_free(&self.kept_when);
    for (size_t i = 0; i < self.feeds.count; i++)
        d0_array_free(&self.feeds.items[i].values);
    free(self.args.items);
    free(self.feeds.items);
    return status;
}
