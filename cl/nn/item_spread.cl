/* A team row: one item, whose entries in `x` get `y` or zeros. It is the reverse of pooling. */
const int width = d0_size(y);
const long entries = d0_size(x) / width;
long count = entries;
if (is_masked && is_mean)
    count = d0_sum(e, entries, mask[e] != 0);
const float divisor = is_mean && count > 0 ? count : 1;

if (D0_GROUP == 1) {
    for (long e = 0; e < entries; e++) {
        global float *entry = x + e * width;
        if (is_masked && mask[e] == 0) {
            d0_for (j, width)
                entry[j] = 0;
        } else if (is_max) {
            d0_for (j, width) {
                const float value = y[j];
                entry[j] = chosen[j] == (int)e ? value : 0;
            }
        } else {
            d0_for (j, width)
                entry[j] = y[j] / divisor;
        }
    }
} else {
    d0_for (i, d0_size(x)) {
        const long e = i / width, j = i % width;
        const bool counts = (!is_masked || mask[e] != 0) && (!is_max || chosen[j] == e);
        x[i] = counts ? y[j] / divisor : 0;
    }
}
