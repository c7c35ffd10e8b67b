/* What every program starts with. The generator defines D0_GROUP: 1 in the CPU shape, where one
 * work-item runs vectorised loops, and the work-group's size in the GPU shape, which shares them.
 * Code that is written with the macros below serves both. */

#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define D0_INLINE static inline __attribute__((always_inline))

/* The generator declares what these stand for. */
#define d0_size(array) d0_size_##array
#define d0_dim(array, axis) d0_dim_##axis##_##array
#define d0_length(array) d0_dim_1_##array
#define d0_index(axis) d0_index_##axis
#define d0_extent(axis) d0_extent_##axis

/* D0_LONE_KERNEL is for work-groups of one. Its hint stops Intel's CPU compiler from vectorising
 * across work-items, which gains nothing there and can crash it. In a fused loop, kernels are
 * functions that cpu/fused.cl calls. */
#ifdef D0_FUSED_PART
#define D0_ENTRY D0_INLINE
#define D0_LONE_KERNEL D0_INLINE
#else
#define D0_ENTRY kernel
#define D0_LONE_KERNEL kernel __attribute__((vec_type_hint(float4)))
#endif

/* Never true, and the first thing that a work-group of one asks. PoCL 7 puts barriers of its own in
 * loops that all work-items take alike, and if a branch leads there, runs a lone work-item twice.
 * After this test it can prove that of no loop. */
#if defined POCL_DEVICE_ADDRESS_BITS && !defined D0_FUSED_PART
#define D0_LONE_STRAY (get_local_id(0) >= get_local_size(0))
#else
#define D0_LONE_STRAY 0
#endif

#if D0_GROUP == 1

#define D0_STRAY D0_LONE_STRAY
/* Without the attribute, newer compilers keep to half of a 512-bit register. */
#define D0_KERNEL D0_LONE_KERNEL __attribute__((min_vector_width(512)))
/* Left alone, PoCL 3 takes eight elements at a time and unrolls nothing. */
#define D0_VECTOR 16
#define D0_VECTOR_LOOP _Pragma("clang loop vectorize_width(16)")
#define D0_TAIL_LOOP _Pragma("clang loop vectorize_width(4) interleave_count(1)")
#define D0_TEAM private
#define D0_MEMBER 0
#define D0_EACH_CELL(i, rows, j, columns)                                                          \
    for (int i = 0; i < (rows); i++)                                                               \
        for (int j = 0; j < (columns); j++)

D0_INLINE void d0_sync(void)
{
}

#else

#define D0_KERNEL kernel __attribute__((reqd_work_group_size(D0_GROUP, 1, 1)))
#define D0_STRAY 0
#define D0_TEAM local
#define D0_MEMBER ((int)get_local_id(0))

D0_INLINE void d0_sync(void)
{
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

#endif

D0_INLINE int d0_member(void)
{
    return D0_MEMBER;
}

/* Which of the launch's `groups` this is, or -1 if the grid has more and this one is idle. Those
 * with work are spread evenly, since a thread takes neighbouring ones. */
D0_INLINE long d0_group(long groups)
{
#if defined D0_FUSED_PART
    return groups; /* its caller passes the group itself */
#elif D0_EVEN_GRIDS
    const ulong all = get_num_groups(0) * get_num_groups(1) * get_num_groups(2);
    const ulong own = (get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) +
                      get_group_id(0);
    return own * groups % all < groups ? own * groups / all : -1;
#else
    return get_group_id(0);
#endif
}

/* A flag of any integer type. `at` is 16 times its first byte, plus its size. */
D0_INLINE bool d0_is_set(global const uchar *flags, long at)
{
    uchar bits = 0;
    for (int i = 0; i < (at & 15); i++)
        bits |= flags[(at >> 4) + i];
    return bits != 0;
}

/* The group that comes at `place` in an order of d0i_scattered_order, which says what its bits are.
 * Order 0 leaves each in its place. */
D0_INLINE long d0_group_at(long place, long order)
{
    const uint blocks = order & 0xffff, stride = order >> 16 & 0xffff;
    const int level = order >> 32;
    const long block = place >> level;
    if (block >= blocks)
        return place;
    return place + ((uint)block * stride % blocks - block) * (1L << level);
}

/* What every kernel starts with. The launch has `d0_groups` of the kernel's groups, from
 * `d0_first_place` of their order on. They are all idle once a loop has halted, or if the flag of
 * d0_when is clear. Either pointer may be null. */
#define D0_GRID                                                                                    \
    long d0_groups, long d0_first_place, long d0_order, global const long *d0_halt,                \
        global const uchar *d0_when, long d0_when_at
#define D0_GROUP_AMONG(groups)                                                                     \
    (D0_STRAY || (d0_halt && *d0_halt) || (d0_when && !d0_is_set(d0_when, d0_when_at))             \
         ? -1                                                                                      \
         : d0_group(groups))
#define D0_OWN_GROUP d0_group_of_launch(D0_GROUP_AMONG(d0_groups), d0_first_place, d0_order)

D0_INLINE long d0_group_of_launch(long own, long first_place, long order)
{
    return own < 0 ? -1 : d0_group_at(first_place + own, order);
}

#define D0_EACH(i, count) for (int i = d0_member(); i < (count); i += D0_GROUP)

D0_INLINE long d0_least(long a, long b)
{
    return a < b ? a : b;
}
