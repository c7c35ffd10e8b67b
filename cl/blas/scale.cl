/* c = beta * c + bias, for `count` elements in matrices of m rows of n. A work-item takes RUN
 * consecutive ones. */
D0_PIECE_KERNEL(scale_matrices, global REAL *c, long c_offset, long row_stride, long batch_stride,
                global const REAL *bias, long bias_offset, long bias_stride, int has_bias,
                REAL beta, long m, long n, long count)
{
    D0_FIND_GROUP(group);
    long next = (group * D0_GROUP + D0_MEMBER) * RUN;
    const long end = min(next + RUN, count);
    while (next < end) {
        const long row = next / n, batch = row / m;
        const long first = next - row * n, last = min(n, first + end - next);
        global REAL *values = c + c_offset + batch * batch_stride + (row - batch * m) * row_stride;
        global const REAL *added = bias + bias_offset + batch * bias_stride;
        for (long j = first; j < last; j++) {
            const REAL kept = beta == 0 ? 0 : beta * values[j];
            values[j] = has_bias ? kept + added[j] : kept;
        }
        next += last - first;
    }
}
