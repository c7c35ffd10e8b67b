/* A stage of a convolution as a product c = a b, whose matrix a is read straight from the images.
 *
 *   STAGE      a line of a and c    a term of the sum    a       b        a column
 *   TO_OUTPUT  a place of y         a tap and channel    x       filter   a feature
 *   TO_INPUT   a place of dx        a tap and feature    dy      filter   a channel
 *   TO_FILTER  a tap and channel    a place of y         x       dy       a feature
 *
 * A group has LINES by COLUMNS of c, and each member OWN_LINES by OWN_COLUMNS of those. A_QUADS and
 * B_QUADS say that an operand may be loaded four values at a time. Each value of c is one chain
 * over its terms in order, so its bits do not depend on any of these. It follows windows.cl. */

#pragma OPENCL FP_CONTRACT ON

#define TO_OUTPUT 0
#define TO_FILTER 1
#define TO_INPUT 2

/* Tests run this on a PoCL that does not optimise, where compiling it inline would take the most
 * time. When PoCL 3.1 does optimise, it gives wrong values unless it is inline. */
#if defined POCL_DEVICE_ADDRESS_BITS && !defined __OPTIMIZE__
#undef D0_INLINE
#define D0_INLINE static __attribute__((noinline))
#define UNROLLED ROLLED
#else
#define UNROLLED _Pragma("unroll")
#endif
#define ROLLED _Pragma("unroll 1")

/* As in lib/nn/layers/convolution_tiled.c. */
typedef struct {
    sliding by;
    int features;
    long rows, grain, first_group, tiles_down, segment_steps, segment_pitch, grain_pitch;
    long a, b, c, extra;
    int tiles_across, segments, by_place, rectifies, stores_quads, filler;
} tiled_launch;

/* ---- Numbering lines and terms ---- */

/* A place with its image, or a tap with its channel. */
typedef struct {
    int down, across, rest;
} point;

typedef struct {
    span down, across;
    int rest;
    bool rest_is_outer;
} box;

/* A point's number within its box, which grows by adding with carries rather than by dividing. */
typedef struct {
    uint outer, middle, inner;
} digits;

D0_INLINE int length_of(span range)
{
    return max(range.end - range.first, 0);
}

D0_INLINE long volume_of(box all)
{
    return (long)length_of(all.down) * length_of(all.across) * all.rest;
}

D0_INLINE digits radices_of(box all)
{
    const uint down = length_of(all.down), across = length_of(all.across), rest = all.rest;
    const bool turned = all.rest_is_outer;
    return (digits){turned ? rest : down, turned ? down : across, turned ? across : rest};
}

D0_INLINE point point_of(box all, digits at)
{
    const bool turned = all.rest_is_outer;
    return (point){all.down.first + (turned ? at.middle : at.outer),
                   all.across.first + (turned ? at.inner : at.middle),
                   turned ? at.outer : at.inner};
}

/* Removes the last digit and returns it. Dividing longs is slow, and seldom needed. */
D0_INLINE uint take_digit(long *number, uint radix)
{
    const long whole = *number;
    *number = whole >> 32 ? whole / radix : (uint)whole / radix;
    return (uint)whole - (uint)*number * radix;
}

D0_INLINE digits digits_of(box all, long number)
{
    const digits radices = radices_of(all);
    const uint inner = take_digit(&number, max(radices.inner, 1u));
    const uint middle = take_digit(&number, max(radices.middle, 1u));
    return (digits){number, middle, inner};
}

/* The digits of `more` are below their radices, but for an inner one of 1. */
D0_INLINE digits add(box all, digits at, digits more)
{
    const digits radices = radices_of(all);
    const uint inner = at.inner + more.inner;
    const uint middle = at.middle + more.middle + (inner >= radices.inner);
    return (digits){at.outer + more.outer + (middle >= radices.middle),
                    middle >= radices.middle ? middle - radices.middle : middle,
                    inner >= radices.inner ? inner - radices.inner : inner};
}

D0_INLINE digits next(box all, digits at)
{
    return add(all, at, (digits){0, 0, 1});
}

D0_INLINE bool is_inside(box all, digits at)
{
    return at.outer < radices_of(all).outer;
}

