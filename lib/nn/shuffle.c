#include "shuffle.h"

/* SplitMix64. */
static uint64_t draw(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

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
