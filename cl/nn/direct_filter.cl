/* A filter's gradient. A tile is some input channels by a panel of output channels, for one tap; it
 * sums over those pixels of a block whose windows have that tap in the image.
 * lib/nn/layers/direct_filter.c says what the plan means, and defines BLOCK, a block's most pixels.
 * A sum's order follows from the blocks and the parts alone. */

typedef struct {
    sliding by;
    int features, panels, task_panels;
    int block_images, block_lines, block_columns, x_pace, dy_pace;
    long images, part_images, part_lines, parts_an_image;
    long x_at, dy_at, first_at, others_at, others_step;
} filter_plan;

/* One of a tile's three loops, and how far it moves in x and among the block's pixels. */
typedef struct {
    int count;
    long x_step, pixel_step;
} sweep;

typedef struct {
    sweep outer, middle, inner;
    global const float *x;
    const vec *dy;
    global float *sums;
} tap_work;

/* In the next block, which would otherwise be waited for. */
typedef struct {
    size_t x, dy, x_pace, dy_pace;
} lookahead;

D0_INLINE void look_ahead(lookahead *ahead)
{
    UNROLLED (i, 2) {
        PREFETCH_FAR(ahead->x += ahead->x_pace);
        PREFETCH_FAR(ahead->dy += ahead->dy_pace);
    }
}

/* `height` and `vectors` are constants. */
D0_INLINE void sum_tile(int height, int vectors, tap_work work, int features, int columns,
                        bool adds, vec *last, lookahead *ahead)
{
    vec sums[MOST_HEIGHT][MOST_VECTORS], factors[MOST_VECTORS];
    FOR_SUMS (r, v, height, vectors)
        sums[r][v] = 0;
    FOR_SUMS (r, v, height, (vectors * WIDTH + 15) / 16)
        PREFETCH(work.sums + r * features + 16 * v);
    AS_WRITTEN
    for (int a = 0; a < work.outer.count; a++) {
        global const float *x_line = work.x + a * work.outer.x_step;
        const vec *dy_line = work.dy + a * work.outer.pixel_step * vectors;
        AS_WRITTEN
        for (int b = work.middle.count; b > 0; b--) {
            look_ahead(ahead);
            global const float *x = x_line;
            const vec *dy = dy_line;
            AS_WRITTEN
            for (int c = work.inner.count; c > 0; c--) {
                FOR_VECTORS (v, vectors)
                    factors[v] = dy[v];
                FOR_SUMS (r, v, height, vectors)
                    sums[r][v] += x[r] * factors[v];
                x += work.inner.x_step;
                dy += work.inner.pixel_step * vectors;
            }
            x_line += work.middle.x_step;
            dy_line += work.middle.pixel_step * vectors;
        }
    }
    const bool is_whole = columns == vectors * WIDTH;
    FOR_VECTORS (v, vectors) {
        if (v == vectors - 1 && !is_whole) {
            FOR_ROWS (r, height)
                last[r] = sums[r][v];
            return;
        }
        if (adds) {
            FOR_ROWS (r, height)
                sums[r][v] += ((global const vec *)(work.sums + r * features))[v];
        }
        FOR_ROWS (r, height)
            ((global vec *)(work.sums + r * features))[v] = sums[r][v];
    }
}

D0_INLINE void finish_column(global float *to, int features, const float *sums, int height,
                             int count, bool adds)
{
    AS_WRITTEN
    for (int r = 0; r < height; r++, to += features, sums += WIDTH) {
        AS_WRITTEN
        for (int j = 0; j < count; j++)
            to[j] = adds ? sums[j] + to[j] : sums[j];
    }
}

/* Tiles come in four heights, of which the two tallest add up to most numbers of channels. */
D0_INLINE int next_height(int left, int tallest)
{
    const int tiles = (left - 1) / tallest + 1;
    return left > tiles * (tallest - 1)    ? tallest
           : left == tiles * (tallest - 1) ? tallest - 1
           : left >= 3                     ? 3
                                           : 1;
}

D0_INLINE void sum_tap(int vectors, int height, tap_work work, int features, int columns, bool adds,
                       vec *last, lookahead *ahead)
{
    const int tallest = HEIGHT_FOR(vectors);
    if (height == tallest)
        sum_tile(tallest, vectors, work, features, columns, adds, last, ahead);
    else if (height == tallest - 1 && tallest > 4)
        sum_tile(tallest - 1, vectors, work, features, columns, adds, last, ahead);
    else if (height == 3)
        sum_tile(3, vectors, work, features, columns, adds, last, ahead);
    else
        sum_tile(1, vectors, work, features, columns, adds, last, ahead);
}

typedef struct {
    long first_image;
    int images;
    span down, across;
} block;

/* Those of the places whose windows have the tap in the image. */
D0_INLINE span reaching(slide axis, span places, int tap)
{
    const int before = axis.padding - tap, room = axis.extent - 1 + before;
    const int first = before > 0 ? (before - 1) / axis.stride + 1 : 0;
    const int end = room < 0 ? 0 : room / axis.stride + 1;
    span found;
    found.first = first > places.first ? first : places.first;
    found.end = d0_least(end, places.end);
    found.end = found.end > found.first ? found.end : found.first;
    return found;
}

