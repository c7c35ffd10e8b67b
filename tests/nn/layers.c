#include "nets.h"

void add_layer_tests(Suite *suite)
{
    (void)suite;
}
