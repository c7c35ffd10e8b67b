/* Elements without a reduction: a work-group has `span` consecutive ones, of all the rows
 * or of the one that d0_only_row chooses. */

D0_KERNEL void d0_main(D0_GRID, D0_PARAMETERS, long first, long end, long span)
{
    const long group = D0_OWN_GROUP;
    if (group < 0)
        return;
#ifdef D0_CHOSEN_ROW
    const long row = D0_CHOSEN_ROW;
    if (row < 0 || row >= d0_rows || row * d0_row_length < first || row * d0_row_length >= end)
        return;
    first = row * d0_row_length;
    end = first + d0_row_length;
#endif
    const long flat = first + group * span;
    d0_evaluate(D0_ARGUMENTS, flat, d0_least(span, end - flat), 0);
}
