#include "ragged_settings.h"

#include <stddef.h>

enum { DEFAULT_EPOCHS = 5 };

const char ragged_help[] =
    "Usage: ragged [--items N] [--longest N] [--epochs N] [--steps N] [--batch N] [--seed N]\n"
    "              [--init FILE] [--checkpoint FILE] [--resume]\n"
    "Learns which lists of random entries hold a pattern, with Adam, on all devices. The model is\n"
    "a network for each entry, attention within an item, mean pooling and a linear head.\n"
    "\n"
    "  --items N          for training (4096); a quarter as many more are for validation\n"
    "  --longest N        each has 0 to N entries (49)\n"
    "  --epochs N         resumed ones count (5, or no limit with --steps)\n"
    "  --steps N          likewise; with both, the first to be reached ends the run\n"
    "  --batch N          items a step (256)\n"
    "  --seed N           keys the items, the initial weights and the shuffle (0)\n"
    "  --init FILE        starts from these weights, in safetensors, unless it resumes\n"
    "  --checkpoint FILE  saves there after each epoch, at the end, and on Ctrl-C\n"
    "  --resume           goes on from that file, if it exists; with the same options, to the\n"
    "                     same result\n"
    "\n"
    "It prints 'epoch: 0, train_loss: 0.673, valid_loss: 0.623, accuracy: 0.814' for each\n"
    "epoch, and for the part of one that --steps ends in.\n";

static const char *parse_size(int64_t *size, const char *text, int64_t lowest, const char *mistake)
{
    return parse_count(size, text, lowest, INT32_MAX) ? NULL : mistake;
}

static const char *parse_option(settings *result, int option, const char *value)
{
    switch (option) {
    case 'N':
        return parse_size(&result->items, value, 1, "--items takes 1 to 2^31 - 1");
    case 'L':
        return parse_size(&result->longest, value, 0, "--longest takes 0 to 2^31 - 1");
    case 'E':
        return parse_size(&result->epochs, value, 0, "--epochs takes 0 to 2^31 - 1");
    case 'S':
        return parse_size(&result->steps, value, 0, "--steps takes 0 to 2^31 - 1");
    case 'B':
        return parse_size(&result->batch_rows, value, 1, "--batch takes 1 to 2^31 - 1");
    case 'R':
        return parse_seed(&result->seed, value) ? NULL : "--seed takes 0 to 2^64 - 1";
    default:
        result->wants_help |= option == 'h';
        return parse_file_option(&result->files, option, value);
    }
}

const char *parse_settings(settings *result, int argc, char **argv)
{
    static const struct option options[] = {{"items", required_argument, NULL, 'N'},
                                            {"longest", required_argument, NULL, 'L'},
                                            {"epochs", required_argument, NULL, 'E'},
                                            {"steps", required_argument, NULL, 'S'},
                                            {"batch", required_argument, NULL, 'B'},
                                            {"seed", required_argument, NULL, 'R'},
                                            FILE_OPTIONS_AND_HELP};
    *result = (settings){
        .items = 4096, .longest = 49, .batch_rows = 256, .epochs = UNSET, .steps = UNSET};
    for (int option = 0; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        const char *mistake = parse_option(result, option, optarg);
        if (mistake)
            return mistake;
    }
    if (optind < argc)
        return "it takes options only";
    if (result->epochs == UNSET && result->steps == UNSET)
        result->epochs = DEFAULT_EPOCHS;
    return check_file_options(&result->files);
}
