/* Without branches or a driver's own functions, so that a CPU's loops become vectors. decay.cl
 * comes first. */

D0_INLINE float logistic(float x)
{
    const float small = decay(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

/* Near 0 the quotient would cancel, so there it is the series. */
D0_INLINE float hyperbolic_tangent(float x)
{
    const float size = fabs(x), small = decay(-2 * size), square = x * x;
    float series = fma(square, -1382.0f / 155925, 62.0f / 2835);
    series = fma(square, series, -17.0f / 315);
    series = fma(square, series, 2.0f / 15);
    series = fma(square, series, -1.0f / 3);
    const float quotient = (1 - small) / (1 + small);
    return copysign(size < 0.35f ? fma(size * square, series, size) : quotient, x);
}
