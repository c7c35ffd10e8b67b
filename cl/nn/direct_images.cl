/* A convolution's output, or its input's gradient: each target pixel is a sum over a window of
 * source pixels. lib/nn/layers/direct_images.c says what the structs mean.
 *
 * Pixels that use the same taps go through a tile together, wherever they lie, so that padding is
 * neither stored nor multiplied. A sum's order is that of the packed filter, whatever the tiles. */

typedef struct {
    int targets, sources, size, padding, source_step, target_step;
} mapping;

typedef struct {
    mapping down, across;
    int depth, channels, panels, is_backward, gate;
    int task_images, task_lines, task_panels, source_lines_ahead, gate_lines_ahead;
    long tasks, images, source_at, target_at, gate_at, packed_at;
} image_plan;

enum { UNGATED, BY_ITSELF, BY_ANOTHER };

D0_INLINE long packed_start(image_plan plan, panel part)
{
    return plan.packed_at + part.first * ((long)plan.down.size * plan.across.size * plan.depth + 1);
}

/* Lines of less than a vector overlap, or one channel would take the memory of sixteen. */
D0_INLINE int pitch_of(int vectors, int columns)
{
    return vectors == 1 ? columns : vectors * WIDTH;
}

/* Backward, a target meets every target_step-th tap, last to first. Those are packed together. */
D0_INLINE int taps_of_phase(mapping axis, int phase)
{
    return axis.size / axis.target_step + (phase < axis.size % axis.target_step);
}

D0_INLINE int first_of_phase(mapping axis, int phase)
{
    return axis.size / axis.target_step * phase + d0_least(phase, axis.size % axis.target_step);
}

#if PACKS

D0_INLINE int packed_tap(mapping axis, int tap)
{
    const int phase = tap % axis.target_step;
    return first_of_phase(axis, phase) + taps_of_phase(axis, phase) - 1 - tap / axis.target_step;
}

/* A panel is a line of biases, and then a line for each tap and each channel of the source. */
D0_PIECE_KERNEL(pack_filter, image_plan plan, global float *packed, global const float *filter,
                long filter_at, global const float *bias, long bias_at)
{
    D0_FIND_GROUP(group);
    const int taps = plan.down.size * plan.across.size;
    const long all = (long)plan.panels * taps;
    for (long one = all * group / d0_groups; one < all * (group + 1) / d0_groups; one++) {
        const panel part = panel_at(one % plan.panels, plan.panels, plan.channels);
        const int tap = one / plan.panels, width = pitch_of(part.vectors, part.columns);
        global const float *from = filter + filter_at + (long)tap * plan.depth * plan.channels;
        global float *to = packed + packed_start(plan, part);
        AS_WRITTEN
        for (int j = 0; j < width && tap == 0; j++)
            to[j] = bias && j < part.columns ? bias[bias_at + part.first + j] : 0;
        if (plan.is_backward) {
            const long place = packed_tap(plan.down, tap / plan.across.size) * plan.across.size +
                               packed_tap(plan.across, tap % plan.across.size);
            to += (1 + place * plan.depth) * width;
            from += part.first * plan.depth;
            TURN_PANEL(global, to, width, from, plan.depth, plan.depth, part);
            continue;
        }
        to += (1 + (long)tap * plan.depth) * width;
        from += part.first;
        AS_WRITTEN
        for (int p = 0; p < plan.depth; p++, to += width, from += plan.channels)
            COPY_LINE(global, to, width, from, part);
    }
}

#else

/* Targets, target_step apart, that use the same taps. `source` is the first one's first. */
typedef struct {
    int first, count, source, first_tap, taps;
} stretch;

D0_INLINE stretch stretch_from(mapping axis, bool is_backward, int target, int end)
{
    const int phase = is_backward ? (target + axis.padding) % axis.target_step : 0;
    const int size = taps_of_phase(axis, phase);
    const int start = is_backward ? (target + axis.padding) / axis.target_step - size + 1
                                  : target * axis.source_step - axis.padding;
    const int skipped = start < 0 ? -start : 0;
    const int taps = d0_least(size, (long)axis.sources - start) - skipped;
    const int left = (end - 1 - target) / axis.target_step + 1;
    if (taps <= 0)
        return (stretch){target, size == 0 ? left : 1, 0, 0, 0};
    const int alike = taps == size ? (axis.sources - size - start) / axis.source_step + 1 : 1;
    return (stretch){target, d0_least(alike, left), start + skipped,
                     first_of_phase(axis, phase) + skipped, taps};
}

