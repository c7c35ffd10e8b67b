/* The row forms and the single form. A worker is a work-item or, for team rows, a work-group. It
 * has scratch of its own.
 *
 * D0_GRID counts lots of `span` consecutive rows. On a CPU, a worker has one lot. On a GPU, up to
 * `crew` work-groups take turns at the lots, with a worker for each row of one. */

D0_INLINE void d0_one_row(D0_PARAMETERS, long d0_row, long d0_worker, D0_TEAM ulong *d0_team);

D0_KERNEL void d0_main(D0_GRID, D0_PARAMETERS, long first, long end, long span, long crew)
{
#if defined D0_TEAM_FORM && D0_GROUP > 1
    local ulong team[D0_TEAM_SLOTS];
#else
    D0_TEAM ulong *team = 0;
#endif
#if D0_GROUP == 1
    const long group = D0_OWN_GROUP;
#else
    const long group = D0_GROUP_AMONG(d0_least(d0_groups, crew));
#endif
    if (group < 0)
        return;
#if defined D0_CHOSEN_ROW
    /* A piece without the chosen row adds nothing to the sums. */
    const long row = D0_CHOSEN_ROW;
    const bool is_held = row >= first && row < end;
    if (!is_held && d0_member() == 0) {
        D0_CLEAR_PARTIALS
    }
#ifdef D0_TEAM_FORM
    if (is_held)
#else
    if (is_held && d0_member() == 0)
#endif
        d0_one_row(D0_ARGUMENTS, row, 0, team);
#elif D0_GROUP == 1
    const long start = first + group * span;
    for (long row = start; row < d0_least(start + span, end); row++)
        d0_one_row(D0_ARGUMENTS, row, group, team);
#else
    for (long turn = group; turn < d0_groups; turn += crew) {
        const long start = first + d0_group_at(d0_first_place + turn, d0_order) * span;
#ifdef D0_TEAM_FORM
        d0_one_row(D0_ARGUMENTS, start, group, team);
#else
        if (d0_member() < d0_least(span, end - start))
            d0_one_row(D0_ARGUMENTS, start + d0_member(), group * span + d0_member(), team);
#endif
    }
#endif
}
