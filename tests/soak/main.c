/* SOAK_SECONDS   no round starts after so many; 10
 * SOAK_SEED      1
 * SOAK_FIRST     the first round; 0. The costly ones start at 50
 * SOAK_ROUND     repeats this round alone */
#include "soak.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* However slow the machine, these bring faults of the driver and of the heap. */
enum { FEWEST_ROUNDS = 3 };

static int64_t setting(const char *name, int64_t otherwise)
{
    const char *text = getenv(name);
    if (!text)
        return otherwise;
    char *end = NULL;
    const int64_t value = strtoll(text, &end, 10);
    if (end == text || *end || value < 0)
        fail_soak("%s is not a count: %s", name, text);
    return value;
}

int main(void)
{
    const int64_t seconds = setting("SOAK_SECONDS", 10), seed = setting("SOAK_SEED", 1);
    const int64_t first = setting("SOAK_FIRST", 0), only_round = setting("SOAK_ROUND", -1);
    printf("Seed %" PRId64 ", for %" PRId64 " s\n", seed, seconds);
    fflush(stdout);
    start_driver();

    const double end = seconds_now() + (double)seconds;
    for (int64_t round = 0; round < FEWEST_ROUNDS || seconds_now() < end; round++)
        run_round(seed, only_round < 0 ? first + round : only_round);

    record(DRIVER_FAULTS, gpu->counters(STRICT_GPU_ALL).faults);
    record(HEAP_FAULTS, count_heap().refusals);
    print_deeds();
    print_growth();
    if (only_round < 0 && (recorded(DRIVER_FAULTS) == 0 || recorded(HEAP_FAULTS) == 0))
        fail_soak("no fault was injected into the driver, or none into the heap");
    stop_driver();
    return 0;
}