/* ---- Geometry ---- */

/* Along one axis, a place and a tap meet a's image at start + place * pace + tap * DIRECTION. */
typedef struct {
    int places, taps, extent, start, pace;
    int phase, first_tap; /* TO_INPUT: places and taps are a stride apart, from these on */
} walk;

enum { DIRECTION = STAGE == TO_INPUT ? -1 : 1 };

D0_INLINE int phases_of(slide axis)
{
    return min(axis.stride, axis.extent);
}

D0_INLINE int count_from(int first, int end, int stride)
{
    return first < end ? (uint)(end - first - 1) / stride + 1 : 0;
}

/* The places of dx that are a stride apart meet the same taps, and dy as if there were none. */
D0_INLINE walk walk_of(slide axis, int phase)
{
    if (STAGE != TO_INPUT)
        return (walk){axis.places, axis.size, axis.extent, -axis.padding, axis.stride, 0, 0};
    const int start = (uint)(phase + axis.padding) / axis.stride;
    const int first_tap = phase + axis.padding - start * axis.stride;
    return (walk){count_from(phase, axis.extent, axis.stride),
                  count_from(first_tap, axis.size, axis.stride),
                  axis.places,
                  start,
                  1,
                  phase,
                  first_tap};
}

/* The terms in which some line from `first` to `last` meets the image. */
D0_INLINE span terms_between(walk axis, int first, int last)
{
    if (STAGE == TO_FILTER)
        return (span){count_from(axis.start + last, 0, axis.pace),
                      min(count_from(axis.start + first, axis.extent, axis.pace), axis.places)};
    const int low = axis.start + first * axis.pace, high = axis.start + last * axis.pace;
    return STAGE == TO_OUTPUT ? (span){max(-high, 0), min(axis.extent - low, axis.taps)}
                              : (span){max(low - axis.extent + 1, 0), min(high + 1, axis.taps)};
}

/* A group's part of the product. */
typedef struct {
    sliding by;
    int features;
    walk down, across;
    box lines, terms;
    long first_line, first_term, steps;
    int first_column, columns;
    global const float *a, *b, *extra;
    global float *c;
    bool rectifies;
} share;

enum { DEPTH = 8 }; /* the terms of a step */

D0_INLINE int a_channels(const share *own)
{
    return STAGE == TO_INPUT ? own->features : own->by.channels;
}

D0_INLINE int x_elements(const share *own)
{
    return own->by.down.extent * own->by.across.extent * own->by.channels;
}

D0_INLINE int y_elements(const share *own)
{
    return own->by.down.places * own->by.across.places * own->features;
}

/* Beyond the last line or column, a tile repeats that. */
D0_INLINE point line_at(const share *own, int line, int width)
{
    const long number = d0_least(own->first_line + line, volume_of(own->lines) - width);
    return point_of(own->lines, digits_of(own->lines, number));
}

D0_INLINE int column_at(const share *own, int column, int width)
{
    return own->first_column + min(column, own->columns - width - own->first_column);
}

D0_INLINE void skip_padding(share *own)
{
    const point first = line_at(own, 0, 1), last = line_at(own, LINES - 1, 1);
    const bool is_level = first.down == last.down;
    own->terms.down = terms_between(own->down, first.down, last.down);
    own->terms.across = terms_between(own->across, is_level ? first.across : 0,
                                      is_level ? last.across : own->lines.across.end - 1);
}

