/* Consecutive linear layers of a stack, in the CPU shape: a group takes one sub-model through all
 * of them, a block of lines at a time. lib/nn/layers/perceptron.c says what the plan means. The
 * bits are those of a launch for each product. */

enum { MOST_LAYERS = 4, BLOCK = 6 * DEPTH };

typedef struct {
    long ins, outs, weight, bias, rectifies, masks;
} layer;

typedef struct {
    long layers, lines_a_row, width, hidden_width, goes_back, wants_dx;
    long bounds, parameters, gradients, one, x, y, dx, hidden, slopes;
    layer each[MOST_LAYERS];
} perceptron_plan;

typedef struct {
    target c;
    operand a, b;
    long m, n, k;
} product;

D0_INLINE void multiply_whole(product of, float *work)
{
    AS_WRITTEN
    for (long column = 0; column < of.n; column += SHARE_COLUMNS) {
        const operand b = {of.b.at + column * of.b.column, of.b.row, of.b.column};
        multiply(moved(of.c, 0, column), of.a, b, of.m, d0_least(SHARE_COLUMNS, of.n - column),
                 of.k, work);
    }
}

/* What a layer has of one block. Going back, y is its output's gradient. */
typedef struct {
    layer own;
    long lines;
    global float *x, *y, *dx;
} stage;

D0_INLINE product output_of(stage at, global const float *parameters)
{
    return (product){{at.y, at.own.outs, at.own.bias < 0 ? 0 : parameters + at.own.bias, false,
                      at.own.rectifies != 0, 0},
                     {at.x, at.own.ins, 1},
                     {parameters + at.own.weight, 1, at.own.ins},
                     at.lines,
                     at.own.outs,
                     at.own.ins};
}

D0_INLINE product weight_gradient_of(stage at, global float *gradients, bool adds)
{
    return (product){{gradients + at.own.weight, at.own.ins, 0, adds, false, 0},
                     {at.y, 1, at.own.outs},
                     {at.x, at.own.ins, 1},
                     at.own.outs,
                     at.own.ins,
                     at.lines};
}

D0_INLINE product bias_gradient_of(stage at, global float *gradients, global const float *one,
                                   bool adds)
{
    return (product){{gradients + at.own.bias, 0, 0, adds, false, 0},
                     {one, 0, 0},
                     {at.y, at.own.outs, 1},
                     1,
                     at.own.bias < 0 ? 0 : at.own.outs,
                     at.lines};
}

D0_INLINE product input_gradient_of(stage at, global const float *parameters)
{
    return (product){{at.dx, at.own.ins, 0, false, at.own.masks != 0, at.own.masks ? at.x : 0},
                     {at.y, at.own.outs, 1},
                     {parameters + at.own.weight, at.own.ins, 1},
                     at.lines,
                     at.dx ? at.own.ins : 0,
                     at.own.outs};
}

/* A gradient takes the place of its values, which are in the cache, unless it has several blocks of
 * depth, the last of which needs them for the mask. */
D0_INLINE bool overwrites_input(layer own)
{
    return !own.masks || own.outs <= DEPTH;
}

D0_PIECE_KERNEL(perceptron, perceptron_plan plan, global const long *all_bounds,
                global const float *all_parameters, global float *all_gradients,
                global const float *one, global float *x, global float *y, global float *dx,
                global float *hidden, global float *slopes)
{
    D0_FIND_GROUP(own);
    float work[WORK_FLOATS] __attribute__((aligned(64))) = {0};
    global const long *bounds = all_bounds + plan.bounds;
    global const float *parameters = all_parameters + plan.parameters + own * plan.width;
    global float *gradients = all_gradients + plan.gradients + own * plan.width;
    const long first = (bounds[2 * own] - bounds[0]) * plan.lines_a_row;
    const long end = first + bounds[2 * own + 1] * plan.lines_a_row;
    const int last = plan.layers - 1, products = plan.goes_back ? 3 : 1;
    for (long line = first; line < end; line += BLOCK) {
        stage at = {plan.each[0], d0_least(BLOCK, end - line), 0, 0, 0};
        /* One loop for all products, since each copy of their code takes long to compile. */
        AS_WRITTEN
        for (int step = 0; step < plan.layers * products; step++) {
            const int number = plan.goes_back ? last - step / 3 : step;
            long place = line * plan.hidden_width;
            for (int i = 1; i < number; i++)
                place += at.lines * plan.each[i].ins;
            if (step % products == 0) {
                at.own = plan.each[number];
                at.x = number ? hidden + plan.hidden + place : x + plan.x + line * at.own.ins;
                if (number == last)
                    at.y = y + plan.y + line * at.own.outs;
                else if (plan.goes_back)
                    at.y = at.dx;
                else
                    at.y = hidden + plan.hidden + place + (number ? at.lines * at.own.ins : 0);
                if (number > 0)
                    at.dx = overwrites_input(at.own) ? at.x : slopes + plan.slopes + place;
                else
                    at.dx = plan.wants_dx ? dx + plan.dx + line * at.own.ins : 0;
            }
            product of = output_of(at, parameters);
            if (plan.goes_back && step % 3 == 0)
                of = weight_gradient_of(at, gradients, line > first);
            else if (plan.goes_back && step % 3 == 1)
                of = bias_gradient_of(at, gradients, one + plan.one, line > first);
            else if (plan.goes_back)
                of = input_gradient_of(at, parameters);
            multiply_whole(of, work);
        }
    }
}
