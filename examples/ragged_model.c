#include "ragged_model.h"

#include "try.h"

#include <dim0/dim0.h>
#include <stdlib.h>

/* Nothing is padded, so no layer needs a mask. */
static d0_status add_nodes(d0_node **x, d0_node **loss, d0_graph *graph)
{
    d0_node *labels = NULL;
    TRY(d0_nn_input(x, graph, "entries", D0_F32, D0_SHAPE(D0_RAGGED, ENTRY_FEATURES)));
    TRY(d0_nn_input(&labels, graph, "labels", D0_F32, D0_SHAPE(1)));
    TRY(d0_nn_linear(x, *x, "entry.0", HIDDEN_FEATURES, NULL));
    TRY(d0_nn_relu(x, *x));
    TRY(d0_nn_linear(x, *x, "entry.2", HIDDEN_FEATURES, NULL));
    TRY(d0_nn_attention(x, *x, NULL, "attention", ATTENTION_HEADS, NULL));
    TRY(d0_nn_pool(x, *x, NULL, D0_MEAN));
    TRY(d0_nn_linear(x, *x, "head", 1, NULL));
    return d0_nn_bce_with_logits(loss, *x, labels);
}

d0_status ragged_model_create(d0_model **model, d0_runtime *runtime, uint64_t seed)
{
    d0_model_options options = D0_INIT(d0_model_options);
    options.seed = seed;
    d0_graph *graph = NULL;
    d0_node *logits = NULL, *loss = NULL;
    *model = NULL;
    TRY(d0_graph_create(&graph));
    d0_status status = add_nodes(&logits, &loss, graph);
    if (!status)
        status = d0_model_create(model, runtime, logits, loss, &options);
    d0_graph_free(&graph);
    return status;
}

/* ---- Items ---- */

/* Knuth's MMIX generator, whose high bits are the good ones. */
static int64_t draw_below(uint64_t *state, int64_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((*state >> 32) * (uint64_t)limit >> 32);
}

static void draw_entry(float *entry, bool has_pattern, uint64_t *state)
{
    for (int k = 0; k < ENTRY_FEATURES; k++) {
        const float noise = (float)draw_below(state, 1 << 24) * 0x1p-23F - 1;
        entry[k] = noise + (has_pattern ? 0.5F : 0) * (k % 2 ? 1.0F : -1.0F);
    }
}

static void draw_item(float *entries, float *label, int64_t length, uint64_t *state)
{
    const bool is_positive = length > 0 && draw_below(state, 2);
    const int64_t surely = draw_below(state, length);
    *label = is_positive;
    for (int64_t i = 0; i < length; i++)
        draw_entry(entries + i * ENTRY_FEATURES,
                   is_positive && (i == surely || draw_below(state, 8) == 0), state);
}

d0_status items_draw(item_set *set, int64_t count, int64_t shortest, int64_t longest,
                     uint64_t *state)
{
    *set = (item_set){.count = count,
                      .offsets = calloc((size_t)count + 1, sizeof *set->offsets),
                      .labels = calloc((size_t)count + 1, sizeof *set->labels)};
    if (!set->offsets || !set->labels)
        return d0_error_set(D0_ERR_MEMORY, "out of memory for %lld items", (long long)count);
    int64_t *offsets = set->offsets;
    for (int64_t item = 0; item < count; item++)
        offsets[item + 1] = offsets[item] + shortest + draw_below(state, longest - shortest + 1);
    set->entries = calloc((size_t)offsets[count] + 1, sizeof(float[ENTRY_FEATURES]));
    if (!set->entries)
        return d0_error_set(D0_ERR_MEMORY, "out of memory for %lld entries",
                            (long long)offsets[count]);
    set->entry_bytes = (size_t)offsets[count] * sizeof(float[ENTRY_FEATURES]);
    for (int64_t item = 0; item < count; item++)
        draw_item(set->entries + offsets[item] * ENTRY_FEATURES, &set->labels[item],
                  offsets[item + 1] - offsets[item], state);
    return D0_OK;
}

void items_free(item_set *set)
{
    free(set->offsets);
    free(set->entries);
    free(set->labels);
    *set = (item_set){0};
}

d0_status items_as_dataset(d0_dataset **dataset, d0_runtime *runtime, const item_set *set,
                           const d0_dataset_options *options)
{
    TRY(d0_dataset_create(dataset, runtime, options));
    TRY(d0_dataset_add_ragged(*dataset, "entries", D0_F32,
                              D0_SHAPE(set->count, D0_RAGGED, ENTRY_FEATURES), set->offsets,
                              set->entries, set->entry_bytes, NULL));
    return d0_dataset_add_host(*dataset, "labels", D0_F32, D0_SHAPE(set->count, 1), set->labels,
                               NULL);
}
