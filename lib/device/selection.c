#include "device/selection.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { MOST_DEVICES = 1024 };

/* One item of the list: WHAT[/PARTS][=WEIGHT]. */
typedef struct item {
    enum { BY_INDEX, GPUS, CPUS, ALL } what;
    int index;
    int parts;
    double weight;
} item;

static void skip_spaces(const char **at)
{
    *at += strspn(*at, " \t");
}

static bool accept(const char **at, const char *word)
{
    skip_spaces(at);
    size_t length = strlen(word);
    if (strncmp(*at, word, length) != 0)
        return false;
    *at += length;
    skip_spaces(at);
    return true;
}

/* Not strtod, whose decimal point depends on the locale. */
static bool accept_number(const char **at, double *value, bool fractions)
{
    const char *c = *at;
    double scale = 1;
    int digits = 0;
    for (*value = 0; isdigit((unsigned char)*c); c++, digits++)
        *value = *value * 10 + (*c - '0');
    if (fractions && *c == '.')
        for (c++; isdigit((unsigned char)*c); c++, digits++) {
            *value = *value * 10 + (*c - '0');
            scale *= 10;
        }
    if (digits == 0 || digits > (fractions ? 40 : 9))
        return false;
    *value /= scale;
    *at = c;
    skip_spaces(at);
    return true;
}

static d0_status parse_item(item *parsed, const char **at)
{
    double number = 0;
    *parsed = (item){.parts = 1, .weight = 1};
    if (accept(at, "gpu"))
        parsed->what = GPUS;
    else if (accept(at, "cpu"))
        parsed->what = CPUS;
    else if (accept(at, "all"))
        parsed->what = ALL;
    else if (accept_number(at, &number, false))
        parsed->index = (int)number;
    else
        return FAIL(D0_ERR_ARGUMENT, "expected gpu, cpu, all or an index at '%s'", *at);
    if (accept(at, "/")) {
        if (!accept_number(at, &number, false) || number < 1)
            return FAIL(D0_ERR_ARGUMENT, "'/' needs a number of sub-devices, 1 or more");
        parsed->parts = (int)number;
    }
    if (accept(at, "=") && !accept_number(at, &parsed->weight, true))
        return FAIL(D0_ERR_ARGUMENT, "'=' needs a weight such as 3 or 0.5, not '%s'", *at);
    if (**at != '\0' && **at != ',')
        return FAIL(D0_ERR_ARGUMENT, "expected a comma at '%s'", *at);
    return D0_OK;
}

static bool matches(const item *wanted, const d0_device_info *info)
{
    if (wanted->what == BY_INDEX)
        return info->index == wanted->index;
    return info->duplicate_of < 0 &&
           (wanted->what == ALL ||
            info->kind == (wanted->what == GPUS ? D0_DEVICE_GPU : D0_DEVICE_CPU));
}

static d0_status add_matches(selection *chosen, const catalog *machine, item wanted)
{
    for (size_t i = 0; i < machine->count; i++) {
        const hardware *subject = &machine->items[i];
        if (!matches(&wanted, &subject->info))
            continue;
        if (wanted.parts > subject->info.compute_units)
            return FAIL(D0_ERR_ARGUMENT,
                        "device %zu (%s) has %d compute units, too few for %d sub-devices", i,
                        subject->info.name, subject->info.compute_units, wanted.parts);
        if (!VECTOR_PUSH(chosen->picks, (pick){subject, wanted.parts, wanted.weight,
                                               .is_named = wanted.what == BY_INDEX}))
            return FAIL_HOST_MEMORY();
    }
    return D0_OK;
}

static d0_status refuse_absent(const catalog *machine, item wanted)
{
    if (wanted.what == BY_INDEX)
        return FAIL(D0_ERR_ARGUMENT, "there is no device %d: this machine has %zu, counted from 0",
                    wanted.index, machine->count);
    if (wanted.what == CPUS)
        return FAIL(D0_ERR_NO_DEVICE, "no OpenCL driver offers the CPU; install PoCL (Debian: apt "
                                      "install pocl-opencl-icd)");
    char advice[512];
    d0i_catalog_gpu_advice(advice, sizeof advice);
    return FAIL(D0_ERR_NO_DEVICE, "no GPU was found. %s", advice);
}

static d0_status select_listed(selection *chosen, const catalog *machine, const char *at)
{
    do {
        item wanted;
        size_t before = chosen->picks.count;
        TRY(parse_item(&wanted, &at));
        TRY(add_matches(chosen, machine, wanted));
        if (chosen->picks.count == before)
            return refuse_absent(machine, wanted);
        if (chosen->picks.count > MOST_DEVICES)
            return FAIL(D0_ERR_ARGUMENT, "that is more than %d devices", MOST_DEVICES);
    } while (accept(&at, ","));
    for (size_t i = 0; i < chosen->picks.count; i++)
        if (chosen->picks.items[i].weight > 0)
            return D0_OK;
    return FAIL(D0_ERR_ARGUMENT, "every weight is 0");
}

static d0_status provide_for_float64(selection *chosen, const catalog *machine)
{
    size_t gpus = chosen->picks.count;
    size_t able = 0;
    const char *advice = "";
    for (size_t i = 0; i < gpus; i++) {
        const hardware *subject = chosen->picks.items[i].subject;
        able += subject->info.float64;
        advice = *advice ? advice : d0i_float64_advice(subject);
    }
    if (able == gpus)
        return D0_OK;
    chosen->worth_a_warning = true;
    if (able > 0) {
        snprintf(chosen->fallback, sizeof chosen->fallback,
                 "float64 work uses %zu of the %zu GPUs, since the rest have no float64%s", able,
                 gpus, advice);
        return D0_OK;
    }
    TRY(add_matches(chosen, machine, (item){.what = CPUS, .parts = 1, .weight = 1}));
    for (size_t i = gpus; i < chosen->picks.count; i++)
        chosen->picks.items[i].float64_only = true;
    snprintf(chosen->fallback, sizeof chosen->fallback, "no GPU has float64, %s%s",
             chosen->picks.count > gpus ? "so float64 work runs on the CPU"
                                        : "and no OpenCL driver offers the CPU instead",
             advice);
    return D0_OK;
}

static d0_status select_automatically(selection *chosen, const catalog *machine)
{
    chosen->automatic = true;
    TRY(add_matches(chosen, machine, (item){.what = GPUS, .parts = 1, .weight = 1}));
    if (chosen->picks.count > 0)
        return provide_for_float64(chosen, machine);
    TRY(add_matches(chosen, machine, (item){.what = CPUS, .parts = 1, .weight = 1}));
    bool has_cpu = chosen->picks.count > 0;
    char advice[512];
    d0i_catalog_gpu_advice(advice, sizeof advice);
    snprintf(chosen->fallback, sizeof chosen->fallback, "no GPU was found, so work runs on %s. %s",
             has_cpu ? "the CPU" : "the accelerators", advice);
    return has_cpu ? D0_OK
                   : add_matches(chosen, machine, (item){.what = ALL, .parts = 1, .weight = 1});
}

d0_status d0i_select(selection *chosen, const catalog *machine, const char *request)
{
    *chosen = (selection){0};
    const char *rest = request;
    (void)accept(&rest, "auto");
    if (*rest == '\0')
        return select_automatically(chosen, machine);
    d0_status status = select_listed(chosen, machine, request);
    if (status != D0_OK)
        return FAIL(status, "device string '%s': %s%s%s", request, d0_error_message(),
                    machine->trouble[0] ? "; " : "", machine->trouble);
    return D0_OK;
}
