/* Running the user's code for a few elements a work-item. One load at a time would leave most of a
 * GPU's bandwidth unused, and a compiler cannot move loads past the user's stores and branches. So
 * the generator's d0_load reads the inputs of all of them first. */

#define D0_AHEAD (1 << D0_AHEAD_LEVEL)
#define D0_EACH_AHEAD(k) _Pragma("unroll") for (int k = 0; k < D0_AHEAD; k++)

D0_INLINE d0_value d0_element(D0_PARAMETERS, long d0_flat, d0_indices d0_at,
                              const d0_inputs *d0_in);

/* An input that is not loaded gets some value that the compiler does not know. Otherwise it moves
 * the input's first use, as in `a * 2`, into the branch that loads it, and waits for each load. */
#define D0_STAND_IN(index) inputs[k].d0_input_##index = d0_stream;

/* The elements `step` apart from `flat`: `count` of them, at least 1, but no more than D0_AHEAD. */
D0_INLINE void d0_evaluate_few(D0_PARAMETERS, long flat, long step, int count, d0_kept *out)
{
    d0_inputs inputs[D0_AHEAD] = {0}; /* PoCL 7 crashes on an array that is only partly set */
    D0_EACH_AHEAD (k) {
        const long here = flat + k * step;
        D0_INPUTS(D0_STAND_IN)
        if (k == 0 || k < count)
            d0_load(D0_ARGUMENTS, here, d0_locate(D0_ARGUMENTS, here), &inputs[k]);
    }
    D0_EACH_AHEAD (k) {
        const long here = flat + k * step;
        if (k == 0 || k < count)
            D0_KEEP(out[k],
                    d0_element(D0_ARGUMENTS, here, d0_locate(D0_ARGUMENTS, here), &inputs[k]),
                    here);
    }
}

/* Up to D0_AHEAD: the turns of a member whose next element is `left` from the end. */
D0_INLINE int d0_turns(long left)
{
    return (uint)(d0_least(left, D0_AHEAD * D0_GROUP) + D0_GROUP - 1) / D0_GROUP;
}

/* For a map, which keeps nothing. */
D0_INLINE void d0_evaluate(D0_PARAMETERS, long flat, long count, d0_kept *out)
{
    for (long done = d0_member(); done < count; done += D0_AHEAD * D0_GROUP)
        d0_evaluate_few(D0_ARGUMENTS, flat + done, D0_GROUP, d0_turns(count - done), out);
}
