/* Counter-based random numbers: Philox4x32-10, of Salmon, Moraes, Dror and Shaw (SC11). It is
 * written on scalars, so that a loop over elements vectorises. */

typedef struct {
    uint x, y, z, w;
} d0_block;

typedef struct {
    d0_block key; /* x and y */
    long row, position;
    uint d0_draws;
} d0_generator;

D0_INLINE d0_block d0_encrypt(d0_block block, uint key_low, uint key_high)
{
#pragma unroll
    for (int turn = 0; turn < 10; turn++) {
        const ulong even = (ulong)block.x * 0xD2511F53U;
        const ulong odd = (ulong)block.z * 0xCD9E8D57U;
        block = (d0_block){(uint)(odd >> 32) ^ block.y ^ key_low, (uint)odd,
                           (uint)(even >> 32) ^ block.w ^ key_high, (uint)even};
        key_low += 0x9E3779B9U;
        key_high += 0xBB67AE85U;
    }
    return block;
}

D0_INLINE uint4 d0_philox(uint4 counter, uint2 key)
{
    const d0_block block =
        d0_encrypt((d0_block){counter.x, counter.y, counter.z, counter.w}, key.x, key.y);
    return (uint4)(block.x, block.y, block.z, block.w);
}

/* Seed, stream and step do not fit beside row, position and draw, so they go into the key. */
D0_INLINE d0_block d0_launch_key(ulong seed, uint stream, ulong moment)
{
    return d0_encrypt((d0_block){(uint)moment, (uint)(moment >> 32), stream, 0}, (uint)seed,
                      (uint)(seed >> 32));
}

D0_INLINE d0_block d0_draw(d0_generator *from)
{
    const uint high = (uint)(from->position >> 32) << 16 | (uint)(from->row >> 32);
    return d0_encrypt((d0_block){from->d0_draws++, (uint)from->position, (uint)from->row, high},
                      from->key.x, from->key.y);
}

D0_INLINE ulong d0_join(uint low, uint high)
{
    return (ulong)high << 32 | low;
}

D0_INLINE ulong d0_to_bits64(d0_block block)
{
    return d0_join(block.x, block.y);
}

D0_INLINE long d0_to_below(d0_block block, ulong bound)
{
    return mul_hi(d0_to_bits64(block), bound);
}

D0_INLINE float d0_to_unit(uint bits)
{
    return (float)(int)(bits >> 8) * 0x1p-24f;
}

D0_INLINE float d0_to_normal(d0_block block)
{
    return sqrt(-2 * log(1 - d0_to_unit(block.x))) * cospi(2 * d0_to_unit(block.z));
}

#ifdef cl_khr_fp64
D0_INLINE double d0_to_unit64(ulong bits)
{
    return (double)(long)(bits >> 11) * 0x1p-53;
}

D0_INLINE double d0_to_normal64(d0_block block)
{
    return sqrt(-2 * log(1 - d0_to_unit64(d0_to_bits64(block)))) *
           cospi(2 * d0_to_unit64(d0_join(block.z, block.w)));
}
#endif

#define d0_bits() (d0_draw(d0_rng).x)
#define d0_bits64() d0_to_bits64(d0_draw(d0_rng))
#define d0_below(bound) d0_to_below(d0_draw(d0_rng), (bound))
#define d0_uniform() d0_to_unit(d0_bits())
#define d0_uniform64() d0_to_unit64(d0_bits64())
#define d0_normal() d0_to_normal(d0_draw(d0_rng))
#define d0_normal64() d0_to_normal64(d0_draw(d0_rng))
