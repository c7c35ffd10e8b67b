#include "twins.h"
void add_ensemble_fault_tests(Suite *suite)
{
    (void)suite;
}
