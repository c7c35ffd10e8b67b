/* A recorded loop, which ends by its count, its flag, its callback, a cancellation or a fault. */
#include "operations.h"

#include <inttypes.h>

typedef struct run {
    const twin *x;
    uint32_t addend;
    int64_t modelled_steps;
    int64_t flag_step;     /* the step that sets the flag */
    int64_t stopping_step; /* the callback stops the run from here on */
    d0_array *flag;
} run;

static void model_steps(run *self, int64_t next_step)
{
    for (; self->modelled_steps < next_step; self->modelled_steps++) {
        model_advance(model_of(self->x), self->x->rows, 3,
                      self->addend + (uint32_t)self->modelled_steps);
        record(LOOP_STEPS, 1);
    }
}

static d0_status look_between_steps(void *context, int64_t next_step, bool *stop)
{
    run *self = context;
    model_steps(self, next_step);
    check_now("an array between steps", self->x->array, model_of(self->x));
    *stop = next_step >= self->stopping_step;
    return D0_OK;
}

static bool record_step(d0_loop **loop, run *self)
{
    if (!TRY(d0_loop_begin(loop, stage.runtime)))
        return false;
    const bool is_whole =
        TRY(launch_advance(self->x->array, 3, self->addend, NULL)) &&
        (!self->flag ||
         TRY(d0_launch(stage.kernels.judge,
                       D0_ARGS(d0_out("done", self->flag), d0_i64("last", self->flag_step)))));
    return is_whole && TRY(d0_loop_end(*loop));
}

static int64_t steps_expected(const run *self, const d0_loop_options *options, int64_t steps)
{
    int64_t next = 1;
    while (next < steps && !(self->flag && next > self->flag_step) &&
           !(options->callback && next % options->every == 0 && next >= self->stopping_step))
        next++;
    return next;
}

static void follow_run(run *self, d0_loop *loop, d0_event *event, int64_t expected)
{
    const d0_status status = d0_event_wait(event, D0_FOREVER);
    int64_t next_step = 0;
    self->x->store->is_unknown = true;
    if ((!TRY(status) && status != D0_ERR_CANCELLED) || !TRY(d0_loop_tell(&next_step, loop)))
        return;
    if (status == D0_OK && next_step != expected)
        fail_soak("a loop ran %" PRId64 " steps, not %" PRId64, next_step, expected);
    model_steps(self, next_step);
    /* A cancelled run leaves a whole step, unless it met rows that were spoilt already. */
    self->x->store->is_unknown =
        status != D0_OK && !check_now("a cancelled loop", self->x->array, model_of(self->x));
}

void run_loop(const turn *now)
{
    dice *chance = now->chance;
    const int64_t steps = any_size(chance, stage.conditions.is_unequal ? 100 : 30);
    run self = {.x = now->target, .addend = (uint32_t)roll(chance)};
    self.flag_step = below(chance, 2 * steps);
    self.stopping_step = below(chance, 2 * steps);
    if (one_in(chance, 3) &&
        !TRY(d0_array_create(&self.flag, stage.runtime, D0_I32, D0_SCALAR, D0_SHARED)))
        return;
    d0_loop_options options = D0_INIT(d0_loop_options);
    options.until = self.flag;
    options.fusion = D0_FUSE_NEVER; /* the layer does not simulate linking */
    if (one_in(chance, 2)) {
        options.callback = look_between_steps;
        options.context = &self;
        options.every = 1 + below(chance, 10);
    }
    d0_loop *loop = NULL;
    d0_event *event = NULL;
    if (record_step(&loop, &self) && TRY(d0_loop_run(loop, steps, &options, &event))) {
        if (one_in(chance, 2) && is_allowed(CANCELLING)) {
            (void)d0_event_wait(event, (double)below(chance, 3000) * 1e-6);
            record(CANCELLATIONS, TRY(d0_event_cancel(event)));
        }
        follow_run(&self, loop, event, steps_expected(&self, &options, steps));
    }
    d0_event_free(&event);
    d0_loop_free(&loop);
    d0_array_free(&self.flag);
}
