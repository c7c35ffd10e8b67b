#include "blas.h"
#include "together.h"

#include <stdlib.h>

int main(void)
{
    const bool is_simulated = getenv("OPENCL_LAYERS") != NULL;
    Suite *suite = suite_create("blas");
    /* First, so that its first test meets a CLBlast that has never been called. */
    if (is_simulated)
        add_clblast_tests(suite);
    add_products_to(add_case(suite, "products", NULL));
    add_pieces_to(add_case(suite, "pieces", NULL));
    add_vector_tests(suite);
    add_refusal_tests(suite);
    add_kernel_tests(suite);
    add_extending_tests(suite);
    /* Last, since the tuning that they leave would have CLBlast compile everything again. */
    if (is_simulated)
        add_large_matrix_tests(suite);
    /* The tests of CLBlast count the contexts. */
    return run_together(suite, is_simulated ? run_tests : run_tests_beside_context);
}