/* What a tile multiplies: `lines` runs of `length` values, in the source and in a panel. */
typedef struct {
    int lines, length;
    long source_line, first_weight, weight_line;
} window;

typedef struct {
    global const float *source, *packed, *gate;
    global float *target;
} arrays;

D0_INLINE void finish_column(arrays with, int gate, const float *sums, const long *targets,
                             int height, int first, int count)
{
    AS_WRITTEN
    for (int r = 0; r < height; r++) {
        AS_WRITTEN
        for (int j = 0; j < count; j++) {
            const long at = targets[r] + first + j;
            const float sum = sums[r * WIDTH + j];
            const float judge = gate == BY_ANOTHER ? with.gate[at] : sum;
            with.target[at] = gate != UNGATED && judge <= 0 ? 0 : sum;
        }
    }
}

/* `vectors` is a constant. */
D0_INLINE void convolve_tile(int vectors, arrays with, int gate, window by, int columns,
                             const long *sources, const long *targets, vec *last)
{
    const int height = HEIGHT_FOR(vectors);
    const long pitch = pitch_of(vectors, columns);
    global const float *from[MOST_HEIGHT];
    vec sums[MOST_HEIGHT][MOST_VECTORS], factors[MOST_VECTORS];
    FOR_ROWS (r, height)
        from[r] = with.source + sources[r];
    FOR_SUMS (r, v, height, vectors)
        sums[r][v] = ((global const vec *)with.packed)[v];
    FOR_SUMS (r, v, height, (vectors * WIDTH + 15) / 16) {
        PREFETCH(with.target + targets[r] + 16 * v);
        PREFETCH(with.gate + targets[r] + 16 * v);
    }
    AS_WRITTEN
    for (long line = 0; line < by.lines; line++) {
        global const float *next = with.packed + (by.first_weight + line * by.weight_line) * pitch;
        const long end = line * by.source_line + by.length;
        AS_WRITTEN
        for (long at = line * by.source_line; at != end; at++, next += pitch) {
            FOR_VECTORS (v, vectors)
                factors[v] = ((global const vec *)next)[v];
            FOR_SUMS (r, v, height, vectors)
                sums[r][v] += from[r][at] * factors[v];
        }
    }
    const bool is_whole = columns == vectors * WIDTH;
    FOR_VECTORS (v, vectors) {
        if (v == vectors - 1 && !is_whole) {
            FOR_ROWS (r, height)
                last[r] = sums[r][v];
            finish_column(with, gate, (const float *)last, targets, height, v * WIDTH,
                          columns - v * WIDTH);
            return;
        }
        if (gate == BY_ITSELF) {
            FOR_ROWS (r, height)
                sums[r][v] = sums[r][v] <= 0 ? 0 : sums[r][v];
        } else if (gate == BY_ANOTHER) {
            FOR_ROWS (r, height)
                sums[r][v] =
                    ((global const vec *)(with.gate + targets[r]))[v] <= 0 ? 0 : sums[r][v];
        }
        FOR_ROWS (r, height)
            ((global vec *)(with.target + targets[r]))[v] = sums[r][v];
    }
}

typedef struct {
    long first_image, images;
    int first_line, end_line, first_panel, end_panel;
    long *sources, *targets;
    vec *last;
    size_t *ahead; /* in the next task's source and gate, which the processor could not foresee */
} task;

D0_INLINE void look_ahead(size_t *ahead, image_plan plan)
{
    AS_WRITTEN
    for (int i = 0; i < plan.source_lines_ahead; i++, ahead[0] += CACHE_LINE)
        PREFETCH_FAR(ahead[0]);
    AS_WRITTEN
    for (int i = 0; i < plan.gate_lines_ahead; i++, ahead[1] += CACHE_LINE)
        PREFETCH_FAR(ahead[1]);
}

/* A short tile repeats the last pixel. */
D0_INLINE void convolve_bunch(image_plan plan, task own, arrays all, window by, int count)
{
    AS_WRITTEN
    for (int i = count; i < BUNCH; i++) {
        own.sources[i] = own.sources[count - 1];
        own.targets[i] = own.targets[count - 1];
    }
    for (int number = own.first_panel; number < own.end_panel; number++) {
        const panel part = panel_at(number, plan.panels, plan.channels);
        const arrays with = {all.source, all.packed + packed_start(plan, part),
                             all.gate + part.first, all.target + part.first};
#define TILES(vectors)                                                                             \
    AS_WRITTEN for (int i = 0; i < count; i += HEIGHT_FOR(vectors)) look_ahead(own.ahead, plan),   \
        convolve_tile(vectors, with, plan.gate, by, part.columns, own.sources + i,                 \
                      own.targets + i, own.last)
        WITH_CONSTANT(part.vectors, TILES);
    }
}

