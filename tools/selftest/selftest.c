/* `dim0 selftest`: its options, and which checks run on which devices. */
#include "../command.h"
#include "report.h"
#include "stage.h"
#include "survey.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_DEFAULT_WORKERS = 4, CONTEXTS_ON_A_LONE_DEVICE = 3 };
static const double default_timeout = 120;

typedef struct request {
    named_check *checks; /* all, until those that are not wanted are dropped */
    bool *is_named;
    int count;
    bool names_some, lists, as_json, omits_speed;
    double workers; /* 0: as suits the devices */
    double timeout;
} request;

/* ---- The command line ---- */

static void gather_checks(request *self)
{
    size_t count = 0;
    for (const check_group *group = check_groups; group->name; group++)
        for (const check *each = group->checks; each->name; each++)
            count++;
    self->checks = allocate(count, sizeof *self->checks);
    self->is_named = allocate(count, sizeof *self->is_named);
    for (const check_group *group = check_groups; group->name; group++)
        for (const check *each = group->checks; each->name; each++) {
            named_check *added = &self->checks[self->count++];
            snprintf(added->name, sizeof added->name, "%s.%s", group->name, each->name);
            added->check = each;
        }
}

static int name_checks(request *self, const char *names)
{
    self->names_some = true;
    for (;; names++) {
        const size_t length = strcspn(names, ",");
        bool is_known = false;
        for (int i = 0; i < self->count; i++) {
            const char *name = self->checks[i].name;
            if (strncmp(name, names, length) == 0 && (!name[length] || name[length] == '.'))
                self->is_named[i] = is_known = true;
        }
        if (!is_known)
            return usage_error("no check or group is named '%.*s'; --list shows them", (int)length,
                               names);
        names += length;
        if (!*names)
            return EXIT_SUCCESS;
    }
}

static bool is_option(const char *word, const char *name)
{
    return strcspn(word, "=") == strlen(name) && strncmp(word, name, strlen(name)) == 0;
}

static int parse_valued(request *self, const char *word, const char *value)
{
    if (!value)
        return usage_error("%s needs a value", word);
    if (is_option(word, "--only"))
        return name_checks(self, value);
    char *end = NULL;
    const double number = strtod(value, &end);
    const bool is_positive = !*end && number > 0 && isfinite(number);
    if (is_option(word, "--timeout")) {
        self->timeout = number;
        return is_positive ? EXIT_SUCCESS
                           : usage_error("--timeout takes seconds above 0, not '%s'", value);
    }
    self->workers = number;
    return is_positive && number == floor(number) && number <= MOST_WORKERS
               ? EXIT_SUCCESS
               : usage_error("--jobs takes an integer from 1 to %d, not '%s'", MOST_WORKERS, value);
}

static int drop_unwanted(request *self)
{
    int kept = 0;
    for (int i = 0; i < self->count; i++)
        if ((self->is_named[i] || !self->names_some) &&
            !(self->omits_speed && (self->checks[i].check->flags & MEASURES)))
            self->checks[kept++] = self->checks[i];
    self->count = kept;
    return kept > 0 ? EXIT_SUCCESS : usage_error("--no-speed leaves none of the checks of --only");
}

static int parse(request *self, int count, char **words)
{
    int status = EXIT_SUCCESS;
    for (int i = 0; i < count && status == EXIT_SUCCESS; i++) {
        const char *word = words[i], *equals = strchr(word, '=');
        if (strcmp(word, "--list") == 0)
            self->lists = true;
        else if (strcmp(word, "--json") == 0)
            self->as_json = true;
        else if (strcmp(word, "--no-speed") == 0)
            self->omits_speed = true;
        else if (is_option(word, "--only") || is_option(word, "--jobs") ||
                 is_option(word, "--timeout"))
            status = parse_valued(self, word, equals ? equals + 1 : ++i < count ? words[i] : NULL);
        else
            status = usage_error("selftest has no option '%s'", word);
    }
    if (status == EXIT_SUCCESS && self->lists && self->as_json)
        return usage_error("--list has no --json");
    return status == EXIT_SUCCESS ? drop_unwanted(self) : status;
}

/* ---- Stages ---- */

/* Runs the checks that have all flags of `with`, and none of `without`. */
static void run_some(const request *self, stage plan, unsigned with, unsigned without)
{
    plan.timeout = self->timeout;
    plan.checks = allocate((size_t)self->count, sizeof(const named_check *));
    for (int i = 0; i < self->count; i++)
        if ((self->checks[i].check->flags & (with | without)) == with)
            plan.checks[plan.check_count++] = &self->checks[i];
    stage_run(&plan);
    free((void *)plan.checks);
}

/* A CPU's driver takes longest to compile, and processes do that side by side. A GPU may be set to
 * admit one process only. */
