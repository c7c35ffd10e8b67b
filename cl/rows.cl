/* The row forms and the single form. A worker is a work-item or, for team rows, a work-group. It
 * has scratch of its own. On a CPU it takes `span` consecutive rows; on a GPU there are `span`
 * workers, which take turns. */

#ifdef D0_TEAM_FORM
#define D0_WORKER get_group_id(0)
#else
#define D0_WORKER get_global_id(0)
#endif

D0_INLINE void d0_one_row(D0_PARAMETERS, long d0_row, long d0_worker, D0_TEAM ulong *d0_team);

D0_KERNEL void d0_main(D0_PARAMETERS, long first, long end, long span)
{
#if defined D0_TEAM_FORM && D0_GROUP > 1
    local ulong team[D0_TEAM_SLOTS];
#else
    D0_TEAM ulong *team = 0;
#endif
#if D0_GROUP == 1
    const long start = first + D0_WORKER * span;
    for (long row = start; row < d0_least(start + span, end); row++)
#else
    for (long row = D0_WORKER < span ? first + D0_WORKER : end; row < end; row += span)
#endif
        d0_one_row(D0_ARGUMENTS, row, D0_WORKER, team);
}
