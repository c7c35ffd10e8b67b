/* When rows move, where to, and what must never notice. */
#include "rig.h"

#include <dim0/extend.h>
#include <stdlib.h>

static int64_t bytes_moved_by_a_stir(rig *self)
{
    gpu->reset_counters();
    stir(self);
    return TOTAL(bytes_to_device) + TOTAL(bytes_from_device);
}

START_TEST(a_repeated_launch_follows_the_speeds_as_they_change)
{
    rig *self = open_rig(rig_options("0,1"));
    slow_down(self, SECOND);
    REPEAT_UNTIL(self, share_of(self, 0) > 0.65, stir(self));
    ASSERT_HOLDS(self->x, self->host);
    REPEAT_UNTIL(self, bytes_moved_by_a_stir(self) == 0, (void)0);
    slow_down(self, FIRST);
    REPEAT_UNTIL(self, share_of(self, 0) < 0.35, stir(self));
    ASSERT_HOLDS(self->x, self->host);

    double shares[2];
    ASSERT_OK(d0_runtime_split(shares, self->runtime, 2));
    ck_assert_double_eq_tol(shares[0] + shares[1], 1, 1e-12);
    ASSERT_OK(d0_runtime_set_weights(self->runtime, shares, 2));
    ck_assert_int_eq(rows_held(split_array(self->runtime, D0_U8, D0_SHAPE(ROWS), NULL), 0),
                     (int64_t)(shares[0] * ROWS + 0.5));
    ck_assert_int_eq(bytes_moved_by_a_stir(self), 0);
    ASSERT_FAILS(d0_runtime_split(shares, self->runtime, 1), D0_ERR_ARGUMENT, "2 devices");
    close_rig(self);
}
END_TEST

static void run_loop(rig *self, d0_loop *loop, d0_array *sum)
{
    enum { STEPS = 5 };
    ASSERT_OK(d0_loop_run(loop, STEPS, NULL, NULL));
    for (int i = 0; i < STEPS; i++)
        stir_on_host(self);
    assert_sum(self, sum);
}

START_TEST(a_loop_on_four_devices_keeps_its_bits_while_rows_move)
{
    rig *self = open_rig(rig_options("0,1,2,3"));
    d0_loop *loop;
    d0_array *sum;
    slow_down(self, FIRST | THIRD);
    ASSERT_OK(d0_loop_begin(&loop, self->runtime));
    ASSERT_OK(d0_launch(self->stir, D0_ARGS(d0_inout("x", self->x))));
    ASSERT_OK(sum_x(&sum, self));
    ASSERT_OK(d0_loop_end(loop));
    REPEAT_UNTIL(self, share_of(self, 0) < 0.2 && share_of(self, 2) < 0.2,
                 run_loop(self, loop, sum));
    run_loop(self, loop, sum);
    ASSERT_HOLDS(self->x, self->host);
    close_rig(self);
}
END_TEST

static void assert_rows_stay(rig *self)
{
    for (int i = 0; i < AMPLE_STEPS; i++)
        ck_assert_int_eq(bytes_moved_by_a_stir(self), 0);
    ck_assert_double_eq(share_of(self, 0), 0.5);
}

enum { BY_LIST, BY_CALL, BY_OPTION, BY_VARIABLE, WAYS_TO_FIX_THE_SPLIT };

START_TEST(a_fixed_split_stays)
{
    d0_options options = rig_options(_i == BY_LIST ? "0=2,1=2" : "0,1");
    options.balance = _i == BY_OPTION ? D0_BALANCE_NEVER : D0_BALANCE_DEFAULT;
    setenv("DIM0_BALANCE", _i == BY_VARIABLE ? "never" : "auto", 1);
    rig *self = open_rig(options);
    if (_i == BY_CALL)
        ASSERT_OK(d0_runtime_set_weights(self->runtime, (const double[]){1, 1}, 2));
    slow_down(self, SECOND);
    assert_rows_stay(self);
    close_rig(self);
}
END_TEST

