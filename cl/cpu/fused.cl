/* Many steps of a loop in one launch, for steps that take less time than their launches would.
 *
 * Each kernel of the step is a part: a function that does one of its work-groups. The generator
 * defines D0_PARTS, which lists their numbers, and D0_BUFFERS, which lists the buffers. The script
 * has the commands and their arguments; lib/loop/fused_script.c writes it.
 *
 * A command's groups are cut into a share for each worker. A worker takes its own share, which
 * keeps those rows in its cache, and then any that nobody has taken. Whoever ends the last share
 * runs the commands of one group that follow, and posts the next. So a worker waits only for one
 * that is running, and the loop ends however few the driver runs at once. */

typedef struct {
    long part, groups, first_value;
} d0_command;

/* Each word that workers share has two cache lines to itself. */
#define D0_WORD(board, index) ((board) + 16 * (index))
enum { D0_STEPS_RUN, D0_POSTED, D0_SHARES_ENDED, D0_FIRST_CLAIM };
#define D0_ALL_DONE (-1L)

#define D0_DECLARE(part)                                                                           \
    void d0_part_##part(long group, global const long *values, global void *const *buffers,        \
                        long steps_ahead);
D0_PARTS(D0_DECLARE)

static __attribute__((noinline, min_vector_width(512))) void
d0_run(d0_command order, long group, long end, global const long *values,
       global void *const *buffers, long steps_ahead)
{
    for (; group < end; group++) {
#define D0_CALL(number)                                                                            \
    if (order.part == (number))                                                                    \
        d0_part_##number(group, values + order.first_value, buffers, steps_ahead);
        D0_PARTS(D0_CALL)
    }
}

D0_INLINE bool d0_claim(global long *claim, long turn)
{
    long seen = __atomic_load_n(claim, __ATOMIC_RELAXED);
    return seen < turn && __atomic_compare_exchange_n(claim, &seen, turn, false, __ATOMIC_ACQ_REL,
                                                      __ATOMIC_RELAXED);
}

D0_INLINE long d0_await_post(global long *posted, long last)
{
    for (;;) {
        const long turn = __atomic_load_n(posted, __ATOMIC_ACQUIRE);
        if (turn != last)
            return turn;
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
}

#define D0_BUFFER_PARAMETER(index) , global void *d0_buffer_##index
#define D0_BUFFER(index) d0_buffer_##index,

/* Turns number the commands of all steps from 1. Turn 0 has no work, and finds the first leader. */
D0_KERNEL void d0_main(D0_GRID, global long *board, long script_at, long count, long steps,
                       long flag_buffer, long flag_at D0_BUFFERS(D0_BUFFER_PARAMETER))
{
    global void *const buffers[] = {0, D0_BUFFERS(D0_BUFFER)};
    global const d0_command *const commands = (global const d0_command *)(board + script_at);
    global const long *const values = (global const long *)(commands + count);
    const long worker = D0_OWN_GROUP, workers = d0_groups;
    if (worker < 0)
        return;
    bool leads = d0_claim(D0_WORD(board, D0_FIRST_CLAIM + workers), 1);
    for (long turn = 0;;) {
        if (!leads)
            turn = d0_await_post(D0_WORD(board, D0_POSTED), turn);
        if (turn == D0_ALL_DONE)
            return;
        turn += leads;
        const long step = (turn - 1) / count;
        const long index = turn - 1 - step * count;
        const d0_command order = commands[index];
        if (leads && index == 0 &&
            (step == steps || (flag_buffer && d0_is_set(buffers[flag_buffer], flag_at)))) {
            *D0_WORD(board, D0_STEPS_RUN) = step;
            __atomic_store_n(D0_WORD(board, D0_POSTED), D0_ALL_DONE, __ATOMIC_RELEASE);
            return;
        }
        if (order.groups == 1 || workers == 1) {
            d0_run(order, 0, order.groups, values, buffers, step + 1);
            continue;
        }
        if (leads) {
            __atomic_store_n(D0_WORD(board, D0_SHARES_ENDED), 0, __ATOMIC_RELAXED);
            __atomic_store_n(D0_WORD(board, D0_POSTED), turn, __ATOMIC_RELEASE);
        }
        leads = false;
        for (long i = 0, share = worker; i < workers && !leads; i++) {
            if (d0_claim(D0_WORD(board, D0_FIRST_CLAIM + share), turn)) {
                d0_run(order, order.groups * share / workers, order.groups * (share + 1) / workers,
                       values, buffers, step + 1);
                leads = __atomic_add_fetch(D0_WORD(board, D0_SHARES_ENDED), 1, __ATOMIC_ACQ_REL) ==
                        workers;
            }
            share = share + 1 < workers ? share + 1 : 0;
        }
    }
}
