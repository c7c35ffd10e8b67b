#include "shuffle.h"

#include "splitmix.h"

/* Without the lowest 2^64 mod `limit` draws, all remainders are equally likely. */
static uint64_t draw_below(uint64_t *state, uint64_t limit)
{
    uint64_t bits = draw(state);
    while (bits < limit && bits < -limit % limit)
        bits = draw(state);
    return bits % limit;
}

void d0n_shuffle(int64_t *order, int64_t rows, uint64_t seed, int64_t epoch)
{
    uint64_t key = draw(&seed) ^ (uint64_t)epoch;
    uint64_t state = draw(&key);
    for (int64_t i = 0; i < rows; i++) {
        const uint64_t j = draw_below(&state, (uint64_t)i + 1);
        order[i] = i;
        order[i] = order[j];
        order[j] = i;
    }
}
