#include "nets.h"
#include "together.h"

int main(void)
{
    Suite *suite = suite_create("nn");
    add_pass_tests(suite);
    add_model_tests(suite);
    add_item_tests(suite);
    add_embedding_tests(suite);
    add_ragged_pass_tests(suite);
    add_layer_tests(suite);
    add_own_loss_tests(suite);
    add_image_tests(suite);
    add_attention_tests(suite);
    add_last_axis_tests(suite);
    add_optimizer_tests(suite);
    add_dataset_tests(suite);
    add_checkpoint_tests(suite);
    add_fixture_tests(suite);
    add_ensemble_checkpoint_tests(suite);
    add_rank_tests(suite);
    add_sample_tests(suite);
    add_ensemble_tests(suite);
    add_ensemble_fault_tests(suite);
    add_ragged_sample_tests(suite);
    add_ragged_dataset_tests(suite);
    add_ensemble_layer_tests(suite);
    const int status = run_together(suite, run_tests_beside_context);
    release_kept_programs();
    return status;
}
