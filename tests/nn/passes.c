#include "nets.h"

void add_pass_tests(Suite *suite)
{
    (void)suite;
}
