#include "soak.h"

/* Earlier rounds are short and use few programs, so that a run of seconds is not all compiling. */
enum { FIRST_COSTLY_ROUND = 50 };

static strict_gpu_traits choose_traits(dice *chance)
{
    strict_gpu_traits traits = {0};
    traits.cpu = one_in(chance, 5);
    traits.allocates_late = one_in(chance, 4);
    traits.blocks_unpinned = one_in(chance, 4);
    traits.latency = one_in(chance, 8) ? 200e-6 : 0;
    return traits;
}

/* The arrays of a round are several times the limit, and the larger ones take several buffers. */
static void limit_memory(conditions *self, dice *chance)
{
    const int64_t array_bytes = self->most_rows * self->columns * (int64_t)sizeof(uint32_t);
    self->options.memory_limit = (256 << 10) + below(chance, 2 * array_bytes);
    for (int device = 0; device < DEVICES; device++)
        self->traits[device].max_buffer = one_in(chance, 2) ? self->options.memory_limit / 8 : 0;
}

static void slow_one_device(conditions *self, dice *chance)
{
    self->is_unequal = true;
    self->options.balance = one_in(chance, 2) ? D0_BALANCE_ALWAYS : D0_BALANCE_AUTO;
    self->traits[below(chance, DEVICES)].speed = 0.1;
    self->operations /= 2;
}

conditions choose_conditions(dice *chance, int64_t round)
{
    static const int64_t widths[] = {2, 5, 33, 200};
    static const uint64_t depths[] = {0, 0, 2, 16};
    conditions self = {.options = D0_INIT(d0_options), .operations = 30};
    self.may_compile_more = round >= FIRST_COSTLY_ROUND;
    self.has_raw_kernel = one_in(chance, 8) && self.may_compile_more;
    self.phases = 3 + (int)below(chance, 6);
    self.columns = widths[below(chance, COUNT_OF(widths) - !self.may_compile_more)];
    self.most_rows = (one_in(chance, 2) ? 2000 : 40000) / self.columns;
    self.options.devices = "0,1,2";
    self.options.queue_depth = ONE_OF(chance, depths);
    self.options.flags = one_in(chance, 4) ? D0_KEEP_STATS : 0;
    if (!self.may_compile_more || !one_in(chance, 3))
        self.options.kernel_shape = D0_KERNEL_SHAPE_CPU;
    for (int device = 0; device < DEVICES; device++)
        self.traits[device] = choose_traits(chance);

    if (self.may_compile_more && one_in(chance, 40)) {
        self.phases = 120; /* for what grows until the runtime closes */
    } else if (self.may_compile_more && one_in(chance, 16)) {
        self.most_rows = 1000000 / self.columns; /* for pinned memory, and writes that wait */
        self.operations /= 3;
    } else if (one_in(chance, 8)) {
        self.most_rows = 40000 / self.columns;
        slow_one_device(&self, chance);
    }
    if (self.most_rows * self.columns > 2000 && one_in(chance, 2))
        limit_memory(&self, chance);
    return self;
}
