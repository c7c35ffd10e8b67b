#include "nets.h"

void add_sample_tests(Suite *suite)
{
    (void)suite;
}
