/* Runs before each replayed step of a loop with a stop flag. `state` is the d0_halt of the step's
 * kernels, and then the number of steps that have run. */

D0_LONE_KERNEL void d0_main(D0_GRID, global long *state, global const uchar *flags, long flag_at)
{
    if (D0_LONE_STRAY)
        return;
    if (state[0] || d0_is_set(flags, flag_at))
        state[0] = 1;
    else
        state[1]++;
}
