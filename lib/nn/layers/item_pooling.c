/* From an item's entries to one row, and back: pooling and repeating are each other's gradient. */
#include "../layer.h"

extern const char d0n_cl_nn_item_pool[], d0n_cl_nn_item_spread[];

typedef enum direction { TO_ROWS, TO_ENTRIES } direction;

/* `mask` may be NULL. */
static d0_status launch(const layer_run *run, direction way, d0_array *entries, d0_array *rows,
                        d0_array *mask)
{
    const d0_op op = run->node->settings ? *(const d0_op *)run->node->settings : D0_SUM;
    const bool pools = way == TO_ROWS;
    d0_array *chosen = NULL; /* the entry of each maximum */
    TRY(d0n_row_state(&chosen, run, 0, D0_I32, op == D0_MAX ? run->node->elements : 1));
    d0_array *source = pools ? entries : rows; /* it also stands in for a mask, unread */
    return d0n_launch(
        run->model, D0_TEAM_ROW, pools ? d0n_cl_nn_item_pool : d0n_cl_nn_item_spread, NULL,
        D0_ARGS(pools ? d0_in("x", entries) : d0_out("x", entries),
                pools ? d0_out("y", rows) : d0_in("y", rows),
                pools ? d0_out("chosen", chosen) : d0_in("chosen", chosen),
                d0_in("mask", mask ? mask : source), d0_i32("is_masked", mask != NULL),
                d0_i32("is_mean", op == D0_MEAN), d0_i32("is_max", op == D0_MAX)));
}

/* The second input, a mask or lengths, has no slope. */
static d0_status clear_second_gradient(const layer_run *run)
{
    const float zero = 0;
    return run->input_gradients[1] ? d0_array_fill(run->input_gradients[1], &zero) : D0_OK;
}

/* ---- Pooling ---- */

static d0_status pool_forward(const layer_run *run)
{
    return launch(run, TO_ROWS, run->inputs[0], run->output, run->inputs[1]);
}

static d0_status pool_backward(const layer_run *run)
{
    if (run->input_gradients[0])
        TRY(launch(run, TO_ENTRIES, run->input_gradients[0], run->output_gradient, run->inputs[1]));
    return clear_second_gradient(run);
}

static const layer_kind POOL = {
    .name = "pool", .works_on_items = true, .forward = pool_forward, .backward = pool_backward};

static const layer_kind MASKED_POOL = {.name = "pool",
                                       .keeps_inputs = true,
                                       .works_on_items = true,
                                       .forward = pool_forward,
                                       .backward = pool_backward};

static d0_status check_padded(const d0_node *x, const d0_node *mask)
{
    if (x->shape.rank == 0)
        return FAIL(D0_ERR_SHAPE, "pool: '%s' is not ragged, and has no axis of entries", x->name);
    if (mask && (mask->lengths || !d0a_shapes_equal(mask->shape, D0_SHAPE(x->shape.dims[0]))))
        return FAIL(
            D0_ERR_SHAPE, "pool: '%s' has %" PRId64 " entries, but the mask '%s' has the shape %s",
            x->name, x->shape.dims[0], mask->name, d0a_shape_text(d0_node_shape(mask)).chars);
    return D0_OK;
}

d0_status d0_nn_pool(d0_node **y, d0_node *x, d0_node *mask, d0_op op)
{
    TRY(d0n_check_input(x, POOL.name, -1));
    if (op != D0_SUM && op != D0_MEAN && op != D0_MAX)
        return FAIL(D0_ERR_ARGUMENT, "pool: the operation must be D0_SUM, D0_MEAN or D0_MAX");
    if (x->lengths && mask)
        return FAIL(D0_ERR_ARGUMENT, "pool: '%s' is ragged, so it takes no mask", x->name);
    if (!x->lengths)
        TRY(check_padded(x, mask));
    return d0n_add_layer(
        y, &(layer_spec){.kind = mask ? &MASKED_POOL : &POOL,
                         .inputs = (d0_node *[]){x, mask},
                         .input_count = mask ? 2 : 1,
                         .order = x->lengths ? x->order : PLAIN,
                         .shape = x->lengths ? x->shape : without_first_axis(x->shape),
                         .settings = &op,
                         .settings_bytes = sizeof op});
}

/* ---- Repeating ---- */

static d0_status repeat_forward(const layer_run *run)
{
    return launch(run, TO_ENTRIES, run->output, run->inputs[0], NULL);
}

static d0_status repeat_backward(const layer_run *run)
{
    if (run->input_gradients[0])
        TRY(launch(run, TO_ROWS, run->output_gradient, run->input_gradients[0], NULL));
    return clear_second_gradient(run);
}

static const layer_kind REPEAT = {.name = "repeat",
                                  .works_on_items = true,
                                  .forward = repeat_forward,
                                  .backward = repeat_backward};

d0_status d0_nn_repeat(d0_node **y, d0_node *x, d0_node *like)
{
    TRY(d0n_check_input(x, REPEAT.name, -1));
    REQUIRE(like);
    if (x->lengths || !like->lengths)
        return FAIL(D0_ERR_SHAPE, "repeat takes a dense node and a ragged one, but '%s' is %s",
                    x->lengths ? x->name : like->name, x->lengths ? "ragged" : "dense");
    /* It reads the input that `like` has its lengths from, so `like` need not be computed. */
    return d0n_add_layer(y, &(layer_spec){.kind = &REPEAT,
                                          .inputs = (d0_node *[]){x, (d0_node *)like->lengths},
                                          .input_count = 2,
                                          .shape = x->shape,
                                          .lengths = like->lengths});
}
