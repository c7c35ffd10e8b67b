/* Rows of a tensor's gradient go into some columns of wider rows, or are added to them.
 *
 * The work is lines of `length` items. A work-item takes `each` consecutive items: one on a GPU,
 * and on a CPU a long stretch, which it walks in runs that stay within a line. */

typedef struct run {
    long line, end_of_all;
    int first, end;
} run;

static run run_from(long item, long end_of_all, int length)
{
    const long line = item / length;
    const long start = line * length;
    const run found = {line, end_of_all, item - start, min((long)length, end_of_all - start)};
    return found;
}

static run first_run(long worker, long each, long lines, int length)
{
    return run_from(worker * each, min((worker + 1) * each, lines * length), length);
}

static run next_run(run last, int length)
{
    const long line = last.line + 1;
    const run found = {line, last.end_of_all, 0,
                       clamp(last.end_of_all - line * length, 0L, (long)length)};
    return found;
}

/* A line is a row. */
D0_PIECE_KERNEL(put_plain, global float *restrict wide, long wide_first, long width,
                global const float *restrict sums, long sums_first, long lines, int length,
                long each, int adds)
{
    D0_FIND_GROUP(group);
    for (run at = first_run(group * D0_GROUP + D0_MEMBER, each, lines, length); at.first < at.end;
         at = next_run(at, length)) {
        global float *to = wide + wide_first + at.line * width;
        global const float *from = sums + sums_first + at.line * length;
        if (adds)
            for (int j = at.first; j < at.end; j++)
                to[j] += from[j];
        else
            for (int j = at.first; j < at.end; j++)
                to[j] = from[j];
    }
}

/* Of each row's `outputs` factors and its `length` values. A line is one factor's. */
D0_PIECE_KERNEL(put_products, global float *restrict wide, long wide_first, long width,
                global const float *restrict values, long values_first, long lines, int length,
                long each, int adds, int outputs, global const float *restrict factors,
                long factors_first)
{
    D0_FIND_GROUP(group);
    for (run at = first_run(group * D0_GROUP + D0_MEMBER, each, lines, length); at.first < at.end;
         at = next_run(at, length)) {
        const long row = at.line / outputs;
        const float factor = factors[factors_first + at.line];
        global float *to = wide + wide_first + row * width + (at.line - row * outputs) * length;
        global const float *from = values + values_first + row * length;
        if (adds)
            for (int j = at.first; j < at.end; j++)
                to[j] += factor * from[j];
        else
            for (int j = at.first; j < at.end; j++)
                to[j] = factor * from[j];
    }
}

/* From (taps, inputs, outputs) to (outputs, inputs, taps). A line is BUNDLE outputs of a row, and
 * an item one of their inputs and taps, so that reads take whole cache lines and writes coalesce.
 */
D0_PIECE_KERNEL(put_filter, global float *restrict wide, long wide_first, long width,
                global const float *restrict sums, long sums_first, long lines, int length,
                long each, int adds, int outputs, int taps)
{
    D0_FIND_GROUP(group);
    const int inputs = length / taps;
    const int bundles = (outputs - 1) / BUNDLE + 1;
    for (run at = first_run(group * D0_GROUP + D0_MEMBER, each, lines, length); at.first < at.end;
         at = next_run(at, length)) {
        const long row = at.line / bundles;
        const int first_output = at.line % bundles * BUNDLE;
        const int count = min(BUNDLE, outputs - first_output);
        global float *to = wide + wide_first + row * width + first_output * length;
        global const float *from = sums + sums_first + row * outputs * length + first_output;
        for (int j = at.first; j < at.end; j++) {
            global const float *bundle = from + (j % taps * inputs + j / taps) * outputs;
            for (int o = 0; o < count; o++)
                to[o * length + j] = adds ? to[o * length + j] + bundle[o] : bundle[o];
        }
    }
}
