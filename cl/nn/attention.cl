/* The core of self-attention within one item, as helpers of team rows. WIDTH, the features of a
 * head, and LANES are defined before, and decay.cl comes first.
 *
 * A task is one head of a block of LANES entries, which meets the item's other entries from first
 * to last. Lanes never mix, so a CPU's vectors give the bits of a GPU's work-items. No weight is
 * stored: the backward pass finds each again from its query's log-sum-exp. That is kept as the top
 * score and the share of a weight of 1, since their sum would lose digits where scores are large.
 */

#define LANE(vector, lane) ((float *)&(vector))[LANES == 1 ? 0 : (lane)]
#define EACH_FEATURE(f) _Pragma("unroll 16") for (int f = 0; f < WIDTH; f++)

/* What is noted of each head of each query, in the forward and in the backward pass. */
enum { TOP, SHARE };
enum { MEAN_SLOPE, IS_IDLE };

/* One head's part of each entry. */
typedef struct {
    global float *first;
    long stride;
} strip;

#define AT(part, entry) ((part).first + (entry) * (part).stride)

typedef struct {
    long count, heads, head;
    long first; /* of the block */
    int filled; /* lanes */
    global const float *mask;
    strip queries, keys, values;
} task;

D0_INLINE long count_tasks(long elements, long heads)
{
    return (elements / (heads * WIDTH) + LANES - 1) / LANES * heads;
}

/* An entry has `parts` of them for each head, of which this is number `part`. */
D0_INLINE strip strip_of(const task *self, global const float *item, int size, int parts, int part)
{
    return (strip){(global float *)item + (part * self->heads + self->head) * size,
                   parts * self->heads * size};
}

D0_INLINE task task_at(long number, long elements, long heads, global const float *projections,
                       global const float *mask)
{
    const long count = elements / (heads * WIDTH), blocks = (count + LANES - 1) / LANES;
    const long first = number % blocks * LANES;
    task self = {count, heads, number / blocks, first, min(count - first, (long)LANES), mask};
    self.queries = strip_of(&self, projections, WIDTH, 3, 0);
    self.keys = strip_of(&self, projections, WIDTH, 3, 1);
    self.values = strip_of(&self, projections, WIDTH, 3, 2);
    return self;
}

D0_INLINE bool counts(const task *self, long entry)
{
    return !self->mask || self->mask[entry] != 0;
}

/* Lanes beyond the item's end repeat its last entry. */
D0_INLINE void gather(lanes *block, int size, const task *self, strip from)
{
    for (int lane = 0; lane < LANES; lane++) {
        global const float *entry = AT(from, self->first + min(lane, self->filled - 1));
        for (int f = 0; f < size; f++)
            LANE(block[f], lane) = entry[f];
    }
}

/* Lanes whose bit of `kept` is clear give zeros. */
D0_INLINE void scatter(strip to, const task *self, lanes *block, int size, uint kept)
{
    for (int lane = 0; lane < self->filled; lane++)
        for (int f = 0; f < size; f++)
            AT(to, self->first + lane)[f] = kept >> lane & 1 ? LANE(block[f], lane) : 0;
}

D0_INLINE void clear(lanes *block)
{
    EACH_FEATURE (f)
        block[f] = 0;
}

D0_INLINE void scale_by(lanes *block, lanes factor)
{
    EACH_FEATURE (f)
        block[f] *= factor;
}

D0_INLINE void add_scaled(lanes *block, lanes factor, global const float *entry)
{
    EACH_FEATURE (f)
        block[f] = fma(factor, (lanes)entry[f], block[f]);
}

/* Of a block and an entry or another block. One sum would wait for each fma in turn. */
#define DOT(block, other)                                                                          \
    ({                                                                                             \
        lanes parts[4] = {0, 0, 0, 0};                                                             \
        EACH_FEATURE (f)                                                                           \
            parts[f % 4] = fma((block)[f], (lanes)((other)[f]), parts[f % 4]);                     \
        (parts[0] + parts[1]) + (parts[2] + parts[3]);                                             \
    })

D0_INLINE lanes dot_with(const lanes *block, global const float *entry)
{
    return DOT(block, entry);
}