D0_INLINE void convolve_class(image_plan plan, task own, arrays all, stretch down, stretch across)
{
    const long source_line = (long)plan.across.sources * plan.depth;
    const long target_line = (long)plan.across.targets * plan.channels;
    const long source_step = (long)plan.across.source_step * plan.depth;
    const long target_step = (long)plan.across.target_step * plan.channels;
    const long weight_line = (long)plan.across.size * plan.depth;
    const window by = {across.taps ? down.taps : 0, across.taps * plan.depth, source_line,
                       1 + down.first_tap * weight_line + across.first_tap * plan.depth,
                       weight_line};
    long image = own.first_image, i = 0, j = 0;
    while (image < own.first_image + own.images) {
        int count = 0;
        while (count < BUNCH && image < own.first_image + own.images) {
            long source = (image * plan.down.sources + down.source + i * plan.down.source_step) *
                              source_line +
                          across.source * plan.depth + j * source_step;
            long target =
                (image * plan.down.targets + down.first + i * plan.down.target_step) * target_line +
                across.first * plan.channels + j * target_step;
            const int end = count + d0_least(BUNCH - count, across.count - j);
            j += end - count;
            AS_WRITTEN
            for (; count < end; count++, source += source_step, target += target_step) {
                own.sources[count] = source;
                own.targets[count] = target;
            }
            if (j == across.count)
                j = 0, i++;
            if (i == down.count)
                i = 0, image++;
        }
        convolve_bunch(plan, own, all, by, count);
    }
}

/* The target after the stretch, or else the first of the next phase, or else `end`. */
D0_INLINE int after(stretch last, mapping axis, int first, int end)
{
    const long next = last.first + (long)last.count * axis.target_step;
    if (next < end)
        return next;
    const int phase = (last.first - first) % axis.target_step + 1;
    return phase < axis.target_step ? first + phase : end;
}

D0_INLINE void convolve_task(image_plan plan, task own, arrays all)
{
    for (int i = own.first_line; i < own.end_line;) {
        const stretch down = stretch_from(plan.down, plan.is_backward, i, own.end_line);
        for (int j = 0; j < plan.across.targets;) {
            const stretch across =
                stretch_from(plan.across, plan.is_backward, j, plan.across.targets);
            convolve_class(plan, own, all, down, across);
            j = after(across, plan.across, 0, plan.across.targets);
        }
        i = after(down, plan.down, own.first_line, own.end_line);
    }
}

D0_PIECE_KERNEL(convolve, image_plan plan, global const float *source, global const float *packed,
                global const float *gate, global float *target)
{
    D0_FIND_GROUP(group);
    long sources[BUNCH] = {0}, targets[BUNCH] = {0};
    vec last[MOST_HEIGHT] = {0};
    size_t ahead[2] = {0};
    task own = {.sources = sources, .targets = targets, .last = last, .ahead = ahead};
    const arrays all = {source + plan.source_at, packed, gate + plan.gate_at,
                        target + plan.target_at};
    const long source_bytes = sizeof(float) * plan.down.sources * plan.across.sources * plan.depth;
    const long target_bytes =
        sizeof(float) * plan.down.targets * plan.across.targets * plan.channels;
    const long blocks = (plan.images - 1) / plan.task_images + 1;
    const int bands = (plan.down.targets - 1) / plan.task_lines + 1;
    const long end = plan.tasks * (group + 1) / d0_groups;
    for (long number = plan.tasks * group / d0_groups; number < end; number++) {
        own.first_line = number % bands * plan.task_lines;
        own.end_line = d0_least((long)own.first_line + plan.task_lines, plan.down.targets);
        own.first_image = number / bands % blocks * plan.task_images;
        own.images = d0_least(plan.task_images, plan.images - own.first_image);
        own.first_panel = number / bands / blocks * plan.task_panels;
        own.end_panel = d0_least(own.first_panel + plan.task_panels, plan.panels);
        ahead[0] = (size_t)all.source + (own.first_image + own.images) * source_bytes;
        ahead[1] = (size_t)all.gate + (own.first_image + own.images) * target_bytes;
        convolve_task(plan, own, all);
    }
}

#endif
