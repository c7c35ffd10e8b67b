/* dim0's random streams on the host, written from the manual and the Philox paper. */
#ifndef TESTS_STREAMS_H
#define TESTS_STREAMS_H

#include <stdint.h>

typedef struct philox_block {
    uint32_t x, y, z, w;
} philox_block;

typedef struct philox_key {
    uint32_t x, y;
} philox_key;

philox_block host_philox(philox_block counter, philox_key key);

philox_key stream_key(uint64_t seed, uint32_t stream, int64_t step);
philox_block stream_block(philox_key key, int64_t row, int64_t position, uint32_t draw);

uint64_t block_bits64(philox_block block);
int64_t block_below(philox_block block, int64_t limit);
float block_uniform(philox_block block);
double block_uniform64(philox_block block);

/* Computed in long double: a device differs by the error of its log, sqrt and cospi. */
double block_normal(philox_block block);
double block_normal64(philox_block block);

#endif