/* The buffers are in place already. */
D0_INLINE void find_share(share *own, tiled_launch plan, long group)
{
    const sliding by = plan.by;
    own->by = by;
    own->features = plan.features;
    own->rectifies = plan.rectifies;
    own->columns = STAGE == TO_INPUT ? by.channels : plan.features;
    own->first_column = take_digit(&group, plan.tiles_across) * COLUMNS;
    own->across =
        walk_of(by.across, STAGE == TO_INPUT ? take_digit(&group, phases_of(by.across)) : 0);
    own->down = walk_of(by.down, STAGE == TO_INPUT ? take_digit(&group, phases_of(by.down)) : 0);
    own->first_line = (long)take_digit(&group, plan.tiles_down) * LINES;
    const long segment = take_digit(&group, plan.segments);
    const long first_row = STAGE == TO_FILTER ? group * plan.grain : 0;
    own->a += plan.a + first_row * x_elements(own);
    own->b += plan.b + first_row * y_elements(own);
    own->extra = own->extra ? own->extra + plan.extra : 0;
    own->c += plan.c + segment * plan.segment_pitch + group * plan.grain_pitch;

    const box taps = {{0, own->down.taps}, {0, own->across.taps}, a_channels(own), false};
    const box places = {{0, own->down.places},
                        {0, own->across.places},
                        d0_least(plan.grain, plan.rows - first_row),
                        !plan.by_place};
#if STAGE == TO_FILTER
    own->lines = taps;
    own->terms = places;
#else
    own->lines = places;
    own->terms = taps;
#endif
    if (plan.by_place)
        skip_padding(own);

    const long steps = (volume_of(own->terms) + DEPTH - 1) / DEPTH;
    long even = steps + plan.segments - 1;
    take_digit(&even, plan.segments);
    const long each = plan.segment_steps ? plan.segment_steps : even;
    own->steps = max(d0_least(each, steps - segment * each), 0L);
    own->first_term = segment * each * DEPTH;
}

/* Whether that value of a is in the image, and where. */
D0_INLINE bool find_a(global const float **at, const share *own, point line, digits number)
{
#if STAGE == TO_FILTER
    const point place = point_of(own->terms, number), tap = line;
#else
    const point place = line, tap = point_of(own->terms, number);
#endif
    const uint down = own->down.start + (uint)place.down * own->down.pace + tap.down * DIRECTION;
    const uint across =
        own->across.start + (uint)place.across * own->across.pace + tap.across * DIRECTION;
    const uint elements = STAGE == TO_INPUT ? y_elements(own) : x_elements(own);
    *at = own->a + (ulong)(uint)place.rest * elements +
          ((down * own->across.extent + across) * a_channels(own) + tap.rest);
    return is_inside(own->terms, number) & (down < own->down.extent) &
           (across < own->across.extent);
}

D0_INLINE ulong in_y(const share *own, point place)
{
    return (ulong)(uint)place.rest * (uint)y_elements(own) +
           ((uint)place.down * own->by.across.places + place.across) * own->features;
}

D0_INLINE uint in_filter(const share *own, uint down, uint across, uint channel)
{
    return ((down * own->by.across.size + across) * own->by.channels + channel) * own->features;
}

D0_INLINE global const float *find_b(const share *own, uint column, digits number)
{
    const point term = point_of(own->terms, number);
    if (STAGE == TO_FILTER)
        return own->b + in_y(own, term) + column;
    if (STAGE == TO_OUTPUT)
        return own->b + (in_filter(own, term.down, term.across, term.rest) + column);
    const uint down = own->down.first_tap + (uint)term.down * own->by.down.stride;
    const uint across = own->across.first_tap + (uint)term.across * own->by.across.stride;
    return own->b + (in_filter(own, down, across, column) + term.rest);
}

D0_INLINE long in_c(const share *own, point line)
{
    if (STAGE == TO_FILTER)
        return in_filter(own, line.down, line.across, line.rest);
    if (STAGE == TO_OUTPUT)
        return in_y(own, line);
    const int down = own->down.phase + line.down * own->by.down.stride;
    const int across = own->across.phase + line.across * own->by.across.stride;
    return (long)line.rest * x_elements(own) +
           (down * own->by.across.extent + across) * own->by.channels;
}

/* ---- From global to local memory, through registers ---- */

/* A member fetches quads of four values that are neighbours in global memory. Those are terms if
 * the operand is DEEP, and otherwise lines or columns. In local memory a term is a row. */
enum {
    A_IS_DEEP = STAGE != TO_FILTER,
    B_IS_DEEP = STAGE == TO_INPUT,
    A_FETCHES = LINES * DEPTH / 4 / D0_GROUP,
    B_FETCHES = (COLUMNS * DEPTH / 4 + D0_GROUP - 1) / D0_GROUP,
    /* The padding puts the two quads of a deep operand's step into different banks. */
    A_PITCH = LINES / 4 + 1,
    B_PITCH = COLUMNS / 4 + 1,
    STEP_QUADS = DEPTH * (A_PITCH + B_PITCH),
};

