#include "device/settings.h"

#include "base/sized.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { DEFAULT_QUEUE_DEPTH = 256 };

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static d0_status parse_memory_limit(uint64_t *bytes, const char *value)
{
    static const char units[] = "KMGT";
    const char *c = value;
    long double amount = 0;
    long double scale = 1;
    for (; isdigit((unsigned char)*c); c++)
        amount = amount * 10 + (*c - '0');
    if (*c == '.')
        for (c++; isdigit((unsigned char)*c); c++) {
            amount = amount * 10 + (*c - '0');
            scale *= 10;
        }
    const char *unit = *c ? strchr(units, toupper((unsigned char)*c)) : NULL;
    if (unit) {
        amount *= (long double)((uint64_t)1 << (10 * (unit - units + 1)));
        c++;
    }
    amount /= scale;
    bool ends = *c == '\0' || strcasecmp(c, "B") == 0 || (unit && strcasecmp(c, "iB") == 0);
    if (!ends || !(amount >= 1 && amount <= (long double)INT64_MAX))
        return FAIL(D0_ERR_ARGUMENT,
                    "DIM0_MEMORY_LIMIT is '%s': expected a size above 0, such as 512M or 8G",
                    value);
    *bytes = (uint64_t)amount;
    return D0_OK;
}

static d0_status parse_kernel_shape(d0_kernel_shape *shape, const char *value)
{
    if (strcmp(value, "cpu") != 0 && strcmp(value, "gpu") != 0)
        return FAIL(D0_ERR_ARGUMENT, "DIM0_KERNEL_SHAPE is '%s': expected cpu or gpu", value);
    *shape = value[0] == 'c' ? D0_KERNEL_SHAPE_CPU : D0_KERNEL_SHAPE_GPU;
    return D0_OK;
}

static d0_status parse_balance(d0_balance *balance, const char *value)
{
    static const char *const names[] = {
        [D0_BALANCE_AUTO] = "auto", [D0_BALANCE_ALWAYS] = "always", [D0_BALANCE_NEVER] = "never"};
    for (*balance = D0_BALANCE_AUTO; *balance <= D0_BALANCE_NEVER; ++*balance)
        if (strcmp(value, names[*balance]) == 0)
            return D0_OK;
    return FAIL(D0_ERR_ARGUMENT, "DIM0_BALANCE is '%s': expected auto, always or never", value);
}

static d0_status read_switch(uint32_t *flags, uint32_t flag, const char *name)
{
    const char *value = variable(name);
    if (value && strcmp(value, "0") != 0 && strcmp(value, "1") != 0)
        return FAIL(D0_ERR_ARGUMENT, "%s is '%s': expected 1 or 0", name, value);
    *flags |= value && value[0] == '1' ? flag : 0;
    return D0_OK;
}

static d0_status apply_environment(d0_options *settings)
{
    const char *limit = variable("DIM0_MEMORY_LIMIT");
    const char *shape = variable("DIM0_KERNEL_SHAPE");
    const char *balance = variable("DIM0_BALANCE");
    if (balance && settings->balance == D0_BALANCE_DEFAULT)
        TRY(parse_balance(&settings->balance, balance));
    TRY(read_switch(&settings->flags, D0_PRINT_STATS, "DIM0_STATS"));
    TRY(read_switch(&settings->flags, D0_NO_PINNED_MEMORY, "DIM0_NO_PINNED_MEMORY"));
    if (!settings->trace)
        settings->trace = variable("DIM0_TRACE");
    if (!settings->devices)
        settings->devices = variable("DIM0_DEVICES");
    if (!settings->cache_directory)
        settings->cache_directory = variable("DIM0_CACHE_DIR");
    if (limit && settings->memory_limit == 0)
        TRY(parse_memory_limit(&settings->memory_limit, limit));
    if (shape && settings->kernel_shape == D0_KERNEL_SHAPE_DEFAULT)
        TRY(parse_kernel_shape(&settings->kernel_shape, shape));
    return D0_OK;
}

d0_status d0i_settings_resolve(d0_options *settings, const d0_options *given)
{
    *settings = D0_INIT(d0_options);
    if (given)
        TRY(read_sized(settings, sizeof *settings, given, "d0_options"));
    uint32_t unknown =
        settings->flags & ~(uint32_t)(D0_IGNORE_ENVIRONMENT | D0_NO_DISK_CACHE | D0_KEEP_STATS |
                                      D0_PRINT_STATS | D0_NO_PINNED_MEMORY);
    if (unknown)
        return FAIL(D0_ERR_ARGUMENT, "the options have unknown flags: 0x%x", unknown);
    if ((unsigned)settings->kernel_shape > D0_KERNEL_SHAPE_GPU)
        return FAIL(D0_ERR_ARGUMENT, "the options' kernel_shape, %d, is no kernel shape",
                    (int)settings->kernel_shape);
    if ((unsigned)settings->balance > D0_BALANCE_NEVER)
        return FAIL(D0_ERR_ARGUMENT, "the options' balance, %d, is no d0_balance",
                    (int)settings->balance);
    if (settings->reserved != 0)
        return FAIL(D0_ERR_ARGUMENT, "the options' reserved field is not 0; use D0_INIT");
    if (!(settings->flags & D0_IGNORE_ENVIRONMENT))
        TRY(apply_environment(settings));
    if (!settings->devices)
        settings->devices = "auto";
    if (settings->queue_depth == 0)
        settings->queue_depth = DEFAULT_QUEUE_DEPTH;
    return D0_OK;
}

char *d0i_settings_cache_directory(const d0_options *settings)
{
    const char *caches = variable("XDG_CACHE_HOME");
    const char *home = variable("HOME");
    text path = {0};
    if (settings->flags & D0_NO_DISK_CACHE)
        return NULL;
    if (settings->cache_directory && *settings->cache_directory)
        d0i_text_add(&path, settings->cache_directory);
    else if (caches && caches[0] == '/')
        d0i_text_format(&path, "%s/dim0", caches);
    else if (home)
        d0i_text_format(&path, "%s/.cache/dim0", home);
    else
        return NULL;
    return d0i_text_finish(&path);
}
