/* Helpers of the ledger's kernels. lib/nn/ledger.c says how its arrays are laid out. */

typedef struct {
    long node; /* -1 for the loss */
    long pass, row, value;
} fault;

void enter_fault(global long *counts, fault found)
{
    global long *entry = counts + 4;
    entry[0] = found.node;
    entry[1] = found.pass;
    entry[2] = found.row;
    entry[3] = found.value;
}

/* sum[1] collects what sum[0] rounds off, since not every device has float64. */
void add_exactly(global float *sum, float term)
{
    const float total = sum[0] + term;
    const float taken = total - sum[0];
    sum[1] += (sum[0] - (total - taken)) + (term - taken);
    sum[0] = total;
}
