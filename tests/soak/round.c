/* The life of one runtime. */
#include "operations.h"

#include <inttypes.h>

static void open_runtime(dice *chance)
{
    now_doing(MAIN_THREAD, "opening");
    for (int device = 0; device < DEVICES; device++)
        gpu->set_traits(device, stage.conditions.traits[device]);
    allow_hazards(one_in(chance, 8) ? REFUSED_CALLS | SHORT_HOST : 0);
    inject_fault(chance);
    d0_runtime *opened = NULL;
    TRY(d0_runtime_open(&opened, &stage.conditions.options));
    withdraw_faults();
    allow_hazards(0);
    if (!opened)
        TRY(d0_runtime_open(&opened, &stage.conditions.options));
    stage.runtime = opened;
    make_kernels();
}

/* Losses are rare in a long round, or it would not be long. */
static unsigned choose_hazards(dice *chance)
{
    const unsigned some = (unsigned)roll(chance) & ALL_HAZARDS;
    const unsigned one = 1U << below(chance, __builtin_popcount(ALL_HAZARDS));
    const unsigned chosen = one_in(chance, 4) ? 0 : one_in(chance, 2) ? one : some;
    return one_in(chance, 1 + stage.conditions.phases / 8) ? chosen : chosen & ~LOST_DEVICES;
}

/* Returns whether a device is left to go on with. */
static bool recover(void)
{
    now_doing(MAIN_THREAD, "recovering");
    withdraw_faults();
    TRY(d0_runtime_wait(stage.runtime, D0_FOREVER));
    check_callbacks_ran();
    drop_contended();
    TRY(d0_runtime_wait(stage.runtime, D0_FOREVER));
    if (count_survivors() == 0)
        return false;
    if (is_allowed(ALL_HAZARDS)) {
        allow_hazards(0);
        visit_twins(restore_twin);
        record(RECOVERIES, 1);
    }
    return true;
}

static void come_to_rest(void)
{
    now_doing(MAIN_THREAD, "coming to rest");
    visit_twins(drop_twin);
    TRY(d0_runtime_wait(stage.runtime, D0_FOREVER));
    check_at_rest();
}

static bool have_rows_moved(void)
{
    double shares[DEVICES];
    return stage.conditions.is_unequal && count_survivors() == DEVICES &&
           TRY(d0_runtime_split(shares, stage.runtime, DEVICES)) &&
           (shares[0] != shares[1] || shares[1] != shares[2]);
}

/* With the arrays still there, and perhaps with work under way and faults to come. */
static void close_runtime(void)
{
    now_doing(MAIN_THREAD, "closing");
    record(LOSSES, DEVICES - count_survivors());
    d0_runtime *closing = stage.runtime;
    TRY(d0_runtime_close(&closing));
    stage.runtime = NULL;
    withdraw_faults();
    check_callbacks_ran();
    drop_contended();
    visit_twins(drop_twin);
    check_nothing_left();
}

void run_round(uint64_t seed, int64_t round)
{
    dice chance = {roll(&(dice){seed}) ^ roll(&(dice){~(uint64_t)round})};
    end_failures_with("To repeat this round until the threads meet in the same way:\n"
                      "  SOAK_SEED=%" PRIu64 " SOAK_ROUND=%" PRId64 " make check-soak\n",
                      seed, round);
    stage.conditions = choose_conditions(&chance, round);
    open_runtime(&chance);
    bool is_balanced = false;
    for (int left = stage.conditions.phases; left > 0; left--) {
        dice own = {roll(&chance)};
        make_contended(&own);
        allow_hazards(choose_hazards(&own));
        now_doing(MAIN_THREAD, NULL);
        run_workers(&own);
        is_balanced |= have_rows_moved();
        if (left == 1 || !recover())
            break;
        if (one_in(&own, 4))
            come_to_rest();
    }
    close_runtime();
    record(ROUNDS, 1);
    record(BALANCED_ROUNDS, is_balanced);
    record(LIMITED_ROUNDS, stage.conditions.options.memory_limit > 0);
}
