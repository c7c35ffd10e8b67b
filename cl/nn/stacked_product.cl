/* c = a b + bias for each sub-model of a stack, whose number of lines is m or k of its product. */

D0_PIECE_KERNEL(stacked_product, stacked_plan plan, global const long *all_bounds,
                global const float *all_a, global const float *all_b, global float *all_c,
                global const float *all_bias, global const float *all_gate)
{
#if D0_GROUP == 1
    D0_FIND_GROUP(group);
    float work[WORK_FLOATS] __attribute__((aligned(64))) = {0};
#else
    local float work[WORK_FLOATS];
    D0_FIND_GROUP(group);
#endif
    global const long *bounds = all_bounds + plan.bounds;
    const long own = group / plan.across / plan.down;
    const long line = (bounds[2 * own] - bounds[0]) * plan.lines_a_row;
    const long lines = bounds[2 * own + 1] * plan.lines_a_row;
    const long m = plan.m ? plan.m : lines, k = plan.k ? plan.k : lines;
    const long column = group % plan.across * SHARE_COLUMNS;
    for (long row = group / plan.across % plan.down * SHARE_ROWS; row < m;
         row += plan.down * SHARE_ROWS) {
        const operand a = {all_a + place(plan.a, own, line, row, 0), plan.a.row, plan.a.column};
        const operand b = {all_b + place(plan.b, own, line, 0, column), plan.b.row, plan.b.column};
        const target c = {all_c + place(plan.c, own, line, row, column),
                          plan.c.row,
                          all_bias ? all_bias + place(plan.bias, own, 0, 0, column) : 0,
                          plan.adds != 0,
                          plan.rectifies != 0,
                          all_gate ? all_gate + place(plan.gate, own, line, row, column) : 0};
        multiply(c, a, b, d0_least(SHARE_ROWS, m - row), d0_least(SHARE_COLUMNS, plan.n - column),
                 k, work);
    }
}
