#include "job.h"

void add_loop_tests(TCase *test_case)
{
    (void)test_case;
}
