#include "streams.h"

#include <math.h>

philox_block host_philox(philox_block counter, philox_key key)
{
    for (int round = 0; round < 10; round++) {
        uint64_t first = UINT64_C(0xD2511F53) * counter.x;
        uint64_t second = UINT64_C(0xCD9E8D57) * counter.z;
        counter = (philox_block){(uint32_t)(second >> 32) ^ counter.y ^ key.x, (uint32_t)second,
                                 (uint32_t)(first >> 32) ^ counter.w ^ key.y, (uint32_t)first};
        key.x += 0x9E3779B9;
        key.y += 0xBB67AE85;
    }
    return counter;
}

philox_key stream_key(uint64_t seed, uint32_t stream, int64_t step)
{
    philox_block counter = {(uint32_t)step, (uint32_t)((uint64_t)step >> 32), stream, 0};
    philox_block block = host_philox(counter, (philox_key){(uint32_t)seed, (uint32_t)(seed >> 32)});
    return (philox_key){block.x, block.y};
}

philox_block stream_block(philox_key key, int64_t row, int64_t position, uint32_t draw)
{
    uint32_t high = (uint32_t)((position >> 32) << 16 | (row >> 32));
    return host_philox((philox_block){draw, (uint32_t)position, (uint32_t)row, high}, key);
}

uint64_t block_bits64(philox_block block)
{
    return (uint64_t)block.y << 32 | block.x;
}

int64_t block_below(philox_block block, int64_t limit)
{
    __extension__ typedef unsigned __int128 wide;
    return (int64_t)((wide)block_bits64(block) * (uint64_t)limit >> 64);
}

float block_uniform(philox_block block)
{
    return (float)(block.x >> 8) * 0x1p-24F;
}

double block_uniform64(philox_block block)
{
    return (double)(block_bits64(block) >> 11) * 0x1p-53;
}

static philox_block second_half(philox_block block)
{
    return (philox_block){block.z, block.w, 0, 0};
}

static double box_muller(long double first, long double second)
{
    return (double)(sqrtl(-2 * logl(1 - first)) * cosl(2 * acosl(-1) * second));
}

double block_normal(philox_block block)
{
    return box_muller(block_uniform(block), block_uniform(second_half(block)));
}

double block_normal64(philox_block block)
{
    return box_muller(block_uniform64(block), block_uniform64(second_half(block)));
}
