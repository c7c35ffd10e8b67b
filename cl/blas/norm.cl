/* Powers of two that bring the largest magnitude near 1, and back. Both are normal numbers, so that
 * scaling is exact on any device. They are made from bits, which PoCL can vectorise. */

BITS exponent_of(REAL top)
{
    const BITS exponent = (AS_BITS(top) >> FRACTION_BITS) & (2 * BIAS + 1);
    return exponent < 1 ? 1 : exponent > 2 * BIAS - 1 ? 2 * BIAS - 1 : exponent;
}

REAL scaled_square(REAL x, REAL top)
{
    const REAL scaled = x * AS_REAL((2 * BIAS - exponent_of(top)) << FRACTION_BITS);
    return scaled * scaled;
}

REAL unscaled_root(REAL sum, REAL top)
{
    return sqrt(sum) * AS_REAL(exponent_of(top) << FRACTION_BITS);
}