START_TEST(a_bad_setting_is_named)
{
    d0_runtime *runtime;
    d0_options options = rig_options("0,1");
    setenv("DIM0_BALANCE", "yes", 1);
    ASSERT_FAILS(d0_runtime_open(&runtime, &options), D0_ERR_ARGUMENT, "DIM0_BALANCE", "'yes'");
    options.balance = (d0_balance)4;
    ASSERT_FAILS(d0_runtime_open(&runtime, &options), D0_ERR_ARGUMENT, "balance, 4");
}
END_TEST

/* One device stays a CPU, so the two differ in name. */
START_TEST(among_unlike_devices_only_exact_code_moves_unless_asked)
{
    gpu->set_traits(1, (strict_gpu_traits){.cpu = true});
    for (d0_balance mode = D0_BALANCE_AUTO; mode <= D0_BALANCE_ALWAYS; mode++) {
        d0_options options = rig_options(mode == D0_BALANCE_AUTO ? "0,1" : "0=1,1=1");
        options.balance = mode;
        rig *self = open_rig(options);
        d0_kernel *exact = self->stir;
        self->stir = make_kernel(self->runtime, D0_ELEMENT, "x += mul24(x, 3u);");
        slow_down(self, SECOND);
        if (mode == D0_BALANCE_AUTO) {
            assert_rows_stay(self);
            self->stir = exact;
            slow_down(self, SECOND);
        }
        REPEAT_UNTIL(self, share_of(self, 0) > 0.6, stir(self));
        close_rig(self);
    }
}
END_TEST

typedef struct sightings {
    _Atomic int64_t pieces[2], rows[2], off_grain;
} sightings;

enum { GRAIN = 50 };

static d0_status note_piece(void *context, const d0_piece *piece)
{
    sightings *seen = context;
    seen->pieces[piece->device]++;
    seen->rows[piece->device] += piece->rows;
    seen->off_grain += piece->first_row % GRAIN != 0;
    return D0_OK;
}

static void look_at(sightings *seen, rig *self, d0_array *array, bool has_grain)
{
    const d0_arg args[] = {d0_in("x", array), d0_grain(GRAIN)};
    ASSERT_OK(
        d0_launch_function(self->runtime, note_piece, NULL, seen, d0_args_of(args, 1 + has_grain)));
    ASSERT_OK(d0_runtime_wait(self->runtime, D0_FOREVER));
}

START_TEST(a_host_function_sees_moved_rows_only_with_a_grain)
{
    rig *self = open_rig(rig_options("0,1"));
    d0_array *derived;
    slow_down(self, FIRST);
    REPEAT_UNTIL(self, share_of(self, 1) > 0.65, stir(self));
    ASSERT_OK(d0_runtime_set_weights(self->runtime, (const double[]){1, 1}, 2));
    ASSERT_OK(d0_map(&derived, make_kernel(self->runtime, D0_EXPRESSION, "x"),
                     D0_ARGS(d0_in("x", self->x), d0_result_type(D0_U32))));
    sightings grained = {0};
    look_at(&grained, self, self->x, true);
    ck_assert_int_eq(grained.off_grain, 0);
    ck_assert_int_eq(grained.rows[0] + grained.rows[1], ROWS);
    ck_assert_int_gt(grained.rows[1], ROWS / 2);

    for (int i = 0; i < 2; i++) {
        sightings seen = {0};
        look_at(&seen, self, i ? self->x : derived, false);
        for (int device = 0; device < 2; device++) {
            ck_assert_int_eq(seen.pieces[device], 1);
            ck_assert_int_eq(seen.rows[device], ROWS / 2);
        }
    }
    ASSERT_HOLDS(self->x, self->host);
    ASSERT_HOLDS(derived, self->host);
    close_rig(self);
}
END_TEST

void add_move_tests(TCase *test_case)
{
    tcase_add_test(test_case, a_repeated_launch_follows_the_speeds_as_they_change);
    tcase_add_test(test_case, a_loop_on_four_devices_keeps_its_bits_while_rows_move);
    tcase_add_loop_test(test_case, a_fixed_split_stays, 0, WAYS_TO_FIX_THE_SPLIT);
    tcase_add_test(test_case, a_bad_setting_is_named);
    tcase_add_test(test_case, among_unlike_devices_only_exact_code_moves_unless_asked);
    tcase_add_test(test_case, a_host_function_sees_moved_rows_only_with_a_grain);
}
