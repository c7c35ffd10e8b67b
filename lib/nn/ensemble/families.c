/* Which sub-models have equal graphs, and whether those can run as a stack. */
#include "../layers/own.h"
#include "ensemble.h"

static bool tensors_agree(const tensor *a, const tensor *b)
{
    bool agree = a->index == b->index && a->name_count == b->name_count &&
                 a->spec.role == b->spec.role && a->spec.is_filter == b->spec.is_filter &&
                 a->spec.low == b->spec.low && a->spec.high == b->spec.high &&
                 a->spec.is_normal == b->spec.is_normal &&
                 d0a_shapes_equal(a->spec.shape, b->spec.shape);
    for (int i = 0; agree && i < a->name_count; i++)
        agree = strcmp(a->names[i], b->names[i]) == 0;
    return agree;
}

/* Whether they show the same place of their graphs in the same way. */
static bool values_agree(const d0_node *a, const d0_node *b)
{
    return a->holder->index == b->holder->index && a->type == b->type && a->order == b->order &&
           d0a_shapes_equal(d0_node_shape(a), d0_node_shape(b));
}

static bool is_own_layer(const d0_node *node)
{
    return node->kind && node->kind->forward == d0n_own_forward;
}

static bool texts_agree(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Only an own layer's settings hold pointers. */
static bool settings_agree(const d0_node *a, const d0_node *b)
{
    if (!is_own_layer(a))
        return a->settings_bytes == b->settings_bytes &&
               (!a->settings || memcmp(a->settings, b->settings, a->settings_bytes) == 0);
    const own_settings *one = a->settings, *other = b->settings;
    bool agree = one->form == other->form && texts_agree(one->forward, other->forward) &&
                 texts_agree(one->backward, other->backward) &&
                 texts_agree(one->helpers, other->helpers);
    for (int i = 0; agree && i < a->input_count; i++)
        agree = texts_agree(one->inputs[i].value, other->inputs[i].value);
    return agree;
}

static bool nodes_agree(const d0_node *a, const d0_node *b)
{
    if (a == b || !a || !b)
        return a == b;
    bool agree = a->kind == b->kind && strcmp(a->name, b->name) == 0 && values_agree(a, b) &&
                 a->input_count == b->input_count && a->tensor_count == b->tensor_count &&
                 settings_agree(a, b);
    for (int i = 0; agree && i < a->input_count; i++)
        agree = values_agree(a->inputs[i], b->inputs[i]);
    for (int i = 0; agree && i < a->tensor_count; i++)
        agree = tensors_agree(a->tensors[i], b->tensors[i]);
    return agree;
}

/* With the same ends, neither has a node beyond the other's graph. */
static bool outlines_agree(const d0_model *a, const d0_model *b)
{
    bool agree = values_agree(a->output, b->output) && values_agree(a->loss, b->loss);
    for (int i = 0; agree && i < a->pass->count && i < b->pass->count; i++)
        agree = nodes_agree(d0n_pass_node(a, i), d0n_pass_node(b, i));
    return agree;
}

static d0_status found_family(family *self)
{
    const d0_model *outline = self->outline;
    self->inputs = calloc((size_t)outline->pass->count, sizeof(const d0_node *));
    self->shared_numbers = calloc((size_t)outline->tensor_count + 1, sizeof *self->shared_numbers);
    if (!self->inputs || !self->shared_numbers)
        return FAIL_HOST_MEMORY();
    FOR_NODES (state, outline->pass)
        if (is_input(state->node))
            self->inputs[self->input_count++] = state->node;
    for (int i = 0; i < outline->tensor_count; i++)
        self->shared_numbers[i] = -1;
    return D0_OK;
}

d0_status d0n_join_family(submodel *self, d0_ensemble *ensemble, const d0_submodel *given)
{
    d0_model *outline = NULL;
    if (!given->output || !given->loss)
        return FAIL(D0_ERR_ARGUMENT, "its %s is NULL", given->output ? "loss" : "output");
    TRY(d0n_model_outline(&outline, ensemble->runtime, given->output, given->loss));
    FOR_FAMILIES (kin, ensemble)
        if (outlines_agree(kin->outline, outline)) {
            d0n_model_release(outline);
            self->kin = kin;
            kin->count++;
            return D0_OK;
        }
    self->kin = &ensemble->families[ensemble->family_count++];
    *self->kin =
        (family){.outline = outline, .output = given->output, .loss = given->loss, .count = 1};
    return found_family(self->kin);
}

void d0n_family_destroy(family *self)
{
    d0n_stack_destroy(self->stack);
    d0n_model_release(self->outline);
    free(self->inputs);
    free(self->shared_numbers);
}

/* ---- Stacking ---- */

/* Whether some call of `word` may ask for axis 0: its last argument is no other digit. */
static bool asks_for_axis_0(const char *code, const char *word)
{
    for (const char *call = strstr(code, word); call; call = strstr(call + 1, word)) {
        const char *end = strchr(call, ')');
        if (!end || end[-1] < '1' || end[-1] > '9')
            return true;
    }
    return false;
}

static bool counts_rows(const char *code)
{
    return code && (strstr(code, "d0_row") || asks_for_axis_0(code, "d0_index") ||
                    asks_for_axis_0(code, "d0_extent") || asks_for_axis_0(code, "d0_dim"));
}

/* In a stack, d0_row and its kin would count the other members' rows too. */
static bool asks_for_its_row(const d0_node *node)
{
    const own_settings *own = node->settings;
    return is_own_layer(node) &&
           (counts_rows(own->forward) || counts_rows(own->backward) || counts_rows(own->helpers));
}

static bool layer_can_stack(const family *self, const d0_node *node)
{
    const layer_kind *kind = node->kind;
    int shared = 0;
    for (int i = 0; i < node->tensor_count; i++)
        shared += self->shared_numbers[self->outline->tensor_numbers[node->tensors[i]->index]] >= 0;
    if (kind->mixes_rows_in_training || kind->settle || kind->works_on_items ||
        asks_for_its_row(node))
        return false;
    return shared == node->tensor_count || (shared == 0 && kind->can_stack);
}

bool d0n_can_stack(const family *self)
{
    FOR_NODES (state, self->outline->pass)
        if (state->node->lengths || (state->node->kind && !layer_can_stack(self, state->node)))
            return false;
    return self->count > 1;
}
