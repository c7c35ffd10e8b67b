#include "tensor.h"

static const char CHECKPOINT_PREFIX[] = "optimizer.";

/* What a layer's tensor will be. Its memory is taken before anything changes. */
typedef struct claim {
    char *name; /* NULL if the tensor has it already */
    tensor *of;
    bool is_new;
} claim;

bool d0n_tensor_is_named(const tensor *self, const char *name)
{
    for (int i = 0; i < self->name_count; i++)
        if (strcmp(self->names[i], name) == 0)
            return true;
    return false;
}

static tensor *find(const tensor_list *all, const char *name)
{
    for (int i = 0; i < all->count; i++)
        if (d0n_tensor_is_named(all->items[i], name))
            return all->items[i];
    return NULL;
}

static void destroy(tensor *self)
{
    for (int i = 0; i < self->name_count; i++)
        free(self->names[i]);
    free(self->names);
    free(self);
}

void d0n_tensors_cut_back(tensor_list *all, int count)
{
    while (all->count > count)
        destroy(all->items[--all->count]);
}

void d0n_tensors_destroy(tensor_list *all)
{
    d0n_tensors_cut_back(all, 0);
    free(all->items);
}

static d0_status share(claim *self, tensor *earlier, const char *name, const tensor_spec *spec)
{
    if (!earlier)
        return FAIL(D0_ERR_ARGUMENT, "there is no tensor '%s' to share", name);
    if (!d0a_shapes_equal(earlier->spec.shape, spec->shape))
        return FAIL(D0_ERR_SHAPE, "'%s' has the shape %s, but this layer needs %s", name,
                    d0a_shape_text(earlier->spec.shape).chars, d0a_shape_text(spec->shape).chars);
    if (earlier->spec.role != spec->role || earlier->spec.is_filter != spec->is_filter)
        return FAIL(D0_ERR_ARGUMENT, "'%s' belongs to another kind of layer", name);
    self->of = earlier;
    return D0_OK;
}

static d0_status create(claim *self, const tensor_spec *spec)
{
    int64_t elements = 0;
    TRY(d0n_count_elements(&elements, spec->shape, self->name));
    self->of = calloc(1, sizeof *self->of);
    if (!self->of)
        return FAIL_HOST_MEMORY();
    self->is_new = true;
    self->of->spec = *spec;
    self->of->spec.suffix = NULL;
    self->of->elements = elements;
    return D0_OK;
}

static d0_status make_claim(claim *self, const tensor_list *all, const layer_spec *layer, int which)
{
    const tensor_spec *spec = &layer->tensors[which];
    self->name =
        d0a_format("%s%s%s", layer->name, *layer->name && *spec->suffix ? "." : "", spec->suffix);
    if (!self->name)
        return FAIL_HOST_MEMORY();
    if (strncmp(self->name, CHECKPOINT_PREFIX, strlen(CHECKPOINT_PREFIX)) == 0)
        return FAIL(D0_ERR_ARGUMENT, "names under '%s' are kept for checkpoints",
                    CHECKPOINT_PREFIX);
    tensor *namesake = find(all, self->name);
    const char *tied = which == 0 ? layer->tied_weight : NULL;
    if (layer->reuses) {
        TRY(share(self, namesake, self->name, spec));
        if (tied && !d0n_tensor_is_named(self->of, tied))
            return FAIL(D0_ERR_ARGUMENT, "'%s' is not tied to '%s'", self->name, tied);
        free(self->name);
        self->name = NULL;
        return D0_OK;
    }
    if (namesake)
        return FAIL(D0_ERR_ARGUMENT,
                    "there is a tensor '%s' already; choose another name, or share it by D0_REUSE",
                    self->name);
    TRY(tied ? share(self, find(all, tied), tied, spec) : create(self, spec));
    char **names = realloc(self->of->names, (size_t)(self->of->name_count + 1) * sizeof *names);
    if (!names)
        return FAIL_HOST_MEMORY();
    self->of->names = names;
    return D0_OK;
}

static d0_status make_claims(claim *claims, tensor_list *all, const layer_spec *spec)
{
    tensor **items = realloc(all->items, (size_t)(all->count + MOST_TENSORS) * sizeof(tensor *));
    if (!items)
        return FAIL_HOST_MEMORY();
    all->items = items;
    for (int i = 0; i < spec->tensor_count; i++)
        TRY(make_claim(&claims[i], all, spec, i));
    return D0_OK;
}

static void withdraw(claim *self)
{
    free(self->name);
    if (self->is_new)
        destroy(self->of);
}

d0_status d0n_tensors_assign(d0_node *node, tensor_list *all, const layer_spec *spec)
{
    claim claims[MOST_TENSORS] = {0};
    const d0_status status = make_claims(claims, all, spec);
    for (claim *one = claims; one < claims + spec->tensor_count; one++) {
        if (status != D0_OK) {
            withdraw(one);
            continue;
        }
        if (one->name)
            one->of->names[one->of->name_count++] = one->name;
        if (one->is_new) {
            one->of->index = all->count;
            all->items[all->count++] = one->of;
        }
        node->tensors[node->tensor_count++] = one->of;
    }
    return status;
}

static void reorder(float *to, const float *from, const tensor *self, bool to_pytorch)
{
    if (!self->spec.is_filter) {
        memcpy(to, from, (size_t)self->elements * sizeof *to);
        return;
    }
    const int64_t *dims = self->spec.shape.dims;
    const int64_t outs = dims[0], ins = dims[1], taps = dims[2] * dims[3];
    for (int64_t in = 0; in < ins; in++)
        for (int64_t out = 0; out < outs; out++)
            for (int64_t tap = 0; tap < taps; tap++) {
                const int64_t theirs = (out * ins + in) * taps + tap;
                const int64_t ours = (tap * ins + in) * outs + out;
                to[to_pytorch ? theirs : ours] = from[to_pytorch ? ours : theirs];
            }
}

void d0n_to_pytorch(float *theirs, const float *ours, const tensor *self)
{
    reorder(theirs, ours, self, true);
}

void d0n_from_pytorch(float *ours, const float *theirs, const tensor *self)
{
    reorder(ours, theirs, self, false);
}
