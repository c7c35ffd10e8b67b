/* A team row. */
const long classes = d0_size(x);
const long label = labels[0];
const float top = d0_max(j, classes, x[j]);
const float total = d0_sum(j, classes, exp(x[j] - top));
d0_for (j, classes)
    d_x[j] = d_y[0] * (exp(x[j] - top) / total - (j == label));
