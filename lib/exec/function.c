/* Host functions: the user's own OpenCL work on each piece of a launch. */
#include "device/ranks.h"
#include "exec/launch.h"

#include <stdlib.h>
#include <string.h>

typedef enum shown_as { BUFFER, SCALAR, BOUNDS } shown_as;

typedef struct piece_argument {
    char name[LONGEST_NAME + 1];
    shown_as kind;
    size_t bytes; /* of an element */
    uint64_t bits;
    cl_mem buffer;
    size_t offset;
} piece_argument;

typedef struct function_step {
    step step;
    d0_piece_fn function;
    loan *context;
    const char *label;
    device_flag when;
    int64_t first_step;
    d0_piece shown;
    size_t count;
    piece_argument args[];
} function_step;

static d0_status run_function(step *action, task *work)
{
    function_step *self = (function_step *)action;
    bool is_wanted = true;
    if (self->when.at.block)
        TRY(d0i_task_read_flag(&is_wanted, work, self->when));
    if (!is_wanted)
        return D0_OK;
    self->shown.step = (int64_t)((uint64_t)self->first_step + (uint64_t)work->steps_ahead);
    TRY(d0i_task_mark(work));
    const d0_status status = d0i_error_from_user(
        self->function(self->context->context, &self->shown), "the host function");
    if (status == D0_OK)
        return d0i_task_end_stretch(work, self->label);
    /* It may have enqueued some of its work. */
    failure *cause = d0i_failure_capture(status);
    (void)d0i_task_mark(work);
    (void)d0i_failure_raise(cause);
    d0i_failure_release(cause);
    return status;
}

static void destroy_function(step *action)
{
    d0i_loan_release(((function_step *)action)->context);
    free(action);
}

static step *duplicate_function(const step *action)
{
    const function_step *self = (const function_step *)action;
    function_step *twin = malloc(sizeof *twin + self->count * sizeof(piece_argument));
    if (!twin)
        return NULL;
    memcpy(twin, self, sizeof *twin + self->count * sizeof(piece_argument));
    d0i_loan_retain(twin->context);
    return &twin->step;
}

static piece_argument show_argument(const bound *arg, location at, range skipped)
{
    piece_argument shown = {.kind = arg->is_bounds             ? BOUNDS
                                    : arg->role == ROLE_SCALAR ? SCALAR
                                                               : BUFFER,
                            .bytes = d0_type_size(arg->type),
                            .bits = arg->bits,
                            .buffer = at.block ? at.block->buffer : NULL};
    memcpy(shown.name, arg->name, strlen(arg->name) + 1);
    shown.offset = at.offset / shown.bytes;
    if (arg->by_row)
        shown.offset += (size_t)(range_length(stored_rows(&arg->view, skipped)) *
                                 d0i_shape_row_length(arg->view.shape));
    return shown;
}

static void add_call(const launch *self, const piece *part, range rows)
{
    const binding *bound_to = self->bound_to;
    const device *where = part->where;
    function_step *action = malloc(sizeof *action + bound_to->args.count * sizeof(piece_argument));
    if (action) {
        *action =
            (function_step){{run_function, destroy_function, duplicate_function},
                            self->function,
                            d0i_loan_retain(self->function_context),
                            self->function_label ? self->function_label : "host function",
                            part->work->when,
                            bound_to->seed.step,
                            {sizeof(d0_piece), where->index, where->hardware.id, where->context,
                             where->compute.own_queue, rows.first, range_length(rows), 0,
                             where->runtime, where->hardware.info.kernel_shape},
                            bound_to->args.count};
        for (size_t i = 0; i < action->count; i++)
            action->args[i] = show_argument(&bound_to->args.items[i], part->places[i],
                                            (range){part->rows.first, rows.first});
    }
    d0i_task_step(part->work, (step *)action);
}

static int64_t partial_bytes(const reduction *reduced)
{
    return reduced->width * (int64_t)reduced->arg->reducer.partial_bytes;
}

/* The only partial of a sum is its result, so the function may write that in place, unless it also
 * sees it under another name. With grains, a NaN must come out of the tree, as on other splits. */
static bool is_written_in_place(const launch *self, const reduction *reduced, range all_leaves)
{
    const bound *own = reduced->arg;
    FOR_ARGS (arg, self->bound_to)
        if (arg != own && is_array(arg) && arg->view.values == own->view.values)
            return false;
    return reduced->is_direct && range_length(all_leaves) == 1 && own->reducer.op == D0_SUM &&
           self->bound_to->grain == 0 && reduced->width > 0;
}

/* Finds room for `count` partials of each reduction, and opens a tree for each of its bands. */
static d0_status open_trees(launch *self, piece *part, tree *trees, range leaves, int64_t count)
{
    for (size_t i = 0; i < self->reductions.count; i++) {
        reduction *reduced = &self->reductions.items[i];
        location *partials = &part->places[reduced->arg - self->bound_to->args.items];
        const bool is_in_place = is_written_in_place(self, reduced, leaves);
        TRY(d0i_take_scratch(&partials->block, part->work, part->next_slot++,
                             is_in_place ? 0 : count * partial_bytes(reduced)));
        for (int64_t band = 0; band < band_count(reduced); band++)
            TRY(d0i_reduction_tree(trees++, reduced, part, leaves, band, part->next_slot++));
        if (is_in_place)
            *partials = reduced->result;
    }
    return D0_OK;
}

