/* Results as text on standard output. */
#ifndef TOOLS_PRINT_H
#define TOOLS_PRINT_H

#include <dim0/dim0.h>

/* Prints the fewest digits that read back, as float32 or float64, to the same bits. */
void print_float(double value, d0_type type);

/* Waits for the values and prints them: one a line up to rank 1; above, a line for each run of the
 * last axis, and a blank line between matrices. */
d0_status print_array(d0_array *array);

#endif
