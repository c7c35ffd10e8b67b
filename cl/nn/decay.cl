/* The exponential of attention and the activations. It takes vectors if LANES, defined before,
 * is 8. */

#if LANES == 8
#define as_lanes as_float8
#define as_lane_bits as_uint8
typedef float8 lanes;
#else
#define as_lanes as_float
#define as_lane_bits as_uint
typedef float lanes;
#endif

/* exp(x) for x <= 0, which is 0 below the normal floats. Drivers' own is slow on a CPU, and
 * differs between them. */
D0_INLINE lanes decay(lanes x)
{
    const lanes rounder = 0x1.8p23f + 127;
    const lanes exponent = fma(x, (lanes)M_LOG2E_F, rounder), n = exponent - rounder;
    const lanes r = fma(n, (lanes)0x1.05c61p-29f, fma(n, (lanes)-0x1.62e43p-1f, x));
    const lanes square = r * r;
    const lanes high = fma(square, fma(r, (lanes)(1.0f / 5040), (lanes)(1.0f / 720)),
                           fma(r, (lanes)(1.0f / 120), (lanes)(1.0f / 24)));
    const lanes low = fma(square, fma(r, (lanes)(1.0f / 6), (lanes)0.5f), r);
    const lanes series = fma(square * square, high, low) + 1;
    return x < -87.0f ? (lanes)0 : series * as_lanes(as_lane_bits(exponent) << 23);
}
