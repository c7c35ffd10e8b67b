#include "soak.h"

/* SplitMix64. */
uint64_t roll(dice *self)
{
    uint64_t bits = self->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

int64_t below(dice *self, int64_t limit)
{
    return (int64_t)(roll(self) % (uint64_t)limit);
}

bool one_in(dice *self, int64_t count)
{
    return below(self, count) == 0;
}

int64_t any_size(dice *self, int64_t most)
{
    const int halvings = one_in(self, 2) ? 0 : (int)below(self, 12);
    return 1 + (below(self, most) >> halvings);
}
