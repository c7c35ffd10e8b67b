#include "indices.h"

#include "../pass.h"

extern const char d0n_cl_nn_indices[];

d0_status d0n_taken_indices(d0_array **indices, const layer_run *run, int input)
{
    return d0n_row_state(indices, run, 0, D0_I32, run->node->inputs[input]->elements);
}

static d0_status copy_checked(const layer_run *run, d0_array *taken, d0_array *given, int64_t last)
{
    TRY(d0n_launch(run->model, D0_TEAM_ROW, d0n_cl_nn_indices, NULL,
                   D0_ARGS(d0_in("given", given), d0_out("taken", taken), d0_i64("last", last),
                           d0n_fault_argument(run))));
    return d0n_note_fault(run);
}

d0_status d0n_take_indices(d0_array **indices, const layer_run *run, int input, int64_t last)
{
    TRY(d0n_taken_indices(indices, run, input));
    if (!run->items)
        return copy_checked(run, *indices, run->inputs[input], last);
    pass_state *pass = run->model->pass;
    layer_run on_items = pass->common;
    on_items.node = run->node;
    return copy_checked(&on_items, state_of(pass, run->node)->row_state[0]->items,
                        state_of(pass, run->node->inputs[input])->value->items, last);
}
