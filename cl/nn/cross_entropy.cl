/* A team row. `fault` holds the row above its label, so that the least is the first bad row's. */
const long classes = d0_size(x);
const long label = labels[0];
const bool fits = label >= 0 && label < classes;
const float top = d0_max(j, classes, x[j]);
const float total = d0_sum(j, classes, exp(x[j] - top));
const long best = d0_min(j, classes, x[j] == top ? j : classes);
hit = fits && best == label;
fault = fits ? LONG_MAX : d0_row << 32 | (uint)clamp(label, (long)INT_MIN, (long)INT_MAX);
d0_once
{
    y[0] = fits ? log(total) - (x[label] - top) : NAN;
}
