/* The dim0 command: its help, and the choice of subcommand. */
#include "command.h"
#include "common/interrupt.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char expression_help[] =
    "EXPR is OpenCL C for one element, such as 'fabs(a * w - b)'. Its type follows C.\n"
    "  NAME=FILE      binds NAME to an array: .npy, .npz, Zarr, safetensors, IDX or CIFAR-10\n"
    "  NAME=FILE:KEY  picks one member of the file; 'dim0 info FILE' lists them\n"
    "  NAME=NUMBER    binds a scalar: 3 is int32, 3L int64, 0.5 float64, 0.5f float32\n"
    "  --split NAME   matches NAME from dimension 0 on, and cuts its rows over the devices\n"
    "  --shared NAME  matches NAME from the last axis back, and gives each device all of it\n"
    "  --mpi          spans the ranks that mpirun or srun starts; rank 0 alone prints\n"
    "  --             ends the options\n"
    "\n"
    "Without --split or --shared, arrays broadcast as in NumPy: one of lower rank than the\n"
    "highest, or with one row beside more, is shared, and the others are split.\n"
    "\n"
    "The output is .npz, .zarr or .safetensors by its extension, and otherwise .npy. It replaces\n"
    "the old file once it is whole, and may be one of the inputs.\n"
    "  -o FILE:KEY      names the output's member\n"
    "  --format NAME    npy, npz, zarr2, zarr3 or safetensors, whatever the extension\n"
    "  --compression C  zstd (Zarr only, and its default) or none\n"
    "  --chunk-rows N   the rows in a Zarr chunk\n"
    "  --sync           waits until the output is on disk\n";

static const char environment_help[] =
    "Environment:\n"
    "  DIM0_DEVICES       auto (all GPUs, else the CPU), gpu, cpu, all, cpu/2, or indices\n"
    "                     from 'dim0 devices' with optional weights: 0,2 or 0=3,1=1\n"
    "  DIM0_BALANCE       auto, always or never: whether rows move to faster devices\n"
    "  DIM0_MEMORY_LIMIT  bytes that a device may use: 512M, 8G; larger arrays are streamed\n"
    "  DIM0_KERNEL_SHAPE  cpu or gpu: forces one shape of kernel on every device\n"
    "  DIM0_CACHE_DIR     where compiled kernels are kept\n"
    "  DIM0_NO_PINNED_MEMORY  1: for a driver that mishandles pinned memory\n"
    "  DIM0_STATS         1: prints at the end what the devices did, and what held them back\n"
    "  DIM0_TRACE         a file for a trace, which Perfetto opens\n";

typedef struct subcommand {
    const char *name;
    const char *synopsis;
    const char *summary;
    const char *options;
    const char *more;
    int (*run)(int count, char **words);
} subcommand;

static const subcommand subcommands[] = {
    {"devices", "[--json]", "Lists the OpenCL devices, and marks those that DIM0_DEVICES selects.",
     "  --json  prints one JSON object\n", environment_help, devices_command},
    {"info", "FILE[:KEY] [--json]", "Shows a file's format, members and metadata.",
     "  --json  prints one JSON object\n",
     "It reads headers only, and needs no OpenCL driver. A member that dim0 cannot read is\n"
     "listed with the reason.\n",
     info_command},
    {"reduce", "OP EXPR NAME=FILE... [--axis all|0|rows] [-o FILE]",
     "Reduces the values of an expression, without storing them.",
     "  OP             sum, prod, min, max, mean, argmin or argmax\n"
     "  --axis all     gives one value (the default)\n"
     "  --axis 0       reduces over dimension 0, leaving one row\n"
     "  --axis rows    gives one value a row\n"
     "  -o FILE        writes a file instead of printing\n",
     expression_help, reduce_command},
    {"map", "EXPR NAME=FILE... -o FILE", "Computes an expression for each element.",
     "  -o FILE        the file to write\n", expression_help, map_command},
    {"selftest", "[--only NAME,...] [--no-speed] [--list] [--json]",
     "Checks the selected devices against the host, and measures them, for a bug report.",
     "  --only NAME,...    runs only these checks, or groups such as 'reduce'\n"
     "  --no-speed         measures nothing\n"
     "  --list             lists the checks instead\n"
     "  --json             prints one JSON object\n"
     "  --timeout SECONDS  after which a check counts as hung; 120\n"
     "  --jobs N           checks at a time; by default 1, or on a CPU up to 4\n"
     "\n"
     "The first run takes a minute or two, mostly to compile. The exit status is 1 if a check\n"
     "fails; a low speed never does.\n",
     environment_help, selftest_command},
};
enum { SUBCOMMAND_COUNT = sizeof subcommands / sizeof *subcommands };

static void print_help(FILE *stream)
{
    fputs("Usage: dim0 COMMAND ...\n"
          "Computes on arrays with every OpenCL device at once.\n\n",
          stream);
    for (const subcommand *each = subcommands; each < subcommands + SUBCOMMAND_COUNT; each++)
        fprintf(stream, "  dim0 %s %s\n      %s\n", each->name, each->synopsis, each->summary);
    fprintf(stream,
            "  dim0 [COMMAND] --help\n"
            "  dim0 --version\n\n"
            "Example:\n"
            "  dim0 reduce sum 'fabs(a - b)' a=a.npy b=b.npy\n\n"
            "%s\n"
            "The exit status is 0, 1 for a failure, or 2 for wrong usage.\n",
            environment_help);
}

/* Among other words, -h may be an expression. */
static bool asks_for_help(int count, char **words)
{
    for (int i = 0; i < count && strcmp(words[i], "--") != 0; i++)
        if (strcmp(words[i], "--help") == 0)
            return true;
    return count == 1 && strcmp(words[0], "-h") == 0;
}

static int dispatch(int count, char **words)
{
    if (count < 1) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    for (const subcommand *each = subcommands; each < subcommands + SUBCOMMAND_COUNT; each++) {
        if (strcmp(words[0], each->name) != 0)
            continue;
        if (!asks_for_help(count - 1, words + 1))
            return each->run(count - 1, words + 1);
        printf("Usage: dim0 %s %s\n%s\n\n%s\n%s", each->name, each->synopsis, each->summary,
               each->options, each->more);
        return EXIT_SUCCESS;
    }
    if (asks_for_help(1, words))
        print_help(stdout);
    else if (strcmp(words[0], "--version") == 0)
        printf("dim0 %s\n", d0_version());
    else
        return usage_error("unknown command '%s'", words[0]);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    /* The self-test forks, so it must not have the thread that this starts. */
    if (argc < 2 || strcmp(argv[1], "selftest") != 0)
        interrupt_watch();
    int exit_status = dispatch(argc - 1, argv + 1);
    if ((fflush(stdout) != 0 || ferror(stdout)) && exit_status == EXIT_SUCCESS) {
        fprintf(stderr, "dim0: cannot write to standard output: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }
    return exit_status;
}
