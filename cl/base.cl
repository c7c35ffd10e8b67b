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
#define d0_index(axis) d0_index_##axis
#define d0_extent(axis) d0_extent_##axis

/* For work-groups of one. The hint stops Intel's CPU compiler from vectorising across work-items,
 * which gains nothing there and can crash it. */
#define D0_LONE_KERNEL kernel __attribute__((vec_type_hint(float4)))

#if D0_GROUP == 1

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
#define D0_TEAM local
#define D0_MEMBER ((int)get_local_id(0))
#define D0_EACH_CELL(i, rows, j, columns)                                                          \
    for (int d0_cell = d0_member(), i, j;                                                          \
         i = (uint)d0_cell / (uint)(columns), j = d0_cell - i * (columns), i < (rows);             \
         d0_cell += D0_GROUP)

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
#if D0_EVEN_GRIDS
    const ulong all = get_num_groups(0) * get_num_groups(1) * get_num_groups(2);
    const ulong own = (get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) +
                      get_group_id(0);
    return own * groups % all < groups ? own * groups / all : -1;
#else
    return get_group_id(0);
#endif
}

#define D0_EACH(i, count) for (int i = d0_member(); i < (count); i += D0_GROUP)

D0_INLINE long d0_least(long a, long b)
{
    return a < b ? a : b;
}