D0_INLINE void attend(const task *self, float scale, global float *y, global float *sums)
{
    lanes queries[WIDTH], mixture[WIDTH], top = -INFINITY, total = 0;
    gather(queries, WIDTH, self, self->queries);
    clear(mixture);
    for (long key = 0; key < self->count; key++)
        if (counts(self, key)) {
            const lanes score = dot_with(queries, AT(self->keys, key)) * scale;
            top = score > top ? score : top;
        }
    for (long key = 0; key < self->count; key++)
        if (counts(self, key)) {
            const lanes weight = decay(dot_with(queries, AT(self->keys, key)) * scale - top);
            total += weight;
            add_scaled(mixture, weight, AT(self->values, key));
        }
    lanes noted[] = {[TOP] = top, [SHARE] = total == 0 ? (lanes)0 : 1 / total};
    scale_by(mixture, noted[SHARE]);
    scatter(strip_of(self, y, WIDTH, 1, 0), self, mixture, WIDTH, ~0u);
    scatter(strip_of(self, sums, 2, 1, 0), self, noted, 2, ~0u);
}

/* Padding whose output has no gradient takes no part in the backward pass, whatever it holds. */
D0_INLINE bool is_idle(const task *self, long query, global const float *gradient)
{
    if (counts(self, query))
        return false;
    int moved = 0;
    EACH_FEATURE (f)
        moved |= gradient[f] != 0;
    return !moved;
}

/* Also notes what back_to_keys needs. */
D0_INLINE void back_to_queries(const task *self, float scale, global const float *y,
                               global const float *sums, global const float *d_y,
                               global float *notes, global float *d_projections)
{
    const strip gradients = strip_of(self, d_y, WIDTH, 1, 0);
    lanes queries[WIDTH], d_mixture[WIDTH], block[WIDTH], sum[2], noted[2] = {0, 0};
    uint busy = 0;
    for (int lane = 0; lane < self->filled; lane++) {
        const bool idles = is_idle(self, self->first + lane, AT(gradients, self->first + lane));
        LANE(noted[IS_IDLE], lane) = idles;
        busy |= (uint)!idles << lane;
    }
    gather(queries, WIDTH, self, self->queries);
    gather(d_mixture, WIDTH, self, gradients);
    gather(sum, 2, self, strip_of(self, sums, 2, 1, 0));
    gather(block, WIDTH, self, strip_of(self, y, WIDTH, 1, 0));
    noted[MEAN_SLOPE] = DOT(d_mixture, block);
    clear(block);
    for (long key = 0; busy && key < self->count; key++)
        if (counts(self, key)) {
            const lanes weight = decay(dot_with(queries, AT(self->keys, key)) * scale - sum[TOP]);
            const lanes slope = dot_with(d_mixture, AT(self->values, key)) - noted[MEAN_SLOPE];
            add_scaled(block, weight * slope, AT(self->keys, key));
        }
    scale_by(block, sum[SHARE] * scale);
    scatter(strip_of(self, d_projections, WIDTH, 3, 0), self, block, WIDTH, busy);
    scatter(strip_of(self, notes, 2, 1, 0), self, noted, 2, ~0u);
}

/* And to the values. */
D0_INLINE void back_to_keys(const task *self, float scale, global const float *sums,
                            global const float *d_y, global const float *notes,
                            global float *d_projections)
{
    const strip gradients = strip_of(self, d_y, WIDTH, 1, 0);
    lanes keys[WIDTH], values[WIDTH], d_keys[WIDTH], d_values[WIDTH];
    uint counted = 0;
    for (int lane = 0; lane < self->filled; lane++)
        counted |= (uint)counts(self, self->first + lane) << lane;
    gather(keys, WIDTH, self, self->keys);
    gather(values, WIDTH, self, self->values);
    clear(d_keys);
    clear(d_values);
    for (long query = 0; counted && query < self->count; query++) {
        global const float *sum = AT(strip_of(self, sums, 2, 1, 0), query);
        global const float *noted = AT(strip_of(self, notes, 2, 1, 0), query);
        if (noted[IS_IDLE] != 0)
            continue;
        const lanes score = dot_with(keys, AT(self->queries, query)) * scale;
        const lanes weight = decay(score - sum[TOP]) * sum[SHARE];
        const lanes slope = dot_with(values, AT(gradients, query)) - noted[MEAN_SLOPE];
        add_scaled(d_values, weight, AT(gradients, query));
        add_scaled(d_keys, weight * slope, AT(self->queries, query));
    }
    scale_by(d_keys, scale);
    scatter(strip_of(self, d_projections, WIDTH, 3, 1), self, d_keys, WIDTH, counted);
    scatter(strip_of(self, d_projections, WIDTH, 3, 2), self, d_values, WIDTH, counted);
}