D0_INLINE int own_term(bool is_deep)
{
    const uint member = D0_MEMBER;
    return is_deep ? member % (DEPTH / 4) * 4 : member / (D0_GROUP / DEPTH);
}

D0_INLINE int own_position(bool is_deep, int fetch)
{
    const uint member = D0_MEMBER;
    return (is_deep ? member / (DEPTH / 4) : member % (D0_GROUP / DEPTH) * 4) +
           fetch * (D0_GROUP * 4 / DEPTH);
}

D0_INLINE bool fetches_b(int fetch)
{
    return COLUMNS * DEPTH / 4 % D0_GROUP == 0 || own_position(B_IS_DEEP, fetch) < COLUMNS;
}

D0_INLINE float a_value(const share *own, point line, digits term)
{
    global const float *at;
    return find_a(&at, own, line, term) ? *at : 0.0f;
}

D0_INLINE float b_value(const share *own, int column, digits term)
{
    return is_inside(own->terms, term) ? *find_b(own, column, term) : 0.0f;
}

/* The lines of a quad of a. */
typedef struct {
    point s0, s1, s2, s3;
} quad_lines;

D0_INLINE void find_lines(quad_lines *found, const share *own, int fetch)
{
    const int line = own_position(A_IS_DEEP, fetch);
    const bool differ = !A_IS_DEEP && !A_QUADS;
    found->s0 = line_at(own, line, !A_IS_DEEP && A_QUADS ? 4 : 1);
    found->s1 = differ ? line_at(own, line + 1, 1) : found->s0;
    found->s2 = differ ? line_at(own, line + 2, 1) : found->s0;
    found->s3 = differ ? line_at(own, line + 3, 1) : found->s0;
}

D0_INLINE digits next_if(bool is_deep, const share *own, digits term)
{
    return is_deep ? next(own->terms, term) : term;
}

D0_INLINE float4 fetch_a(const share *own, const quad_lines *lines, digits term)
{
#if A_QUADS
    global const float *at;
    return find_a(&at, own, lines->s0, term) ? *(global const float4 *)at : (float4)0.0f;
#else
    const digits second = next_if(A_IS_DEEP, own, term), third = next_if(A_IS_DEEP, own, second);
    return (float4)(a_value(own, lines->s0, term), a_value(own, lines->s1, second),
                    a_value(own, lines->s2, third),
                    a_value(own, lines->s3, next_if(A_IS_DEEP, own, third)));
#endif
}

D0_INLINE float4 fetch_b(const share *own, int fetch, digits term)
{
    const int column = own_position(B_IS_DEEP, fetch), apart = !B_IS_DEEP;
#if B_QUADS
    global const float *at = find_b(own, column_at(own, column, apart ? 4 : 1), term);
    return fetches_b(fetch) && is_inside(own->terms, term) ? *(global const float4 *)at
                                                           : (float4)0.0f;
#else
    const digits second = next_if(B_IS_DEEP, own, term), third = next_if(B_IS_DEEP, own, second);
    return (float4)(b_value(own, column_at(own, column, 1), term),
                    b_value(own, column_at(own, column + apart, 1), second),
                    b_value(own, column_at(own, column + 2 * apart, 1), third),
                    b_value(own, column_at(own, column + 3 * apart, 1),
                            next_if(B_IS_DEEP, own, third)));
#endif
}

D0_INLINE void stash(local float4 *rows, int pitch, bool is_deep, int fetch, float4 quad)
{
    const int position = own_position(is_deep, fetch);
    rows += own_term(is_deep) * pitch;
    if (!is_deep) {
        rows[position / 4] = quad;
        return;
    }
    local float *at = (local float *)rows + position;
    at[0] = quad.s0;
    at[4 * pitch] = quad.s1;
    at[8 * pitch] = quad.s2;
    at[12 * pitch] = quad.s3;
}

/* ---- A member's sums ---- */

