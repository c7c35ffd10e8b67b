/* Prints the array in each file as the dim0 command prints a result, but needs no kernel. */
#include "../../tools/print.h"

#include <dim0/io.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    d0_runtime *runtime = NULL;
    d0_status status = d0_runtime_open(&runtime, NULL);
    for (int i = 1; i < argc && !status; i++) {
        d0_array *array = NULL;
        status = d0_load(&array, runtime, argv[i], D0_SPLIT);
        if (!status)
            status = print_array(array);
    }
    if (status)
        fprintf(stderr, "print_files: %s\n", d0_error_message());
    return d0_runtime_close(&runtime) || status;
}
