/* A team row, of any integer type. The fault is the row's first. */
d0_for (j, d0_size(given))
    taken[j] = (ulong)given[j] <= (ulong)last ? (int)given[j] : -1;
const long first_bad = d0_min(j, d0_size(given), taken[j] < 0 ? j : LONG_MAX);
fault = LONG_MAX;
if (first_bad != LONG_MAX) {
    const long value = given[first_bad] > 0 ? (long)min((ulong)given[first_bad], (ulong)INT_MAX)
                                            : max((long)given[first_bad], (long)INT_MIN);
    fault = d0_row << 32 | (uint)value;
}