/* Its quads of lines and of columns are spread over the tile, so that neighbours' are adjacent. */
enum {
    MEMBERS_DOWN = LINES / OWN_LINES,
    MEMBERS_ACROSS = COLUMNS / OWN_COLUMNS,
    OWN_QUADS = OWN_COLUMNS / 4,
};

D0_INLINE int own_line(int i)
{
    return ((uint)D0_MEMBER / MEMBERS_ACROSS + i / 4 * MEMBERS_DOWN) * 4 + i % 4;
}

D0_INLINE int own_column(int j)
{
    return ((uint)D0_MEMBER % MEMBERS_ACROSS + j / 4 * MEMBERS_ACROSS) * 4 + j % 4;
}

D0_INLINE void multiply_step(float4 *sums, local const float4 *a, local const float4 *b)
{
    a += own_line(0) / 4;
    b += own_column(0) / 4;
    UNROLLED
        for (int term = 0; term < DEPTH; term++) {
            UNROLLED
                for (int i = 0; i < OWN_LINES / 4; i++) {
                    const float4 left = a[term * A_PITCH + i * MEMBERS_DOWN];
                    UNROLLED
                        for (int j = 0; j < OWN_QUADS; j++) {
                            const float4 right = b[term * B_PITCH + j * MEMBERS_ACROSS];
                            float4 *sum = sums + 4 * i * OWN_QUADS + j;
                            sum[0] += left.s0 * right;
                            sum[OWN_QUADS] += left.s1 * right;
                            sum[2 * OWN_QUADS] += left.s2 * right;
                            sum[3 * OWN_QUADS] += left.s3 * right;
                        }
                }
        }
}

/* The loads of a step are under way while the one before is multiplied. Steps take turns in the two
 * halves of `work`, so one barrier a step is enough. */
