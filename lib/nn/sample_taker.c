#include "sample_taker.h"
#include "columns.h"
#include "item_sums.h"

/* The arrays have a part's rows. They serve again for the next, so that queued parts take no more
 * memory than one. */
typedef struct taken_tensor {
    int takings;    /* in this part */
    d0_array *sums; /* of one layer; all tensors of a size use those of the first */
    d0_array *tied; /* for norms: the sum over the layers that share it */
} taken_tensor;

struct sample_taker {
    d0_model *model;
    sample_goal goal;
    int64_t rows, unit;
    bool knows_its_needs;  /* from a part in which every layer has run */
    d0_array *result;      /* columns that the loss does not reach are never written, and stay 0 */
    d0_array *last_result; /* which may still be on its way to a file */
    d0_array *squares;
    int squares_added; /* in this part */
    taken_tensor tensors[];
};

static bool takes_squares(const sample_taker *self)
{
    return self->goal != SAMPLE_GRADIENTS && self->goal != SAMPLE_FAULTS_ALONE;
}

/* ---- Arrays ---- */

static d0_status provide(d0_array **array, const sample_taker *self, int64_t elements)
{
    if (*array)
        return D0_OK;
    return d0_array_create_in_grains(array, self->model->runtime, D0_F32,
                                     D0_SHAPE(self->rows, elements), self->unit);
}

static void free_arrays(sample_taker *self)
{
    d0_array_free(&self->result);
    d0_array_free(&self->last_result);
    d0_array_free(&self->squares);
    for (int i = 0; i < self->model->tensor_count; i++) {
        d0_array_free(&self->tensors[i].sums);
        d0_array_free(&self->tensors[i].tied);
    }
}

static int first_parameter_of_size(const d0_model *model, int64_t elements)
{
    int number = 0;
    while (model->tensors[number].column < 0 || model->tensors[number].of->elements != elements)
        number++;
    return number;
}

static int64_t result_width(const sample_taker *self)
{
    return self->goal == SAMPLE_GRADIENTS ? self->model->parameter_count : 1;
}

d0_status d0n_taker_create(sample_taker **taker, d0_model *model, sample_goal goal)
{
    *taker = calloc(1, sizeof **taker + (size_t)model->tensor_count * sizeof(taken_tensor));
    if (!*taker)
        return FAIL_HOST_MEMORY();
    (*taker)->model = model;
    (*taker)->goal = goal;
    return D0_OK;
}

void d0n_taker_free(sample_taker **taker)
{
    if (*taker)
        free_arrays(*taker);
    free(*taker);
    *taker = NULL;
}

int64_t d0n_taker_row_elements(const sample_taker *self)
{
    const d0_model *model = self->model;
    int64_t elements = 2 * result_width(self) + 1;
    for (int i = 0; i < model->tensor_count; i++) {
        const model_tensor *one = &model->tensors[i];
        int arrays = (self->tensors[i].sums != NULL) + (self->tensors[i].tied != NULL);
        if (!self->knows_its_needs && one->column >= 0)
            arrays = (first_parameter_of_size(model, one->of->elements) == i) +
                     (takes_squares(self) && one->uses > 1);
        elements += arrays * one->of->elements;
    }
    return elements;
}

/* ---- Taking ---- */

static d0_status launch_sums(const layer_run *run, d0_array *sums, d0_piece_fn function,
                             d0_args args)
{
    return run->items ? d0n_launch_item_sums(run, sums, function, args)
                      : d0n_launch_row_sums(run, sums, function, args);
}

static d0_status form_sums(d0_array **sums, const layer_run *run, int64_t elements,
                           d0_piece_fn function, d0_args args)
{
    sample_taker *self = run->samples;
    d0_array **kept = &self->tensors[first_parameter_of_size(self->model, elements)].sums;
    TRY(provide(kept, self, elements));
    *sums = *kept;
    return launch_sums(run, *sums, function, args);
}

static d0_status add_squares(sample_taker *self)
{
    return d0n_put_columns(self->result, 0, self->squares, NULL, self->squares_added++ > 0);
}

static d0_status add_squares_of(sample_taker *self, d0_array *sums)
{
    const float scale = self->goal == SAMPLE_SCALED_SQUARES ? SAMPLE_SCALE : 1;
    d0_array *flat = NULL;
    TRY(d0_array_reshape(&flat, self->squares, D0_SHAPE(self->rows)));
    const d0_status status =
        d0n_launch(self->model, D0_ELEMENT, "square = (scale * x) * (scale * x);", NULL,
                   D0_ARGS(d0_in("x", sums), d0_f32("scale", scale),
                           d0_reduced("square", D0_F32, D0_SUM, D0_AXIS_ROWS, flat)));
    d0_array_free(&flat);
    return status ? status : add_squares(self);
}

d0_status d0n_take_samples(const layer_run *run, int tensor, d0_piece_fn function, d0_args args)
{
    sample_taker *self = run->samples;
    const model_tensor *whose = tensor_in(self->model, run->node->tensors[tensor]);
    const tensor_spec *spec = &whose->of->spec;
    const int64_t elements = whose->of->elements;
    taken_tensor *taken = &self->tensors[whose - self->model->tensors];
    const bool adds = taken->takings++ > 0;
    d0_array *sums = NULL;
    if (self->goal == SAMPLE_FAULTS_ALONE || elements == 0)
        return D0_OK;

    if (self->goal == SAMPLE_GRADIENTS) {
        const layer_kind *kind = run->node->kind;
        d0_array *factors = NULL, *values = NULL;
        if (kind->factorise && !run->items && kind->factorise(&factors, &values, run, tensor))
            return factors ? d0n_put_products(self->result, whose->column, factors, values, adds)
                           : d0n_put_columns(self->result, whose->column, values, NULL, adds);
        TRY(form_sums(&sums, run, elements, function, args));
        return d0n_put_columns(self->result, whose->column, sums,
                               spec->is_filter ? &spec->shape : NULL, adds);
    }
    if (whose->uses > 1) {
        TRY(provide(&taken->tied, self, elements));
        if (!adds)
            return launch_sums(run, taken->tied, function, args);
        TRY(form_sums(&sums, run, elements, function, args));
        return d0n_put_columns(taken->tied, 0, sums, NULL, true);
    }
    bool is_done = false;
    if (self->goal == SAMPLE_SQUARES && run->node->kind->square_norms && !run->items)
        TRY(run->node->kind->square_norms(&is_done, run, tensor, self->squares));
    if (is_done)
        return add_squares(self);
    TRY(form_sums(&sums, run, elements, function, args));
    return add_squares_of(self, sums);
}

d0_status d0n_taker_begin(sample_taker *self, int64_t rows, int64_t unit, bool skips_layers)
{
    if (rows != self->rows || skips_layers)
        free_arrays(self);
    d0_array *spare = self->last_result;
    self->last_result = self->result;
    self->result = spare;
    self->knows_its_needs = !skips_layers;
    self->rows = rows;
    self->unit = unit;
    self->squares_added = 0;
    for (int i = 0; i < self->model->tensor_count; i++)
        self->tensors[i].takings = 0;
    if (takes_squares(self))
        TRY(provide(&self->squares, self, 1));
    return provide(&self->result, self, result_width(self));
}

d0_status d0n_taker_end(d0_array **result, sample_taker *self)
{
    for (int i = 0; i < self->model->tensor_count; i++)
        if (self->tensors[i].tied)
            TRY(add_squares_of(self, self->tensors[i].tied));
    *result = self->result;
    return D0_OK;
}
