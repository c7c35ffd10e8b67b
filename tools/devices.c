/* `dim0 devices`: what the machine has, and what a runtime would use of it. */
#include "command.h"
#include "common/text.h"
#include "common/world.h"
#include "print.h"

#include <dim0/dim0.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct device_list {
    d0_device_info *items;
    int count;
} device_list;

typedef struct inventory {
    device_list machine;
    device_list selected; /* may name one of the machine's devices several times */
    const char *fallback;
} inventory;

/* Lists the runtime's devices, or the machine's if it is NULL. */
static d0_status list_devices(device_list *list, d0_runtime *runtime)
{
    int count = runtime ? d0_runtime_device_count(runtime) : 0;
    d0_status status = runtime ? D0_OK : d0_device_count(&count);
    if (status)
        return status;
    list->items = calloc((size_t)count + 1, sizeof *list->items);
    if (!list->items)
        return d0_error_set(D0_ERR_MEMORY, "out of memory");
    for (int i = 0; i < count && !status; i++) {
        d0_device_info *info = &list->items[i];
        *info = D0_INIT(d0_device_info);
        status = runtime ? d0_runtime_describe(info, runtime, i) : d0_device_describe(info, i);
    }
    list->count = status ? 0 : count;
    return status;
}

static bool is_selected(const inventory *all, int index)
{
    for (int i = 0; i < all->selected.count; i++)
        if (all->selected.items[i].index == index && !all->selected.items[i].lost)
            return true;
    return false;
}

static const char *selection(void)
{
    const char *value = getenv("DIM0_DEVICES");
    return value && *value ? value : "auto";
}

static const char *kind_name(d0_device_kind kind)
{
    return kind == D0_DEVICE_CPU           ? "cpu"
           : kind == D0_DEVICE_GPU         ? "gpu"
           : kind == D0_DEVICE_ACCELERATOR ? "accelerator"
                                           : "unknown";
}

static const char *shape_name(d0_kernel_shape shape)
{
    return shape == D0_KERNEL_SHAPE_GPU ? "gpu" : "cpu";
}

/* ---- Text ---- */

typedef struct size_text {
    char text[32];
} size_text;

static size_text readable(uint64_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    int unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    size_text result;
    (void)snprintf(result.text, sizeof result.text, "%.4g %s", amount, units[unit]);
    return result;
}

static void print_device(const d0_device_info *info, bool selected)
{
    printf("%c %d: %s (%s)\n", selected ? '*' : ' ', info->index, info->name,
           kind_name(info->kind));
    if (info->lost)
        return;
    printf("     vendor:   %s\n", info->vendor);
    printf("     platform: %s, driver %s\n", info->platform, info->driver);
    printf("     compute:  %d units, work-groups up to %" PRIu64 ", %s\n", info->compute_units,
           info->max_work_group, info->float64 ? "float64" : "no float64");
    printf("     memory:   %s%s, buffers up to %s, %s local\n", readable(info->memory).text,
           info->shares_host_memory ? " shared with the host" : "", readable(info->max_buffer).text,
           readable(info->local_memory).text);
    if (info->duplicate_of >= 0)
        printf("     the same hardware as device %d, whose driver is preferred\n",
               info->duplicate_of);
}

static void print_text(const inventory *all)
{
    for (int i = 0; i < all->machine.count; i++)
        print_device(&all->machine.items[i], is_selected(all, i));
    if (all->selected.count > 0)
        printf("\nDIM0_DEVICES=%s selects (*):\n", selection());
    for (int i = 0; i < all->selected.count; i++) {
        const d0_device_info *info = &all->selected.items[i];
        printf("  device %d: weight %g, %d units, %s, %s kernel shape%s\n", info->index,
               info->weight, info->compute_units, readable(info->memory).text,
               shape_name(info->kernel_shape),
               info->lost           ? ", but it cannot start"
               : info->float64_only ? ", for float64 work only"
                                    : "");
    }
    if (all->fallback)
        printf("Fallback: %s\n", all->fallback);
}

/* ---- JSON ---- */

static const char *json_bool(bool value)
{
    return value ? "true" : "false";
}

static void print_json_device(const d0_device_info *info, bool selected)
{
    printf("{\"index\": %d, \"selected\": %s", info->index, json_bool(selected));
    print_json_string(", \"kind\": ", kind_name(info->kind));
    print_json_string(", \"name\": ", info->name);
    print_json_string(", \"vendor\": ", info->vendor);
    print_json_string(", \"platform\": ", info->platform);
    print_json_string(", \"driver\": ", info->driver);
    printf(", \"vector_width\": %d", info->vector_width);
    printf(", \"compute_units\": %d, \"max_work_group\": %" PRIu64 ", \"float64\": %s",
           info->compute_units, info->max_work_group, json_bool(info->float64));
    printf(", \"memory\": %" PRIu64 ", \"max_buffer\": %" PRIu64 ", \"local_memory\": %" PRIu64,
           info->memory, info->max_buffer, info->local_memory);
    printf(", \"shares_host_memory\": %s", json_bool(info->shares_host_memory));
    if (info->duplicate_of >= 0)
        printf(", \"duplicate_of\": %d}", info->duplicate_of);
    else
        printf(", \"duplicate_of\": null}");
}

static void print_json_selected(const d0_device_info *info)
{
    printf("{\"index\": %d, \"weight\": ", info->index);
    print_float(info->weight, D0_F64);
    printf(", \"compute_units\": %d, \"memory\": %" PRIu64
           ", \"kernel_shape\": \"%s\", \"float64_only\": %s, \"lost\": %s}",
           info->compute_units, info->memory, shape_name(info->kernel_shape),
           json_bool(info->float64_only), json_bool(info->lost));
}

static void print_json(const inventory *all)
{
    printf("{\n  \"devices\": [");
    for (int i = 0; i < all->machine.count; i++) {
        printf("%s\n    ", i ? "," : "");
        print_json_device(&all->machine.items[i], is_selected(all, i));
    }
    print_json_string("\n  ],\n  \"selection\": ", selection());
    printf(",\n  \"selected\": [");
    for (int i = 0; i < all->selected.count; i++) {
        printf("%s\n    ", i ? "," : "");
        print_json_selected(&all->selected.items[i]);
    }
    print_json_string("\n  ],\n  \"fallback\": ", all->fallback);
    printf("\n}\n");
}

int devices_command(int count, char **words)
{
    for (int i = 0; i < count; i++)
        if (strcmp(words[i], "--json") != 0)
            return usage_error("devices takes --json only, not '%s'", words[i]);
    bool json = count > 0;

    inventory all = {.fallback = NULL};
    d0_runtime *runtime = NULL;
    d0_status status = list_devices(&all.machine, NULL);
    if (!status)
        status = world_open(&runtime, "dim0", false);
    if (!status) {
        all.fallback = d0_runtime_fallback(runtime);
        status = list_devices(&all.selected, runtime);
    }
    /* Someone with a bad DIM0_DEVICES needs the list most of all. */
    if (!json)
        print_text(&all);
    else if (!status)
        print_json(&all);

    int exit_status = close_runtime(&runtime, status);
    free(all.machine.items);
    free(all.selected.items);
    return exit_status;
}
