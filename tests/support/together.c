#include "together.h"

#include <dim0/extend.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static cl_context lasting_context;

int run_tests_beside_context(SRunner *runner)
{
    cl_platform_id platform;
    cl_device_id device;
    if (srunner_fork_status(runner) == CK_NOFORK &&
        clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS &&
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS)
        lasting_context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    const int status = run_tests(runner);
    if (lasting_context)
        clReleaseContext(lasting_context);
    return status;
}

int lasting_contexts(void)
{
    return lasting_context != NULL;
}

int run_together(Suite *suite, int (*run)(SRunner *))
{
    SRunner *runner = srunner_create(suite);
    if (getenv("CK_FORK"))
        return run(runner);
    const pid_t child = fork();
    if (child == 0) {
        srunner_set_fork_status(runner, CK_NOFORK);
        return run(runner);
    }
    int status = -1;
    if (child > 0 && waitpid(child, &status, 0) == child && status == 0) {
        srunner_free(runner);
        return EXIT_SUCCESS;
    }
    puts("One failure can cause others, so here is each test in a process of its own.");
    fflush(stdout);
    run(runner);
    return EXIT_FAILURE;
}
