/* What the kernels of d0_piece_enqueue are written with. */

#define D0_PIECE_KERNEL(name, ...) D0_KERNEL void name(long d0_groups, __VA_ARGS__)

#define D0_FIND_GROUP(group)                                                                       \
    const long group = D0_STRAY ? -1 : d0_group(d0_groups);                                        \
    if (group < 0)                                                                                 \
    return
