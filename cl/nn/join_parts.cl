/* Adds further parts of a sum, `count` values each, to the first. A CPU's group takes a stretch. */
D0_PIECE_KERNEL(join_parts, global float *restrict sums, long sums_at,
                global const float *restrict parts, long parts_at, long count, long others)
{
    D0_FIND_GROUP(group);
    const long first = count * group / d0_groups, end = count * (group + 1) / d0_groups;
    for (long part = 0; part < others; part++)
        for (long i = first; i < end; i++)
            sums[sums_at + i] += parts[parts_at + part * count + i];
}
