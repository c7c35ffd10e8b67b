/* The updates of one parameter, in the order of PyTorch's operations. */

float with_momentum(float *buffer, float gradient, float momentum, int is_nesterov)
{
    *buffer = momentum * *buffer + gradient;
    return is_nesterov ? gradient + momentum * *buffer : *buffer;
}

/* Exact at both ends. */
float interpolated(float from, float to, float weight)
{
    return weight < 0.5f ? from + weight * (to - from) : to - (to - from) * (1 - weight);
}

/* With an epsilon of 0, what has had no gradient would become NaN, and so would the zeros between
 * the parameters. */
float adam_change(float average, float square, float step_size, float root_correction,
                  float epsilon)
{
    const float denominator = sqrt(square) / root_correction + epsilon;
    return average == 0 || denominator == 0 ? 0 : step_size * (average / denominator);
}
