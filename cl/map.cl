/* Elements without a reduction: a work-group has `span` consecutive ones. */

D0_KERNEL void d0_main(long groups, D0_PARAMETERS, long first, long end, long span)
{
    const long group = d0_group(groups);
    if (group < 0)
        return;
    const long flat = first + group * span;
    d0_evaluate(D0_ARGUMENTS, flat, d0_least(span, end - flat), 0);
}