static d0_status push_partials(const launch *self, const piece *part, tree *trees, range leaves)
{
    for (size_t i = 0; i < self->reductions.count; i++) {
        const reduction *reduced = &self->reductions.items[i];
        location at = part->places[reduced->arg - self->bound_to->args.items];
        for (int64_t band = 0; band < band_count(reduced); band++, trees++) {
            if (!is_written_in_place(self, reduced, trees->leaves))
                TRY(d0i_tree_push(trees, (nodes){at, reduced->width, leaves, 0}));
            at.offset += (size_t)reduced->band_width * reduced->arg->reducer.partial_bytes;
        }
    }
    return D0_OK;
}

static range leaves_of(int64_t grain, range rows, range ordinals)
{
    return grain > 0 ? (range){rows.first / grain, divide_up(rows.end, grain)} : ordinals;
}

/* The function is called once for as many grains as have room for their partials. */
static d0_status plan_calls(launch *self, piece *part, tree *trees)
{
    const int64_t grain = self->bound_to->grain;
    const range leaves = leaves_of(grain, part->rows, (range){part->ordinal, part->ordinal + 1});
    int64_t at_once = range_length(leaves);
    for (size_t i = 0; i < self->reductions.count; i++)
        at_once = clamp(d0i_scratch_budget(part->where) /
                            larger(1, partial_bytes(&self->reductions.items[i])),
                        1, smaller(at_once, MOST_LEAVES_A_PUSH));
    FOR_ARGS (arg, self->bound_to)
        if (arg->role == ROLE_SCRATCH)
            TRY(d0i_take_scratch(&part->places[arg - self->bound_to->args.items].block, part->work,
                                 part->next_slot++,
                                 arg->length * (int64_t)d0_type_size(arg->type)));
    TRY(open_trees(self, part, trees, leaves_of(grain, part->all_rows, part->all_ordinals),
                   at_once));
    for (int64_t leaf = leaves.first; leaf < leaves.end; leaf += at_once) {
        const range some = {leaf, smaller(leaf + at_once, leaves.end)};
        range rows = part->rows;
        if (some.first > leaves.first)
            rows.first = some.first * grain;
        if (some.end < leaves.end)
            rows.end = some.end * grain;
        add_call(self, part, rows);
        TRY(push_partials(self, part, trees, some));
    }
    return D0_OK;
}

d0_status d0i_plan_function(launch *self, piece *part)
{
    size_t bands = 0;
    for (size_t i = 0; i < self->reductions.count; i++)
        bands += (size_t)band_count(&self->reductions.items[i]);
    tree *trees = calloc(bands + 1, sizeof *trees);
    d0_status status = trees ? plan_calls(self, part, trees) : FAIL_HOST_MEMORY();
    free(trees);
    return status;
}

d0_status d0_launch_function(d0_runtime *runtime, d0_piece_fn function, d0_release_fn release,
                             void *context, d0_args args)
{
    REQUIRE(runtime);
    REQUIRE(function);
    binding bound_to;
    launch self = {.bound_to = &bound_to,
                   .function = function,
                   .function_context = d0i_loan_create(runtime->notifier, NULL, context)};
    if (!self.function_context)
        return FAIL_HOST_MEMORY();
    d0_status status = d0i_binding_init(&bound_to, runtime, NULL, args);
    if (status == D0_OK)
        status = d0i_launch_run(&self, NULL);
    d0i_binding_destroy(&bound_to);
    if (status == D0_OK) {
        self.function_context->release = release;
        d0i_loan_release(self.function_context);
    } else {
        d0i_loan_release_and_wait(self.function_context);
    }
    return d0i_note_outcome(runtime, status);
}

static d0_status find_argument(const piece_argument **found, const d0_piece *shown,
                               const char *name, shown_as kind)
{
    static const char *const NOUNS[] = {"buffer", "scalar", "ragged array"};
    const function_step *self =
        (const function_step *)((const char *)shown - offsetof(function_step, shown));
    for (size_t i = 0; i < self->count; i++) {
        *found = &self->args[i];
        if ((*found)->kind == kind && strcmp((*found)->name, name) == 0)
            return D0_OK;
    }
    return FAIL(D0_ERR_ARGUMENT, "the launch has no %s named '%s'", NOUNS[kind], name);
}

d0_status d0_piece_buffer(cl_mem *buffer, size_t *offset, const d0_piece *shown, const char *name)
{
    REQUIRE_AND_CLEAR(buffer);
    REQUIRE(offset);
    REQUIRE(shown);
    REQUIRE(name);
    const piece_argument *found = NULL;
    TRY(find_argument(&found, shown, name, BUFFER));
    *buffer = found->buffer;
    *offset = found->offset;
    return D0_OK;
}

d0_status d0_piece_bounds(cl_mem *buffer, size_t *offset, const d0_piece *shown, const char *name)
{
    REQUIRE_AND_CLEAR(buffer);
    REQUIRE(offset);
    REQUIRE(shown);
    REQUIRE(name);
    const piece_argument *found = NULL;
    TRY(find_argument(&found, shown, name, BOUNDS));
    *buffer = found->buffer;
    *offset = found->offset;
    return D0_OK;
}

d0_status d0_piece_scalar(void *value, size_t bytes, const d0_piece *shown, const char *name)
{
    REQUIRE(value);
    REQUIRE(shown);
    REQUIRE(name);
    const piece_argument *found = NULL;
    TRY(find_argument(&found, shown, name, SCALAR));
    if (bytes != found->bytes)
        return FAIL(D0_ERR_ARGUMENT, "the scalar '%s' has %zu bytes, not %zu", name, found->bytes,
                    bytes);
    memcpy(value, &found->bits, bytes);
    return D0_OK;
}
