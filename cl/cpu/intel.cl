/* What Intel's compiler for CPUs needs, in either shape. */

#ifdef __INTEL_LLVM_COMPILER

/* It vectorises loops before it inlines OpenCL's built-in functions, so one call keeps a whole loop
 * scalar. These stand in for some whose results are exact. With enable_if, each wins over the
 * overload of its own type in the compiler's header, and leaves the others alone. */
#ifdef _OPENCL_H_
#define D0_BUILT_IN D0_INLINE __attribute__((overloadable, enable_if(1, "")))

#define D0_DEFINE_BUILT_INS(type, suffix)                                                          \
    D0_BUILT_IN type fabs(type x)                                                                  \
    {                                                                                              \
        return __builtin_fabs##suffix(x);                                                          \
    }                                                                                              \
    D0_BUILT_IN type sqrt(type x)                                                                  \
    {                                                                                              \
        return __builtin_sqrt##suffix(x);                                                          \
    }                                                                                              \
    D0_BUILT_IN type fma(type x, type y, type z)                                                   \
    {                                                                                              \
        return __builtin_fma##suffix(x, y, z);                                                     \
    }                                                                                              \
    D0_BUILT_IN type fmin(type x, type y)                                                          \
    {                                                                                              \
        return y < x || x != x ? y : x;                                                            \
    }                                                                                              \
    D0_BUILT_IN type fmax(type x, type y)                                                          \
    {                                                                                              \
        return x < y || x != x ? y : x;                                                            \
    }

D0_DEFINE_BUILT_INS(float, f)
#ifdef cl_khr_fp64
D0_DEFINE_BUILT_INS(double, )
#endif
#endif

/* It vectorises a running sum or product of floats, and so reorders it, although nothing allows
 * that. Operations that may trap are left in their order. But no loop that compares them is
 * vectorised, so this comes only before user's code that has loops, and before the GPU shape, whose
 * lanes are running sums. */
#define D0_KEEP_ORDER _Pragma("clang fp exceptions(maytrap)")
#if D0_GROUP > 1
D0_KEEP_ORDER
#endif

#else
#define D0_KEEP_ORDER
#endif