static int workers_for(const request *self, const d0_device_info *devices, int count)
{
    if (self->workers > 0)
        return (int)self->workers;
    for (int i = 0; i < count; i++)
        if (devices[i].kind != D0_DEVICE_CPU)
            return 1;
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    return cores < 1 ? 1 : cores < MOST_DEFAULT_WORKERS ? (int)cores : MOST_DEFAULT_WORKERS;
}

static stage stage_on(const request *self, const d0_device_info *device, const char *title)
{
    stage plan = {.device_count = 1,
                  .has_float64 = device->float64,
                  .is_one_cpu =
                      device->kind == D0_DEVICE_CPU && device->kernel_shape == D0_KERNEL_SHAPE_CPU,
                  .workers = workers_for(self, device, 1)};
    snprintf(plan.title, sizeof plan.title, "%s %d: %s", title, device->index, device->name);
    snprintf(plan.devices, sizeof plan.devices, "%d", device->index);
    return plan;
}

static bool is_repeat(const survey *machine, int position)
{
    for (int i = 0; i < position; i++)
        if (machine->selected[i].index == machine->selected[position].index)
            return true;
    return false;
}

static void check_each_device(const request *self, const survey *machine)
{
    for (int i = 0; i < machine->count; i++)
        if (!is_repeat(machine, i))
            run_some(self, stage_on(self, &machine->selected[i], "On device"), 0,
                     MEASURES | ONLY_SPLITS);
}

/* Under "auto" the devices that have float64 take that work; otherwise all need it. */
static bool selection_has_float64(const survey *machine)
{
    const char *choice = getenv("DIM0_DEVICES");
    const bool is_automatic = !choice || strstr(choice, "auto") || !choice[strspn(choice, " \t")];
    int able = 0;
    for (int i = 0; i < machine->count; i++)
        able += machine->selected[i].float64;
    return is_automatic ? able > 0 : able == machine->count;
}

static void add_device(stage *plan, const d0_device_info *device)
{
    const size_t used = strlen(plan->devices);
    snprintf(plan->devices + used, sizeof plan->devices - used, "%s%d", used ? "," : "",
             device->index);
    plan->device_count++;
    plan->has_float64 &= device->float64;
}

/* A CPU that stands in for float64 shares no work with the others, so it makes no split. */
static stage split_stage(const survey *machine)
{
    stage plan = {.has_float64 = true};
    const d0_device_info *last = machine->selected;
    for (int i = 0; i < machine->count; i++)
        if (!machine->selected[i].float64_only) {
            last = &machine->selected[i];
            add_device(&plan, last);
        }
    const int sharers = plan.device_count;
    if (sharers <= 1) {
        while (plan.device_count < CONTEXTS_ON_A_LONE_DEVICE)
            add_device(&plan, last);
        snprintf(plan.title, sizeof plan.title, "Split over %d contexts on device %d",
                 plan.device_count, last->index);
    } else if (machine->has_lost_some) {
        snprintf(plan.title, sizeof plan.title, "Split over the %d devices that started", sharers);
    } else {
        /* The selection itself, with its weights, its sub-devices and its way with float64. */
        plan =
            (stage){.device_count = machine->count, .has_float64 = selection_has_float64(machine)};
        snprintf(plan.title, sizeof plan.title, "Split over the %d selected devices", sharers);
    }
    return plan;
}

static void check_splits(const request *self, const survey *machine)
{
    const unsigned without = MEASURES | ONLY_ONE_CPU;
    stage plan = split_stage(machine);
    plan.workers = workers_for(self, machine->selected, machine->count);
    run_some(self, plan, 0, without);
    plan.has_unequal_weights = true;
    const size_t used = strlen(plan.title);
    snprintf(plan.title + used, sizeof plan.title - used, ", with unequal weights");
    run_some(self, plan, 0, without | SETS_WEIGHTS);
}

static void measure_each_device(const request *self, const survey *machine)
{
    for (int i = 0; i < machine->count; i++) {
        stage plan = stage_on(self, &machine->selected[i], "Speed of device");
        plan.workers = 1;
        if (!is_repeat(machine, i))
            run_some(self, plan, MEASURES, 0);
    }
}

static int run(const request *self)
{
    signal(SIGPIPE, SIG_IGN);
    report_begin(self->as_json);
    /* Waking every driver can take longer than any check. */
    survey machine = survey_machine(fmax(self->timeout, default_timeout));
    if (machine.count > 0) {
        check_each_device(self, &machine);
        check_splits(self, &machine);
        measure_each_device(self, &machine);
    }
    free(machine.selected);
    return report_end();
}

int selftest_command(int count, char **words)
{
    request self = {.timeout = default_timeout};
    gather_checks(&self);
    int status = parse(&self, count, words);
    if (status == EXIT_SUCCESS && self.lists)
        for (int i = 0; i < self.count; i++)
            printf("%-24s%s\n", self.checks[i].name, self.checks[i].check->summary);
    else if (status == EXIT_SUCCESS)
        status = run(&self);
    free(self.checks);
    free(self.is_named);
    return status;
}
