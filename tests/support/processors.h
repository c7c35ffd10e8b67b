/* Other processors than this machine's, so that any machine runs any tiling. A program that lists
 * processors.c among its sources answers clGetDeviceInfo in place of the loader. */
#ifndef TESTS_SUPPORT_PROCESSORS_H
#define TESTS_SUPPORT_PROCESSORS_H

#include "harness.h"

enum {
    OWN_PROCESSOR = -1,
    SIXTEEN_WIDE, /* floats a register */
    FOUR_WIDE,
    EIGHT_WIDE,
    PROCESSOR_COUNT,
    HELD_TO_AVX2 = PROCESSOR_COUNT, /* it has 16, but its driver uses 8 */
};

/* Devices that are opened from now on claim that one's registers, cores and cache. */
void pretend_processor(int number);

/* One such device, in the CPU shape. It asserts that the runtime has taken the claim. */
d0_runtime *open_processor(int number);

#endif
