/* SplitMix64, for random numbers on the host. */
#ifndef D0N_SPLITMIX_H
#define D0N_SPLITMIX_H

#include <stdint.h>

static inline uint64_t draw(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

/* In [0, 1). */
static inline double draw_uniform(uint64_t *state)
{
    return 0x1p-53 * (double)(draw(state) >> 11);
}

#endif
