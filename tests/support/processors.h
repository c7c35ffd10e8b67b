/* Other processors than this machine's, so that any machine runs any tiling. A program that lists
 * processors.c among its sources answers clGetDeviceInfo in place of the loader. */
#ifndef TESTS_SUPPORT_PROCESSORS_H
#define TESTS_SUPPORT_PROCESSORS_H

enum { PROCESSOR_COUNT = 3, OWN_PROCESSOR = -1 };

/* From now on, devices claim that one's registers, cores and cache. */
void pretend_processor(int number);

/* How often a width of registers has been claimed. */
int pretended_answers(void);

#endif
