/* npy_echo IN OUT [IN OUT]...: loads each IN, and saves it as OUT, or prints it if OUT is "-".
 * It launches no kernel, so tests can try every type and layout without compiling one for each. */
#include "../../tools/npy/npy.h"
#include "../../tools/print.h"

#include <stdio.h>
#include <string.h>

static d0_status save(d0_array *array, const char *path)
{
    output_file *output = NULL;
    d0_status status = output_open(&output, path);
    if (!status)
        status = npy_save(output, array);
    if (!status)
        status = output_commit(&output);
    output_discard(&output);
    return status;
}

static d0_status echo(d0_runtime *runtime, const char *in, const char *out)
{
    npy_file *file = NULL;
    d0_array *array = NULL;
    d0_status status = npy_open(&file, in);
    if (!status)
        status = npy_to_array(&array, &file, runtime, D0_SPLIT);
    if (!status)
        status = strcmp(out, "-") == 0 ? print_array(array) : save(array, out);
    d0_array_free(&array);
    npy_close(&file);
    return status;
}

int main(int argc, char **argv)
{
    d0_runtime *runtime = NULL;
    d0_status status = d0_runtime_open(&runtime, NULL);
    for (int i = 1; i + 1 < argc && !status; i += 2)
        status = echo(runtime, argv[i], argv[i + 1]);
    if (status)
        fprintf(stderr, "npy_echo: %s\n", d0_error_message());
    return d0_runtime_close(&runtime) || status;
}
