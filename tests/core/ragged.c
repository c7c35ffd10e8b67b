#include "core.h"

void add_ragged_tests(Suite *suite)
{
    (void)suite;
}
