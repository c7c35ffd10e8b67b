/* Adds up the segments of tiled_convolution.cl in order, and does what that left undone. Each has
 * `cells` values, of which every `size` go `pitch` further on in c. `bias` and `mask` may be null.
 */

D0_PIECE_KERNEL(join_segments, global float *c, long c_at, global const float *parts, long parts_at,
                global const float *bias, long bias_at, global const float *mask, long mask_at,
                long cells, long size, long pitch, int segments, int features, int rectifies)
{
    enum { AT_ONCE = 16 }; /* loads under way */
    D0_FIND_GROUP(group);
    const long cell = group * D0_GROUP + D0_MEMBER;
    if (cell >= cells)
        return;
    parts += parts_at + cell;
    float sum = 0.0f;
    for (int left = segments; left > 0; left -= AT_ONCE, parts += AT_ONCE * cells) {
        float terms[AT_ONCE] = {0};
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            terms[i] = i < left ? parts[i * cells] : 0.0f;
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            sum += terms[i];
    }
    /* Scratch has fewer than 2^31 cells for each of several segments. */
    if (bias)
        sum += bias[bias_at + (uint)cell % features];
    if (rectifies && (mask ? mask[mask_at + cell] : sum) <= 0)
        sum = 0.0f;
    c[c_at + cell + (uint)cell / (uint)size * (pitch - size)] = sum;
}
