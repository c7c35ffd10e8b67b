#include "nets.h"

void add_image_tests(Suite *suite)
{
    (void)suite;
}
