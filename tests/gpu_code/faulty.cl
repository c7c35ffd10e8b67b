/* Kernels that check_registers.py must refuse. */

/* Volatile accesses keep their order, so all 320 values are live at once. No chip has that many
 * registers for each work-item of so large a group. */
kernel __attribute__((reqd_work_group_size(1024, 1, 1))) void
spills(global volatile float16 *values)
{
    float16 held[20];
    values += get_local_id(0);
#pragma unroll
    for (int i = 0; i < 20; i++)
        held[i] = *values;
#pragma unroll
    for (int i = 20; i-- > 0;)
        *values = held[i];
}

kernel void uses_stack(global int *values)
{
    int counts[1024];
    for (int i = 0; i < values[0]; i++)
        counts[values[i]] = i;
    values[0] = counts[values[get_local_id(0)]];
}

static __attribute__((noinline)) float squared(float value)
{
    return value * value;
}

kernel void calls(global float *values)
{
    *values = squared(*values);
}
