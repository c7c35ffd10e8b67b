/* Every group of checks, in the order in which they run. */
#include "check.h"

#ifdef HAVE_NN
#define LIBRARY_GROUPS(X) X("blas", product_checks) X("train", training_checks)
#else
#define LIBRARY_GROUPS(X)
#endif

#define GROUPS(X)                                                                                  \
    X("form", form_checks)                                                                         \
    X("reduce", reduction_checks)                                                                  \
    X("number", number_checks)                                                                     \
    X("random", random_checks)                                                                     \
    X("data", data_checks)                                                                         \
    X("loop", loop_checks)                                                                         \
    LIBRARY_GROUPS(X)                                                                              \
    X("pace", pacing_checks)                                                                       \
    X("speed", speed_checks)

#define DECLARE(name, checks) extern const check checks[];
GROUPS(DECLARE)

#define LIST(name, checks) {name, checks},
const check_group check_groups[] = {GROUPS(LIST){NULL, NULL}};
