// The first example must be valid C++ as it stands.
#include "../../examples/first.c"
