#include "nets.h"

void add_dataset_tests(Suite *suite)
{
    (void)suite;
}
