/* A host of plug-ins: loads a consumer that was built as a module, runs it and unloads it, several
 * times. Each run has a thread of its own, which ends only after the unloading.
 * usage: unloading MODULE */
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 3 };

static _Noreturn void fail(const char *reason)
{
    fprintf(stderr, "unloading: %s\n", reason);
    exit(EXIT_FAILURE);
}

static void *load_run_and_unload(void *path)
{
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    int (*run)(void) = NULL;
    if (!module || !(*(void **)&run = dlsym(module, "main")))
        fail(dlerror());
    if (run() != 0)
        fail("the module fails");
    if (dlclose(module) != 0)
        fail(dlerror());
    if (dlopen(path, RTLD_NOW | RTLD_NOLOAD))
        fail("the module is still loaded");
    if (!dlopen("libdim0.so.0", RTLD_NOW | RTLD_NOLOAD))
        fail("libdim0 is gone, though a driver may yet call it back");
    return NULL;
}

/* Counts all threads, and those that bear dim0's name. */
static int count_threads(int *of_dim0)
{
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        fail("cannot list the threads");
    int count = *of_dim0 = 0;
    for (const struct dirent *task; (task = readdir(tasks));) {
        char path[300], after_prefix = 0;
        snprintf(path, sizeof path, "/proc/self/task/%s/comm", task->d_name);
        FILE *name = task->d_name[0] == '.' ? NULL : fopen(path, "r");
        if (!name)
            continue;
        count++;
        *of_dim0 += fscanf(name, "dim0%c", &after_prefix) == 1;
        fclose(name);
    }
    closedir(tasks);
    return count;
}

/* A thread stays listed for a moment after it has been joined. */
static int await_threads(int most)
{
    for (int i = 0; i < 1000; i++) {
        int of_dim0 = 0;
        const int count = count_threads(&of_dim0);
        if (of_dim0 == 0 && (most == 0 || count <= most))
            return count;
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
    fail("a thread is left behind");
}

int main(int argc, char **argv)
{
    if (argc != 2)
        fail("it needs a module");
    /* The driver and MPI start their threads once, and keep them. */
    int after_first = 0;
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, load_run_and_unload, argv[1]) ||
            pthread_join(thread, NULL))
            fail("cannot run a thread");
        const int count = await_threads(after_first);
        after_first = round == 0 ? count : after_first;
    }
    return 0;
}
