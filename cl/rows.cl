/* The row forms and the single form. A worker is a work-item or, for team rows, a work-group. It
 * has scratch of its own. On a CPU it takes `span` consecutive rows; on a GPU there are `span`
 * workers, which take turns. */

D0_INLINE void d0_one_row(D0_PARAMETERS, long d0_row, long d0_worker, D0_TEAM ulong *d0_team);

D0_KERNEL void d0_main(D0_GRID, D0_PARAMETERS, long first, long end, long span)
{
#if defined D0_TEAM_FORM && D0_GROUP > 1
    local ulong team[D0_TEAM_SLOTS];
#else
    D0_TEAM ulong *team = 0;
#endif
    const long group = D0_OWN_GROUP;
    if (group < 0)
        return;
#ifdef D0_TEAM_FORM
    const long worker = group;
#else
    const long worker = group * D0_GROUP + d0_member();
#endif
#if defined D0_CHOSEN_ROW
    /* A piece without the chosen row adds nothing to the sums. */
    const long row = D0_CHOSEN_ROW;
    const bool is_held = row >= first && row < end;
    if (!is_held && d0_member() == 0) {
        D0_CLEAR_PARTIALS
    }
    if (is_held && worker == 0)
#elif D0_GROUP == 1
    const long start = first + worker * span;
    for (long row = start; row < d0_least(start + span, end); row++)
#else
    for (long row = worker < span ? first + worker : end; row < end; row += span)
#endif
        d0_one_row(D0_ARGUMENTS, row, worker, team);
}
