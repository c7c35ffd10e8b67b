#include "nets.h"

void add_checkpoint_tests(Suite *suite)
{
    (void)suite;
}
