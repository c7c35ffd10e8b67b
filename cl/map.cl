/* Elements without a reduction: a work-group has `span` consecutive ones. */

D0_KERNEL void d0_main(D0_PARAMETERS, long first, long end, long span)
{
    const long flat = first + get_group_id(0) * span;
    d0_evaluate(D0_ARGUMENTS, flat, d0_least(span, end - flat), 0);
}
