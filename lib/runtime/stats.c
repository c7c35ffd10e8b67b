#include "runtime/stats.h"

#include "balance/policy.h"
#include "base/sized.h"
#include "base/text.h"
#include "monitor/verdict.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static d0_status check_kept(const d0_runtime *runtime)
{
    if (runtime->parent)
        return FAIL(D0_ERR_ARGUMENT, "a child runtime's figures are among its parent's");
    if (!runtime->monitor)
        return FAIL(D0_ERR_STATE, "the runtime keeps no figures: open it with D0_KEEP_STATS");
    return D0_OK;
}

static d0_status read_figures(figures **read, d0_runtime *runtime)
{
    int sharers[2];
    TRY(check_kept(runtime));
    bool *is_spare = calloc((size_t)runtime->device_count, sizeof *is_spare);
    bool *is_idle = calloc((size_t)runtime->device_count, sizeof *is_idle);
    *read = is_spare && is_idle ? d0i_monitor_read(runtime->monitor) : NULL;
    for (int i = 0; *read && i < runtime->device_count; i++) {
        d0_device_info info = D0_INIT(d0_device_info);
        (void)d0_runtime_describe(&info, runtime, i);
        is_spare[i] = info.weight == 0 || info.float64_only || info.lost;
        is_idle[i] = (*read)->devices[i].rows == 0;
    }
    if (*read)
        d0i_judge(*read, d0i_find_sharers(sharers, runtime, is_idle) ? sharers : NULL, is_spare);
    free(is_idle);
    free(is_spare);
    return *read ? D0_OK : FAIL_HOST_MEMORY();
}

d0_status d0_runtime_stats(d0_stats *stats, d0_runtime *runtime)
{
    REQUIRE(stats);
    REQUIRE(runtime);
    figures *read = NULL;
    TRY(read_figures(&read, runtime));
    const d0_status status = write_sized(stats, &read->whole, sizeof read->whole, "d0_stats");
    free(read);
    return status;
}

d0_status d0_runtime_device_stats(d0_device_stats *stats, d0_runtime *runtime, int index)
{
    REQUIRE(stats);
    REQUIRE(runtime);
    figures *read = NULL;
    TRY(d0i_check_device_index(runtime, index));
    TRY(read_figures(&read, runtime));
    const d0_status status =
        write_sized(stats, &read->devices[index], sizeof *read->devices, "d0_device_stats");
    free(read);
    return status;
}

d0_status d0_runtime_reset_stats(d0_runtime *runtime)
{
    REQUIRE(runtime);
    TRY(check_kept(runtime));
    d0i_monitor_reset(runtime->monitor);
    return D0_OK;
}

static void write_bytes(text *lines, uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 999.95 && unit + 1 < sizeof units / sizeof *units; unit++)
        amount /= 1000;
    d0i_text_format(lines, " %7.*f %-2s", unit > 0, amount, units[unit]);
}

/* As DIM0_DEVICES takes it, where that can name each device. */
static void write_split(text *lines, d0_runtime *runtime)
{
    double *shares = calloc((size_t)runtime->device_count, sizeof *shares);
    bool can_name = true;
    for (int i = 0; i < runtime->device_count; i++) {
        const device *one = &runtime->devices[i];
        can_name &= !one->is_sub_device && !one->compute.has_foreign_queue &&
                    !one->hardware.info.float64_only;
    }
    if (shares && d0i_policy_shares(shares, runtime)) {
        d0i_text_format(lines, "  rows moved, to the split %s", can_name ? "DIM0_DEVICES=" : "");
        for (int i = 0; i < runtime->device_count; i++) {
            d0i_text_add(lines, i == 0 ? "" : can_name ? "," : " : ");
            if (can_name)
                d0i_text_format(lines, "%d=", runtime->devices[i].hardware.info.index);
            /* Whole numbers, since a locale's decimal comma would not read back. */
            d0i_text_format(lines, "%d", (int)(1000 * shares[i] + 0.5));
        }
        d0i_text_add(lines, "\n");
    }
    free(shares);
}

void d0i_stats_print(d0_runtime *runtime)
{
    figures *read = NULL;
    text lines = {0};
    if (read_figures(&read, runtime) != D0_OK)
        return;
    const d0_stats *whole = &read->whole;
    d0i_text_add(&lines, "dim0: ");
    if (runtime->transport.rank_count > 1)
        d0i_text_format(&lines, "rank %d: ", runtime->transport.rank);
    d0i_text_format(&lines, "%.3f s of work, and %.3f s of compiling alone\n",
                    whole->working_seconds, whole->seconds - whole->working_seconds);
    d0i_text_add(&lines, "  device         rows   kernels  busy  to device   from it  compiling\n");
    for (int i = 0; i < runtime->device_count; i++) {
        const d0_device_stats *one = &read->devices[i];
        d0i_text_format(&lines, "  %6d %12" PRId64 " %9" PRId64 " %4.0f%%", i, one->rows,
                        one->kernels, 100 * one->busy_share);
        write_bytes(&lines, one->bytes_to_device);
        write_bytes(&lines, one->bytes_from_device);
        d0i_text_format(&lines, " %7.3f s  %s\n", one->compile_seconds,
                        runtime->devices[i].hardware.info.name);
    }
    d0i_text_format(&lines, "  overlap: %.2f of %d at once; %.0f%% of transfers beside kernels\n",
                    whole->overlap, runtime->device_count, 100 * whole->hidden_transfers);
    if (runtime->transport.rank_count > 1) {
        const peer_traffic traffic = d0i_peers_traffic(runtime->peers);
        d0i_text_format(&lines, "  other ranks: %" PRId64 " exchanges in %.3f s, which sent",
                        traffic.meetings, traffic.seconds);
        write_bytes(&lines, traffic.sent_bytes);
        d0i_text_add(&lines, "\n");
    }
    write_split(&lines, runtime);
    d0i_text_format(&lines, "  %s\n", whole->sentence);
    char *chars = d0i_text_finish(&lines);
    if (chars)
        fputs(chars, stderr);
    free(chars);
    free(read);
}
