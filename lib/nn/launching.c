/* The launches of layers. */
#include "pass.h"

enum { MOST_ARGS = 32 };

typedef struct kernel_shelf {
    struct kernel_shelf *next;
    d0_form form;
    char *code, *helpers;
    d0_kernel *kernel;
} kernel_shelf;

void d0n_kernels_destroy(kernel_shelf *shelf)
{
    while (shelf) {
        kernel_shelf *next = shelf->next;
        d0_kernel_free(&shelf->kernel);
        free(shelf->code);
        free(shelf->helpers);
        free(shelf);
        shelf = next;
    }
}

/* A kernel that the model keeps, known by its text. `helpers` may be NULL. */
static d0_status find_kernel(d0_kernel **kernel, d0_model *model, d0_form form, const char *code,
                             const char *helpers)
{
    helpers = helpers ? helpers : "";
    for (const kernel_shelf *one = model->kernels; one; one = one->next)
        if (one->form == form && strcmp(one->code, code) == 0 &&
            strcmp(one->helpers, helpers) == 0) {
            *kernel = one->kernel;
            return D0_OK;
        }
    kernel_shelf *added = malloc(sizeof *added);
    if (!added)
        return FAIL_HOST_MEMORY();
    *added = (kernel_shelf){NULL, form, strdup(code), strdup(helpers), NULL};
    const d0_status status =
        added->code && added->helpers
            ? d0_kernel_create(&added->kernel, model->runtime, form, code, helpers)
            : FAIL_HOST_MEMORY();
    if (status != D0_OK) {
        d0n_kernels_destroy(added);
        return status;
    }
    added->next = model->kernels;
    model->kernels = added;
    *kernel = added->kernel;
    return D0_OK;
}

d0_status d0n_launch(d0_model *model, d0_form form, const char *code, const char *helpers,
                     d0_args args)
{
    d0_kernel *kernel = NULL;
    TRY(find_kernel(&kernel, model, form, code, helpers));
    return d0_launch(kernel, args);
}

/* As one argument, since PoCL takes an input and an output that overlap one element at a time. */
d0_status d0n_launch_map(d0_model *model, const char *code, const char *helpers, named_array from,
                         named_array to, d0_args others)
{
    d0_arg all[MOST_ARGS + 2] = {d0_in(from.name, from.array), d0_out(to.name, to.array)};
    for (size_t i = 0; i < others.count; i++)
        all[2 + i] = others.items[i];
    if (from.array != to.array)
        return d0n_launch(model, D0_ELEMENT, code, helpers, d0_args_of(all, 2 + others.count));
    char *in_place = d0a_format("#define %s %s\n%s\n#undef %s", to.name, from.name, code, to.name);
    if (!in_place)
        return FAIL_HOST_MEMORY();
    all[1] = d0_inout(from.name, from.array);
    const d0_status status =
        d0n_launch(model, D0_ELEMENT, in_place, helpers, d0_args_of(all + 1, 1 + others.count));
    free(in_place);
    return status;
}

d0_status d0n_add_arrays(d0_model *model, d0_array *sum, d0_array *a, d0_array *b)
{
    return d0n_launch_map(model, "sum = a + b;", NULL, (named_array){"a", sum == b ? b : a},
                          (named_array){"sum", sum}, D0_ARGS(d0_in("b", sum == b ? a : b)));
}

/* ---- Host functions ---- */

static void release_node(void *node)
{
    d0n_graph_release(((const d0_node *)node)->graph);
}

/* `sums` may be NULL. */
static d0_status launch_in_grains(const layer_run *run, int64_t grain, const d0_arg *sums,
                                  d0_piece_fn function, d0_args args)
{
    d0_arg all[MOST_ARGS + 3];
    size_t count = args.count;
    if (count > MOST_ARGS)
        return FAIL(D0_ERR_ARGUMENT, "a layer's launch takes up to %d arguments", MOST_ARGS);
    memcpy(all, args.items, count * sizeof *all);
    all[count++] = d0_i64("grain", grain);
    if (grain > 0)
        all[count++] = d0_grain(grain);
    if (sums)
        all[count++] = *sums;
    d0n_graph_retain(run->node->graph);
    const d0_status status = d0_launch_function(run->runtime, function, release_node,
                                                (void *)run->node, d0_args_of(all, count));
    if (status != D0_OK)
        d0n_graph_release(run->node->graph);
    return status;
}

int64_t d0n_piece_grain(const d0_piece *piece)
{
    int64_t grain = 0;
    (void)d0_piece_scalar(&grain, sizeof grain, piece, "grain");
    return grain;
}

d0_status d0n_launch_function(const layer_run *run, d0_piece_fn function, d0_args args)
{
    return launch_in_grains(run, run->grain, NULL, function, args);
}

d0_status d0n_launch_sums(const layer_run *run, d0_array *total, d0_piece_fn function, d0_args args)
{
    const d0_arg sums = d0_reduced("sums", D0_F32, D0_SUM, D0_AXIS_0, total);
    return launch_in_grains(run, run->grain, &sums, function, args);
}

d0_status d0n_launch_row_sums(const layer_run *run, d0_array *sums, d0_piece_fn function,
                              d0_args args)
{
    const d0_arg rows = d0_out("sums", sums);
    return launch_in_grains(run, 1, &rows, function, args);
}

/* ---- Gradients ---- */

static d0_status clear_elements(d0_array *flat, int64_t first, int64_t count)
{
    const float zero = 0;
    d0_array *view = NULL;
    if (count == 0)
        return D0_OK;
    TRY(d0_array_view_rows(&view, flat, first, count));
    const d0_status status = d0_array_fill(view, &zero);
    d0_array_free(&view);
    return status;
}

static d0_status launch_sums_within(const layer_run *run, d0_array *total, int64_t first,
                                    int64_t count, d0_piece_fn function, d0_args args)
{
    d0_array *view = NULL;
    TRY(clear_elements(total, 0, first));
    TRY(clear_elements(total, first + count, row_count(d0_array_shape(total)) - first - count));
    TRY(d0_array_view_rows(&view, total, first, count));
    const d0_status status = d0n_launch_sums(run, view, function, args);
    d0_array_free(&view);
    return status;
}

d0_status d0n_launch_gradient_within(const layer_run *run, int tensor, int64_t first, int64_t count,
                                     d0_piece_fn function, d0_args args)
{
    model_tensor *own = tensor_in(run->model, run->node->tensors[tensor]);
    if (!own->has_gradient) {
        own->has_gradient = true;
        return launch_sums_within(run, own->gradient, first, count, function, args);
    }
    if (!own->addend)
        TRY(d0_array_create(&own->addend, run->runtime, D0_F32, D0_SHAPE(own->of->elements),
                            D0_SHARED));
    TRY(launch_sums_within(run, own->addend, first, count, function, args));
    return d0n_add_arrays(run->model, own->gradient, own->gradient, own->addend);
}

d0_status d0n_launch_gradient(const layer_run *run, int tensor, d0_piece_fn function, d0_args args)
{
    if (run->samples)
        return d0n_take_samples(run, tensor, function, args);
    return d0n_launch_gradient_within(run, tensor, 0, run->node->tensors[tensor]->elements,
                                      function, args);
}
