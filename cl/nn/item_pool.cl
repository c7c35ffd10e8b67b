/* A team row: one item. Both ways take the entries in order, and so give the same bits. */
const int width = d0_size(y);
const long entries = d0_size(x) / width;
long count = entries;
if (is_masked)
    count = d0_sum(e, entries, mask[e] != 0);
const float divisor = is_mean && count > 0 ? count : 1;

/* One running sum would lose digits over a long item, so later entries are added in blocks. */
const long block = 1024, head = is_max ? entries : min(entries, block);

if (D0_GROUP == 1 && width >= 8) {
    /* Entry after entry, as vectors. */
    bool is_first = true;
    d0_for (j, width)
        y[j] = 0;
    for (long e = 0; e < head; e++) {
        if (is_masked && mask[e] == 0)
            continue;
        global const float *entry = x + e * width;
        if (is_max) {
            d0_for (j, width) {
                const float value = entry[j], top = y[j];
                const int earlier = chosen[j];
                const bool wins = is_first | (value > top) | ((value != value) & (top == top));
                y[j] = wins ? value : top;
                chosen[j] = wins ? (int)e : earlier;
            }
        } else {
            d0_for (j, width)
                y[j] += entry[j];
        }
        is_first = false;
    }
} else {
    d0_for (j, width) {
        float result = 0;
        int best = -1;
        for (long e = 0; e < head; e++) {
            if (is_masked && mask[e] == 0)
                continue;
            const float value = x[e * width + j];
            if (!is_max) {
                result += value;
            } else if (best < 0 || value > result || (isnan(value) && !isnan(result))) {
                result = value;
                best = e;
            }
        }
        y[j] = result;
        if (is_max)
            chosen[j] = best;
    }
}
for (long first = head; first < entries; first += block) {
    d0_for (j, width) {
        float part = 0;
        for (long e = first; e < min(entries, first + block); e++)
            if (!is_masked || mask[e] != 0)
                part += x[e * width + j];
        y[j] += part;
    }
}
d0_for (j, width)
    y[j] /= divisor;
