/* Describes the type of an expression, for lib/kernel/probe.c. The size is in the low bits. */

#define D0_DESCRIBE(type)                                                                          \
    (sizeof(type) | ((type)-1 < 0) << 8 | ((type)0.5f == 0.5f) << 9 | ((type)2 == 1) << 10)

typedef struct {
    long d0_on[8];
} d0_indices;

/* It jumps over every read of its arguments: they are there for the expression to name. */
D0_INLINE int d0_describe(D0_PARAMETERS, long d0_flat, d0_indices d0_at);

kernel void d0_probe(global int *answer)
{
    *answer = d0_describe(D0_ZEROS, 0, (d0_indices){{0}});
}
