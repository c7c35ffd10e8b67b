/* The updates of one parameter, in the order of PyTorch's operations. */

/* Without gradients, a moment would sink to the least subnormal number and stay there, where a CPU
 * computes many times slower. */
float flushed(float moment)
{
    return fabs(moment) < FLT_MIN ? 0 : moment;
}

float with_momentum(float *buffer, float gradient, float momentum, int is_nesterov)
{
    *buffer = flushed(momentum * *buffer + gradient);
    return is_nesterov ? gradient + momentum * *buffer : *buffer;
}

/* Exact at both ends. */
float interpolated(float from, float to, float weight)
{
    return weight < 0.5f ? from + weight * (to - from) : to - (to - from) * (1 - weight);
}

/* With an epsilon of 0, what has had no gradient would become NaN, and so would the zeros between
 * the parameters. A branch here would keep PoCL from vectorising. */
float adam_change(float average, float square, float step_size, float root_correction,
                  float epsilon)
{
    const float denominator = sqrt(square) / root_correction + epsilon;
    const float change = step_size * (average / denominator);
    return (average == 0) | (denominator == 0) ? 0 : change;
}
