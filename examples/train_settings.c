#include "train_settings.h"

#include <float.h>
#include <stdlib.h>

enum { DEFAULT_EPOCHS = 5 };

const char train_help[] =
    "Usage: train --model convnet|resnet18 --data DIR [--epochs N] [--steps N] [--batch N]\n"
    "             [--lr X] [--seed N] [--no-shuffle] [--init FILE] [--checkpoint FILE]\n"
    "             [--resume] [--reproducible] [--mpi]\n"
    "Trains a classifier of 32 x 32 images in 10 classes, with Adam, on all devices.\n"
    "\n"
    "  --data DIR         CIFAR-10's binary batches, or IDX files with MNIST's names\n"
    "  --epochs N         resumed ones count (5, or no limit with --steps)\n"
    "  --steps N          likewise; with both, the first to be reached ends the run\n"
    "  --batch N          images a step (1024; 256 for resnet18)\n"
    "  --lr X             the learning rate (3e-4, or the resumed one)\n"
    "  --seed N           keys the initial weights and the shuffle (0)\n"
    "  --no-shuffle       takes the images in their stored order\n"
    "  --init FILE        starts from these weights, in safetensors, unless it resumes\n"
    "  --checkpoint FILE  saves there after each epoch, at the end, and on Ctrl-C or SIGUSR1\n"
    "  --resume           goes on from that file, if it exists, to the same result\n"
    "  --reproducible     gives the same bits on any number of like devices\n"
    "  --mpi              spans the ranks that mpirun or srun starts\n"
    "\n"
    "It prints 'epoch: 0, train_loss: 2.295, valid_loss: 2.208, accuracy: 0.190' for each\n"
    "epoch, and for the part of one that --steps ends in.\n";

static const char *parse_size(int64_t *size, const char *text, int64_t lowest, const char *mistake)
{
    return parse_count(size, text, lowest, INT64_MAX / 2) ? NULL : mistake;
}

static bool parse_rate(double *rate, const char *text)
{
    char *end = NULL;
    *rate = strtod(text, &end);
    return end != text && !*end && *rate >= 0 && *rate <= FLT_MAX;
}

static const char *parse_option(settings *result, int option, const char *value)
{
    switch (option) {
    case 'M':
        result->kind = network_named(value);
        return result->kind ? NULL : "--model takes convnet or resnet18";
    case 'E':
        return parse_size(&result->epochs, value, 0, "--epochs takes an integer, 0 or more");
    case 'S':
        return parse_size(&result->steps, value, 0, "--steps takes an integer, 0 or more");
    case 'B':
        return parse_size(&result->batch_rows, value, 1, "--batch takes a positive integer");
    case 'L':
        return parse_rate(&result->learning_rate, value) ? NULL
                                                         : "--lr takes a number from 0 to 3.4e38";
    case 'R':
        return parse_seed(&result->seed, value) ? NULL
                                                : "--seed takes an integer from 0 to 2^64 - 1";
    case 'D':
        result->data = value;
        return NULL;
    default:
        result->keeps_order |= option == 'K';
        result->is_reproducible |= option == 'P';
        result->uses_mpi |= option == 'W';
        result->wants_help |= option == 'h';
        return parse_file_option(&result->files, option, value);
    }
}

const char *parse_settings(settings *result, int argc, char **argv)
{
    static const struct option options[] = {{"model", required_argument, NULL, 'M'},
                                            {"data", required_argument, NULL, 'D'},
                                            {"epochs", required_argument, NULL, 'E'},
                                            {"steps", required_argument, NULL, 'S'},
                                            {"batch", required_argument, NULL, 'B'},
                                            {"lr", required_argument, NULL, 'L'},
                                            {"seed", required_argument, NULL, 'R'},
                                            {"no-shuffle", no_argument, NULL, 'K'},
                                            {"reproducible", no_argument, NULL, 'P'},
                                            {"mpi", no_argument, NULL, 'W'},
                                            FILE_OPTIONS_AND_HELP};
    *result = (settings){.epochs = UNSET, .steps = UNSET, .learning_rate = UNSET};
    for (int option = 0; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        const char *mistake = parse_option(result, option, optarg);
        if (mistake)
            return mistake;
    }
    if (optind < argc)
        return "it takes options only; give the images as --data DIR";
    if (!result->kind)
        return "--model is missing";
    if (!result->data)
        return "--data is missing";
    if (result->epochs == UNSET && result->steps == UNSET)
        result->epochs = DEFAULT_EPOCHS;
    if (!result->batch_rows)
        result->batch_rows = result->kind->batch_rows;
    return check_file_options(&result->files);
}
