/* Running the user's code for runs of elements, in loops that vectorise. */

D0_INLINE d0_value d0_element(D0_PARAMETERS, long d0_flat, d0_indices d0_at);

/* Small, so that the loads for later batches are still under way while one is reduced. */
#define D0_BATCH_LEVEL 8
#define D0_BATCH (1 << D0_BATCH_LEVEL)

/* Intel's compiler would unroll a vector's loop rather than vectorise it, and it never tests at run
 * time whether an output overlaps an input. They overlap only element for element, so the turns of
 * a loop are independent, unless the code has private memory: one copy serves all the turns. */
#ifdef __INTEL_LLVM_COMPILER
#undef D0_VECTOR_LOOP
#ifdef D0_NO_PRIVATE_MEMORY
#undef D0_TAIL_LOOP
#define D0_VECTOR_LOOP                                                                             \
    _Pragma("clang loop vectorize(assume_safety) vectorize_width(16) unroll(disable)")
#define D0_TAIL_LOOP                                                                               \
    _Pragma("clang loop vectorize(assume_safety) vectorize_width(4) interleave_count(1)")
#else
#define D0_VECTOR_LOOP _Pragma("clang loop vectorize_width(16) unroll(disable)")
#endif
#endif

/* The element `run` after `at`, which is no further than the end of the last axis. */
D0_INLINE d0_indices d0_advance(D0_PARAMETERS, d0_indices at, long run)
{
    long carry = run;
#define D0_CARRY(axis)                                                                             \
    at.d0_on[axis] += carry;                                                                       \
    carry = at.d0_on[axis] == d0_extent_##axis;                                                    \
    at.d0_on[axis] = carry ? 0 : at.d0_on[axis];
    D0_INNER_AXES(D0_CARRY)
    at.d0_on[0] += carry;
    return at;
}

/* Hardware prefetchers stop at each page, and while a batch is reduced. This fetches `skip`
 * elements ahead or, for 0, half a page. D0_STREAMS lists the inputs that have the full shape. */
D0_INLINE void d0_prefetch(D0_PARAMETERS, long flat, long count, long skip)
{
#if defined __x86_64__ || defined __aarch64__ || defined __INTEL_LLVM_COMPILER
    const size_t ahead = skip ? 0 : 2048;
#define D0_FETCH(index)                                                                            \
    for (long i = 0; i < count; i += 64 / sizeof *d0_data_##index)                                 \
        __builtin_prefetch(                                                                        \
            (const void *)((size_t)(d0_data_##index + (d0_offset_##index + flat + skip + i)) +     \
                           ahead));
    D0_STREAMS(D0_FETCH)
#endif
}

/* Element `i` of a run. For long rows `out` is the lanes, which it joins without a stop between. */
D0_INLINE void d0_evaluate_one(D0_PARAMETERS, long flat, d0_indices at, long i, d0_kept *out)
{
    at.d0_on[D0_RANK - 1] += i;
#ifdef D0_FILLS_LANES
    out[i] = d0_combine(out[i], d0_lift(d0_element(D0_ARGUMENTS, flat + i, at), flat + i));
#else
    D0_KEEP(out[i], d0_element(D0_ARGUMENTS, flat + i, at), flat + i);
#endif
}

/* D0_VECTOR elements from `first`. A compiler may turn `first + i` into `first | i`, in which it
 * then sees no stride, so `first` is added beforehand. */
D0_INLINE void d0_evaluate_vector(D0_PARAMETERS, long flat, d0_indices at, long first, d0_kept *out)
{
    at.d0_on[D0_RANK - 1] += first;
    D0_VECTOR_LOOP
    for (long i = 0; i < D0_VECTOR; i++)
        d0_evaluate_one(D0_ARGUMENTS, flat + first, at, i, out + first);
}

/* Along the last axis every argument is consecutive or constant, so each run vectorises. Prefetches
 * go between the vectors, since some processors drop most of a burst. */
D0_INLINE void d0_evaluate_runs(D0_PARAMETERS, long flat, long count, long skip, d0_kept *out)
{
    d0_indices start = d0_locate(D0_ARGUMENTS, flat);
    for (long done = 0; done < count;) {
#ifdef D0_FILLS_LANES
        const long place = done & (D0_LANES - 1), room = d0_least(count - done, D0_LANES - place);
#else
        const long place = done, room = count - done;
#endif
        const long run = d0_least(room, D0_LAST_EXTENT - start.d0_on[D0_RANK - 1]);
        long at = 0;
        for (; at + D0_VECTOR <= run; at += D0_VECTOR) {
            d0_prefetch(D0_ARGUMENTS, flat + done + at, D0_VECTOR, skip);
            d0_evaluate_vector(D0_ARGUMENTS, flat + done, start, at, out + place);
        }
        d0_prefetch(D0_ARGUMENTS, flat + done + at, run - at, skip);
        D0_TAIL_LOOP
        for (; at < run; at++)
            d0_evaluate_one(D0_ARGUMENTS, flat + done, start, at, out + place);
        start = d0_advance(D0_ARGUMENTS, start, run);
        done += run;
    }
}

D0_INLINE void d0_evaluate(D0_PARAMETERS, long flat, long count, d0_kept *out)
{
    d0_evaluate_runs(D0_ARGUMENTS, flat, count, 0, out);
}

/* Some columns of some rows, which are `stride` apart in `out`. */
D0_INLINE void d0_evaluate_block(D0_PARAMETERS, long flat, int rows, int columns, int stride,
                                 d0_kept *out)
{
    const bool unbroken = columns == d0_row_length && columns == stride;
    const long skip = columns == d0_row_length ? 0 : 2 * d0_row_length;
    for (int row = 0; row < (unbroken ? 1 : rows); row++)
        d0_evaluate_runs(D0_ARGUMENTS, flat + row * d0_row_length,
                         unbroken ? rows * columns : columns, skip, out + row * stride);
}
