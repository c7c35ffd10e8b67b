/* The core's long tier: make check-long-core. Check's CK_* variables pick the tests. */
#include "long.h"

int main(void)
{
    Suite *suite = suite_create("long");
    add_large_tests(suite);
    add_endurance_tests(suite);
    add_property_tests(suite);
    add_streaming_tests(suite);
    return run_tests(srunner_create(suite));
}
