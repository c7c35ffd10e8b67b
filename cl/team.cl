/* The loops and reductions of the team form. They expand in the user's code, so every name in them
 * is a reserved one. */

#define D0_TEAM_FORM
#define D0_TEAM_SLOTS (2 * D0_LANES + D0_STACK_DEPTH)

typedef struct {
    long d0_count;
    d0_block d0_key;
    bool d0_open;
} d0_loop;

/* Each turn gets a generator of its own, so that it draws the same whichever member runs it. */
D0_INLINE d0_loop d0_begin_loop(long count, d0_generator *outer)
{
    d0_sync();
    return (d0_loop){count, d0_draw(outer), true};
}

/* A loop or `return` inside a loop would work on a CPU, and on a GPU give garbage or hang. Both
 * name d0_begin_loop, which a turn hides, and the compiler's complaint quotes this type. */
typedef d0_generator d0_no_team_loop_or_return_inside_a_team_loop;

#define D0_TURN_GENERATOR(j)                                                                       \
    d0_no_team_loop_or_return_inside_a_team_loop d0_begin_loop,                                    \
        d0_rng[1] = {{d0_this.d0_key, d0_row, (j), 0}}

#define D0_OUTSIDE_LOOPS                                                                           \
    switch (sizeof d0_begin_loop(0, 0))                                                            \
    default:

#define d0_for(j, count)                                                                           \
    for (d0_loop d0_this = d0_begin_loop((count), d0_rng); d0_this.d0_open;                        \
         d0_sync(), d0_this.d0_open = false)                                                       \
        for (long j = d0_member(); j < d0_this.d0_count; j += D0_GROUP)                            \
            for (D0_TURN_GENERATOR(j), d0_turn = {0}; !d0_turn.d0_draws; d0_turn.d0_draws = 1)

#define d0_once d0_for (d0_only, 1)

#if D0_GROUP == 1
#define D0_ADD_TO_LANE(lane, combine, j, at, expression)                                           \
    {                                                                                              \
        const long j = (at);                                                                       \
        D0_TURN_GENERATOR(j);                                                                      \
        const d0_type d0_term = (expression);                                                      \
        (lane) = combine((lane), d0_term);                                                         \
    }

#define D0_TEAM_MEMORY d0_type d0_work[D0_TEAM_SLOTS] __attribute__((aligned(128)))
#define D0_FILL_LANES(combine, identity, j, expression)                                            \
    D0_EACH (d0_lane, D0_LANES)                                                                    \
        d0_work[d0_lane] = (identity);                                                             \
    for (long d0_from = d0_start; d0_from < d0_stop; d0_from += D0_LANES)                          \
        for (long d0_lane = 0; d0_lane < d0_least(D0_LANES, d0_stop - d0_from); d0_lane++)         \
    D0_ADD_TO_LANE(d0_work[d0_lane], combine, j, d0_from + d0_lane, expression)
#else
#define D0_TEAM_MEMORY local d0_type *const d0_work = (local d0_type *)d0_team
/* A member takes four terms before it uses any, so that their loads are on their way together. They
 * are of one lane or, in a small team, of four. */
#define D0_OWN_LANES (D0_LANES / D0_GROUP)
#define D0_EACH_OF(k, count) _Pragma("unroll") for (int k = 0; k < (count); k++)
#define D0_FILL_LANES(combine, identity, j, expression)                                            \
    d0_type d0_so_far[D0_OWN_LANES];                                                               \
    D0_EACH_OF (d0_k, D0_OWN_LANES)                                                                \
        d0_so_far[d0_k] = (identity);                                                              \
    for (long d0_from = d0_start + d0_member(); d0_from < d0_stop; d0_from += 4 * D0_GROUP) {      \
        d0_type d0_terms[4];                                                                       \
        D0_EACH_OF (d0_k, 4) {                                                                     \
            const long j = d0_from + d0_k * D0_GROUP;                                              \
            D0_TURN_GENERATOR(j);                                                                  \
            d0_terms[d0_k] = j < d0_stop ? (d0_type)(expression) : (identity);                     \
        }                                                                                          \
        D0_EACH_OF (d0_k, 4)                                                                       \
            d0_so_far[d0_k % D0_OWN_LANES] =                                                       \
                combine(d0_so_far[d0_k % D0_OWN_LANES], d0_terms[d0_k]);                           \
    }                                                                                              \
    D0_EACH_OF (d0_k, D0_OWN_LANES)                                                                \
        d0_work[d0_member() + d0_k * D0_GROUP] = d0_so_far[d0_k];
#endif

/* In the order of long_rows.cl. For a short row that is the order of short_rows.cl too, since these
 * identities change no value. The loop is always entered, and its last barrier leaves it one exit:
 * PoCL copies all the code behind each way past a barrier, so its compile time would double with
 * every reduction. */
#define D0_TEAM_REDUCE(combine, identity, empty, widener, j, count, expression)                    \
    ({                                                                                             \
        const d0_loop d0_this = d0_begin_loop((count), d0_rng);                                    \
        const long j = 0;                                                                          \
        typedef __typeof__((expression) + widener) d0_type;                                        \
        D0_TEAM_MEMORY;                                                                            \
        d0_type d0_total;                                                                          \
        long d0_start = 0;                                                                         \
        do {                                                                                       \
            const long d0_stop = d0_least(d0_start + D0_TILE, d0_this.d0_count);                   \
            D0_FILL_LANES(combine, identity, j, expression)                                        \
            D0_JOIN_NUMBERS(d0_type, d0_total, d0_work, combine);                                  \
            if (d0_stop == d0_this.d0_count)                                                       \
                D0_PUSH_LAST(d0_work + 2 * D0_LANES, d0_start / D0_TILE, d0_total, combine);       \
            else if (d0_member() == 0)                                                             \
                D0_PUSH(d0_work + 2 * D0_LANES, d0_start / D0_TILE, d0_total, combine);            \
            d0_sync();                                                                             \
            d0_start += D0_TILE;                                                                   \
        } while (d0_start < d0_this.d0_count);                                                     \
        d0_this.d0_count > 0 ? D0_CANONICAL(d0_type, d0_total) : (d0_type)(empty);                 \
    })

#define D0_IS_FLOAT ((d0_type)0.5f != 0)
#define D0_IS_SIGNED ((d0_type)-1 < 0)
#define D0_SIGNED_TOP (~0UL >> (65 - 8 * sizeof(d0_type)))
#define D0_TOP                                                                                     \
    (D0_IS_FLOAT ? (d0_type)INFINITY : D0_IS_SIGNED ? (d0_type)D0_SIGNED_TOP : (d0_type)-1)
#define D0_BOTTOM (D0_IS_FLOAT ? -D0_TOP : D0_IS_SIGNED ? -D0_TOP - 1 : (d0_type)0)

#define d0_sum(j, count, expression)                                                               \
    D0_TEAM_REDUCE(D0_ADD, (d0_type)-0.0f, 0, 0L, j, count, expression)
#define d0_min(j, count, expression)                                                               \
    D0_TEAM_REDUCE(D0_LESSER, D0_TOP, D0_TOP, 0, j, count, expression)
#define d0_max(j, count, expression)                                                               \
    D0_TEAM_REDUCE(D0_GREATER, D0_BOTTOM, D0_BOTTOM, 0, j, count, expression)