D0_INLINE void pack_block(float *packed, filter_plan plan, global const float *dy, block own,
                          panel part)
{
    for (long image = own.first_image; image < own.first_image + own.images; image++)
        EACH_IN (i, own.down) {
            const long line = (image * plan.by.down.places + i) * plan.by.across.places;
            global const float *from = dy + (line + own.across.first) * plan.features + part.first;
            AS_WRITTEN
            EACH_IN (j, own.across) {
                COPY_LINE(private, packed, part.vectors * WIDTH, from, part);
                packed += part.vectors * WIDTH;
                from += plan.features;
            }
        }
}

/* The longer loop goes inside. */
D0_INLINE tap_work work_for(filter_plan plan, block own, int i, int j, global const float *x,
                            const vec *dy, int vectors)
{
    const sliding by = plan.by;
    const span down = reaching(by.down, own.down, i), across = reaching(by.across, own.across, j);
    const long x_line = (long)by.across.extent * by.channels;
    const int width = own.across.end - own.across.first, height = own.down.end - own.down.first;
    const sweep images = {own.images, x_line * by.down.extent, width * height};
    const sweep lines = {down.end - down.first, x_line * by.down.stride, width};
    const sweep columns = {across.end - across.first, (long)by.channels * by.across.stride, 1};
    const bool is_by_images = own.images > width && width < 4;
    tap_work work;
    work.outer = is_by_images ? lines : images;
    work.middle = is_by_images ? columns : lines;
    work.inner = is_by_images ? images : columns;
    work.x = x + own.first_image * images.x_step +
             ((long)down.first * by.down.stride - by.down.padding + i) * x_line +
             ((long)across.first * by.across.stride - by.across.padding + j) * by.channels;
    work.dy = dy + ((long)(down.first - own.down.first) * width + across.first - own.across.first) *
                       vectors;
    work.sums = 0;
    return work;
}

D0_INLINE void sum_block(filter_plan plan, block own, panel part, global const float *x,
                         const vec *dy, global float *sums, bool adds, vec *last, lookahead *ahead)
{
    const int channels = plan.by.channels, whole = part.columns & -WIDTH;
    sums += part.first;
    for (int i = 0; i < plan.by.down.size; i++)
        for (int j = 0; j < plan.by.across.size; j++) {
            tap_work work = work_for(plan, own, i, j, x, dy, part.vectors);
            work.sums = sums + (i * plan.by.across.size + j) * channels * plan.features;
            for (int left = channels, height; left > 0; left -= height) {
#define TILE(vectors)                                                                              \
    sum_tap(vectors, height = next_height(left, HEIGHT_FOR(vectors)), work, plan.features,         \
            part.columns, adds, last, ahead)
                WITH_CONSTANT(part.vectors, TILE);
                if (whole < part.columns)
                    finish_column(work.sums + whole, plan.features, (const float *)last, height,
                                  part.columns - whole, adds);
                work.x += height;
                work.sums += height * plan.features;
            }
        }
}

D0_INLINE lookahead ahead_of(block own, filter_plan plan, global const float *x,
                             global const float *dy)
{
    const sliding by = plan.by;
    const long image = own.first_image + own.images - 1;
    const long x_line =
        image * by.down.extent + d0_least((long)own.down.end * by.down.stride, by.down.extent);
    const long dy_line = image * by.down.places + own.down.end;
    return (lookahead){(size_t)(x + plan.x_at + x_line * by.across.extent * by.channels),
                       (size_t)(dy + plan.dy_at + dy_line * by.across.places * plan.features),
                       plan.x_pace, plan.dy_pace};
}

D0_INLINE span up_to(long first, long count, long end)
{
    return (span){first, d0_least(first + count, end)};
}

D0_PIECE_KERNEL(sum_filter, filter_plan plan, global const float *x, global const float *dy,
                global float *first_sums, global float *other_sums)
{
    D0_FIND_GROUP(group);
    float packed[BLOCK * MOST_VECTORS * WIDTH] __attribute__((aligned(64))) = {0};
    vec last[MOST_HEIGHT] = {0};
    const int shares = (plan.panels - 1) / plan.task_panels + 1;
    const long part = group / shares, first_image = part / plan.parts_an_image * plan.part_images;
    const long end_image = d0_least(first_image + plan.part_images, plan.images);
    const span panels = up_to(group % shares * plan.task_panels, plan.task_panels, plan.panels);
    const span lines =
        up_to(part % plan.parts_an_image * plan.part_lines, plan.part_lines, plan.by.down.places);
    global float *sums = part == 0 ? first_sums + plan.first_at
                                   : other_sums + plan.others_at + (part - 1) * plan.others_step;
    bool adds = false;
    for (long image = first_image; image < end_image; image += plan.block_images)
        for (long i = lines.first; i < lines.end; i += plan.block_lines)
            for (long j = 0; j < plan.by.across.places; j += plan.block_columns, adds = true) {
                const block own = {image, d0_least(plan.block_images, end_image - image),
                                   up_to(i, plan.block_lines, lines.end),
                                   up_to(j, plan.block_columns, plan.by.across.places)};
                lookahead ahead = ahead_of(own, plan, x, dy);
                EACH_IN (number, panels) {
                    const panel one = panel_at(number, plan.panels, plan.features);
                    pack_block(packed, plan, dy + plan.dy_at, own, one);
                    sum_block(plan, own, one, x + plan.x_at, (const vec *)packed, sums, adds, last,
                              &ahead);
                }
            }
}