D0_INLINE void multiply(float4 *sums, const share *own, local float4 *work)
{
    const digits pace = digits_of(own->terms, DEPTH);
    digits a_term = digits_of(own->terms, own->first_term + own_term(A_IS_DEEP));
    digits b_term = digits_of(own->terms, own->first_term + own_term(B_IS_DEEP));
    quad_lines lines[A_FETCHES];
    UNROLLED
        for (int i = 0; i < A_FETCHES; i++)
            find_lines(lines + i, own, i);
    const int steps = own->steps;
    ROLLED
    for (int step = 0; step <= steps; step++) {
        float4 a[A_FETCHES], b[B_FETCHES];
        UNROLLED
            for (int i = 0; i < A_FETCHES; i++)
                a[i] = step < steps ? fetch_a(own, lines + i, a_term) : (float4)0.0f;
        UNROLLED
            for (int i = 0; i < B_FETCHES; i++)
                b[i] = step < steps ? fetch_b(own, i, b_term) : (float4)0.0f;
        a_term = add(own->terms, a_term, pace);
        b_term = A_IS_DEEP == B_IS_DEEP ? a_term : add(own->terms, b_term, pace);

        local float4 *full = work + (~step & 1) * STEP_QUADS;
        local float4 *empty = work + (step & 1) * STEP_QUADS;
        if (step > 0)
            multiply_step(sums, full, full + DEPTH * A_PITCH);
        UNROLLED
            for (int i = 0; i < A_FETCHES; i++)
                stash(empty, A_PITCH, A_IS_DEEP, i, a[i]);
        UNROLLED
            for (int i = 0; i < B_FETCHES; i++)
                if (fetches_b(i))
                    stash(empty + DEPTH * A_PITCH, B_PITCH, B_IS_DEEP, i, b[i]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

/* ---- Results ---- */

/* `extra` is the bias of TO_OUTPUT, and the x of TO_INPUT. Adding 0 makes -0 into 0, as a term of
 * padding would have. */
D0_INLINE float finish(const share *own, float sum, long at, int column)
{
    sum += STAGE == TO_OUTPUT && own->extra ? own->extra[column] : 0.0f;
    if (STAGE == TO_FILTER || !own->rectifies)
        return sum;
    return (STAGE == TO_OUTPUT ? sum : own->extra[at + column]) <= 0 ? 0.0f : sum;
}

D0_INLINE void store_quad(const share *own, float4 sum, long at, int column, float4 bias)
{
    sum += bias;
    if (STAGE != TO_FILTER && own->rectifies) {
        const float4 sign =
            STAGE == TO_OUTPUT ? sum : *(global const float4 *)(own->extra + at + column);
        sum = sign <= 0.0f ? (float4)0.0f : sum;
    }
    *(global float4 *)(own->c + at + column) = sum;
}

D0_INLINE void store_values(const share *own, float4 sum, long at, int column)
{
    ROLLED
    for (int j = column; j < own->columns && j - column < 4; j++, sum = sum.s1230)
        own->c[at + j] = finish(own, sum.s0, at, j);
}

/* Returns whether a sum may be NaN. */
D0_INLINE bool store(const share *own, const float4 *sums, local const long *targets, bool in_quads)
{
    float all = 0.0f;
    UNROLLED
        for (int j = 0; j < OWN_QUADS; j++) {
            if (own_column(4 * j) >= own->columns - own->first_column)
                continue;
            const int column = own->first_column + own_column(4 * j);
            const bool has_bias = STAGE == TO_OUTPUT && in_quads && own->extra;
            const float4 bias = has_bias ? vload4(0, own->extra + column) : (float4)0.0f;
            UNROLLED
                for (int i = 0; i < OWN_LINES; i++) {
                    const long at = targets[own_line(i)];
                    const float4 sum = sums[i * OWN_QUADS + j];
                    if (at < 0)
                        continue;
                    all += sum.s0 + sum.s1 + sum.s2 + sum.s3;
                    if (in_quads)
                        store_quad(own, sum, at, column, bias);
                    else
                        store_values(own, sum, at, column);
                }
        }
    return isnan(all);
}

/* Padding is multiplied as zeros, which makes NaN of what is not finite. So each NaN is computed
 * again without it, as far as the term that confirms it. */
D0_INLINE void redo_nans(const share *own, local const long *targets)
{
    ROLLED
    for (int cell = 0; cell < OWN_LINES * OWN_COLUMNS; cell++) {
        const int i = own_line(cell / OWN_COLUMNS), j = own_column(cell % OWN_COLUMNS);
        if (targets[i] < 0 || j >= own->columns - own->first_column)
            continue;
        const int column = own->first_column + j;
        if (!isnan(own->c[targets[i] + column]))
            continue;
        const point line = line_at(own, i, 1);
        digits term = digits_of(own->terms, own->first_term);
        float sum = 0.0f;
        ROLLED
        for (long left = own->steps * DEPTH; left > 0 && !isnan(sum); left--) {
            global const float *at;
            if (find_a(&at, own, line, term))
                sum += *at * *find_b(own, column, term);
            term = next(own->terms, term);
        }
        own->c[targets[i] + column] = finish(own, sum, targets[i], column);
    }
}

D0_PIECE_KERNEL(multiply_tiles, tiled_launch plan, global const float *a, global const float *b,
                global float *c, global const float *extra)
{
    local float4 work[2 * STEP_QUADS];
    local long targets[LINES];
    volatile local long own_group;
    D0_FIND_GROUP(group);
    share own = {.a = a, .b = b, .c = c, .extra = extra};
    find_share(&own, plan, plan.first_group + group);

    /* A phase may have fewer lines than the launch has tiles for. */
    const long lines = volume_of(own.lines) - own.first_line;
    if (lines <= 0)
        own.steps = 0;
    if (D0_MEMBER == 0)
        own_group = plan.first_group + group;
    if (D0_MEMBER < LINES)
        targets[D0_MEMBER] = D0_MEMBER < lines ? in_c(&own, line_at(&own, D0_MEMBER, 1)) : -1;

    float4 sums[OWN_LINES * OWN_QUADS];
    UNROLLED
        for (int i = 0; i < OWN_LINES * OWN_QUADS; i++)
            sums[i] = 0.0f;
    multiply(sums, &own, work);
    if (!store(&own, sums, targets, plan.stores_quads))
        return;
    /* Found anew, from a number that the compiler cannot know, it takes no registers till here. */
    share again = {.a = a, .b = b, .c = c, .extra = extra};
    find_share(&again, plan, own_group);
    redo_nans(&again, targets);
}
