#include "exec/exactness.h"

#include "exec/raw.h"

static void add_mentions(mentions *all, const mentions *more)
{
    all->divides |= more->divides;
    all->is_vendor_bound |= more->is_vendor_bound;
}

static mentions find_mentions(const binding *bound_to)
{
    mentions all = bound_to->kernel->mentions;
    FOR_ARGS (arg, bound_to) {
        if (arg->role != ROLE_REDUCED)
            continue;
        all.divides |= arg->reducer.op == D0_MEAN;
        if (arg->reducer.own)
            add_mentions(&all, &arg->reducer.own->mentions);
    }
    return all;
}

bool d0i_is_same_for_any_split(const launch *self)
{
    const binding *bound_to = self->bound_to;
    const d0_runtime *runtime = bound_to->runtime;
    const hardware *first = NULL;
    bool all_alike = true;
    bool all_keep_denormals = true;
    bool all_round_division = true;
    for (int i = 0; i < runtime->device_count; i++) {
        const hardware *one = &runtime->devices[i].hardware;
        if (!d0i_device_serves(&runtime->devices[i], float64_reason(bound_to) != NULL))
            continue;
        first = first ? first : one;
        all_alike &= are_alike(first, one);
        all_keep_denormals &= one->keeps_denormals;
        all_round_division &= one->rounds_division;
    }
    /* These see their pieces. With a grain a host function promises not to mind; a raw kernel was
     * written for no such rule. */
    if (!bound_to->kernel)
        return all_alike && bound_to->grain > 0 && self->function != d0i_raw_run_piece;
    if (all_alike)
        return true;
    const mentions code = find_mentions(bound_to);
    return all_keep_denormals && !code.is_vendor_bound && (all_round_division || !code.divides);
}
