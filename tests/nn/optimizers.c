#include "nets.h"

void add_optimizer_tests(Suite *suite)
{
    (void)suite;
}
