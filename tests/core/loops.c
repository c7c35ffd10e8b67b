#include "core.h"

void add_loops_tests(Suite *suite)
{
    (void)suite;
}
