/* What goes wrong on one rank must reach all, by its name, and leave none waiting. */
#include "core.h"
#include "world.h"

#include <string.h>

static const char *const worlds[][MAX_RANKS + 1] = {{"0", "0,0"}, {"0=2,0=1", "0", "0=3"}};

static bool is_last(const member *self)
{
    return self->rank == self->rank_count - 1;
}

static const char *on_the_last(const member *self)
{
    return self->rank_count == 2 ? "on rank 1: " : "on rank 2: ";
}

/* `mistaken` makes the kernel fail to compile. */
static d0_status try_sum(d0_runtime *runtime, int64_t rows, bool mistaken)
{
    d0_array *sum = NULL;
    int64_t value = 0;
    const d0_status status = d0_reduce(
        &sum, make_kernel(runtime, D0_EXPRESSION, mistaken ? "x + nonsense" : "x"), D0_SUM,
        D0_AXIS_ALL, D0_ARGS(d0_in("x", counting_array(runtime, D0_SHAPE(rows), 0))));
    if (status == D0_OK && d0_array_read(sum, &value, sizeof value) == D0_OK)
        ck_assert_int_eq(value, rows * (rows - 1) / 2);
    return status == D0_OK ? d0_array_wait(sum, D0_FOREVER) : status;
}

/* ---- Work that fails ---- */

static void fail_on_the_last_rank(member *self)
{
    gate held = {.open = TALLY_INIT};
    held.failure = is_last(self) ? D0_ERR_IO : D0_OK;
    tally_raise(&held.open);
    d0_array *x = plus(gated_array(self->runtime, &held), 1, NULL);
    d0_array *sum = reduce_array(x, D0_SUM, D0_AXIS_ALL);
    int32_t values[GATED_ROWS];
    ASSERT_FAILS(d0_array_read(sum, values, sizeof(int64_t)), D0_ERR_IO, "the gate failed");
    ASSERT_FAILS(d0_array_read(x, values, sizeof values), D0_ERR_IO, "the gate failed");
    ASSERT_FAILS(d0_runtime_wait(self->runtime, D0_FOREVER), D0_ERR_IO, on_the_last(self),
                 "the gate failed");
    assert_usable(self->runtime);
}

START_TEST(one_ranks_failure_reaches_all)
{
    run_ranks(worlds[_i], fail_on_the_last_rank, NULL);
}
END_TEST

static void lose_the_transport(member *self)
{
    d0_array *x = counting_array(self->runtime, D0_SHAPE(9), 0);
    cut_the_cable(self);
    d0_array *sum = reduce_array(x, D0_SUM, D0_AXIS_ALL);
    ASSERT_FAILS(d0_array_wait(sum, D0_FOREVER), D0_ERR_IO, "the cable is cut");
    ASSERT_FAILS(d0_runtime_wait(self->runtime, D0_FOREVER), D0_ERR_IO, "the cable is cut");
}

START_TEST(a_failed_exchange_fails_the_work)
{
    run_ranks(worlds[0], lose_the_transport, NULL);
}
END_TEST

START_TEST(a_bad_transport_is_refused)
{
    d0_transport transport = D0_INIT(d0_transport);
    d0_options options = D0_INIT(d0_options);
    options.transport = &transport;
    d0_runtime *runtime;
    transport.rank = transport.rank_count = 2;
    ASSERT_FAILS(d0_runtime_open(&runtime, &options), D0_ERR_ARGUMENT, "transport");
    transport.rank = 0;
    ASSERT_FAILS(d0_runtime_open(&runtime, &options), D0_ERR_ARGUMENT, "exchange");
    transport.size = 0;
    ASSERT_FAILS(d0_runtime_open(&runtime, &options), D0_ERR_ARGUMENT, "size");
}
END_TEST

/* No exchange depends on the rows that fail. */
static void fail_aside_and_wait(member *self)
{
    gate held = {.open = TALLY_INIT, .failure = is_last(self) ? D0_ERR_IO : D0_OK};
    tally_raise(&held.open);
    (void)plus(gated_array(self->runtime, &held), 1, NULL);
    ASSERT_FAILS(d0_runtime_wait(self->runtime, D0_FOREVER), D0_ERR_IO, on_the_last(self),
                 "the gate failed");
    ASSERT_OK(d0_runtime_wait(self->runtime, D0_FOREVER));
    ASSERT_OK(try_sum(self->runtime, 9, false));
}

START_TEST(a_wait_tells_all_ranks)
{
    run_ranks(worlds[_i], fail_aside_and_wait, NULL);
}
END_TEST

/* ---- Calls that one rank refuses ---- */

static void refuse_and_close(member *self)
{
    ASSERT_FAILS(try_sum(self->runtime, 9, is_last(self)), D0_ERR_COMPILE, "nonsense",
                 is_last(self) ? "" : on_the_last(self));
}

/* Its next sum must not be joined with the one that it has missed. */
static void refuse_and_go_on(member *self)
{
    refuse_and_close(self);
    for (int turn = 0; turn < 2; turn++)
        ASSERT_FAILS(try_sum(self->runtime, 9, false), D0_ERR_COMPILE, on_the_last(self),
                     "nonsense");
    ASSERT_FAILS(d0_runtime_agree(self->runtime, D0_OK), D0_ERR_COMPILE, on_the_last(self));
}

START_TEST(a_compile_error_on_one_rank_reaches_all)
{
    run_ranks(worlds[_i % 2], _i / 2 ? refuse_and_go_on : refuse_and_close, NULL);
}
END_TEST

static void refuse_on_all(member *self)
{
    ASSERT_FAILS(try_sum(self->runtime, 9, true), D0_ERR_COMPILE, "nonsense");
    ASSERT_OK(try_sum(self->runtime, 9, false));
    ASSERT_FAILS(d0_runtime_agree(self->runtime, d0_error_set(D0_ERR_IO, "no disk")), D0_ERR_IO,
                 "no disk");
    ck_assert_str_eq(d0_error_message(), "no disk");
    ASSERT_OK(try_sum(self->runtime, 9, false));
}

START_TEST(a_mistake_on_every_rank_loses_nothing)
{
    run_ranks(worlds[_i], refuse_on_all, NULL);
}
END_TEST

static void run_out_of_memory(member *self)
{
    d0_array *wide = NULL;
    ASSERT_OK(self->opened);
    const d0_status status =
        d0_array_create(&wide, self->runtime, D0_F32, D0_SHAPE(2, 1 << 20), D0_SPLIT);
    ck_assert_int_eq(status, is_last(self) ? D0_ERR_MEMORY : D0_OK);
    /* It need not even pass the status on. */
    ASSERT_FAILS(d0_runtime_agree(self->runtime, D0_OK), D0_ERR_MEMORY, "on rank 1: ", "one row");
    ASSERT_OK(try_sum(self->runtime, 9, false));
}

START_TEST(ranks_that_agree_on_a_lack_of_memory_go_on)
{
    const d0_options options[] = {{sizeof(d0_options), .devices = "0"},
                                  {sizeof(d0_options), .devices = "0", .memory_limit = 1 << 20}};
    try_ranks(options, COUNT_OF(options), run_out_of_memory, NULL);
}
END_TEST

static void refuse_before_the_close(member *self)
{
    d0_array *x = counting_array(self->runtime, D0_SHAPE(9), 0);
    int32_t values[9] = {0};
    ck_assert_int_eq(d0_array_write(x, values, sizeof values - is_last(self)),
                     is_last(self) ? D0_ERR_ARGUMENT : D0_OK);
    if (!is_last(self))
        ASSERT_FAILS(d0_runtime_close(&self->runtime), D0_ERR_ARGUMENT, on_the_last(self), "35");
}

START_TEST(the_close_tells_of_what_no_exchange_did)
{
    run_ranks(worlds[_i], refuse_before_the_close, NULL);
}
END_TEST

static void refuse_while_recording(member *self)
{
    d0_array *x = counting_array(self->runtime, D0_SHAPE(9), 0);
    d0_array *other = counting_array(self->runtime, D0_SHAPE(9 + is_last(self)), 0);
    d0_loop *loop = NULL;
    d0_event *event = NULL;
    ASSERT_OK(d0_loop_begin(&loop, self->runtime));
    ck_assert_int_eq(try_add(x, other, 1, NULL), is_last(self) ? D0_ERR_SHAPE : D0_OK);
    ASSERT_OK(try_add(x, x, 1, NULL));
    ASSERT_OK(d0_loop_end(loop));
    ASSERT_OK(d0_loop_run(loop, INT64_MAX, NULL, &event));
    ASSERT_FAILS(d0_event_wait(event, D0_FOREVER), D0_ERR_SHAPE, on_the_last(self));
    ASSERT_FAILS(d0_runtime_wait(self->runtime, D0_FOREVER), D0_ERR_SHAPE, on_the_last(self));
}

START_TEST(a_loop_that_one_rank_recorded_in_part_does_not_run_on)
{
    run_ranks(worlds[_i], refuse_while_recording, NULL);
}
END_TEST

/* ---- Ranks that go different ways ---- */

static void sum_different_shapes(member *self)
{
    ASSERT_FAILS(try_sum(self->runtime, 9 + is_last(self), false), D0_ERR_SHAPE,
                 "rank 0 reduces 9 rows",
                 self->rank_count == 2 ? "rank 1 reduces 10 rows" : "rank 2 reduces 10 rows");
}

static void make_different_calls(member *self)
{
    int32_t values[9];
    ASSERT_FAILS(is_last(self) ? d0_array_read(counting_array(self->runtime, D0_SHAPE(9), 0),
                                               values, sizeof values)
                               : try_sum(self->runtime, 9, false),
                 D0_ERR_SHAPE, "rank 0 reduces 9 rows", "reads 9 rows of 4 bytes");
}

static void leave_early(member *self)
{
    if (is_last(self))
        (void)d0_error_set(D0_ERR_IO, "a.npy is missing");
    else
        ASSERT_FAILS(try_sum(self->runtime, 9, false), D0_ERR_STATE, on_the_last(self), "closed",
                     "a.npy is missing");
}

START_TEST(ranks_out_of_step_are_told_so)
{
    void (*const bodies[])(member *) = {sum_different_shapes, make_different_calls, leave_early};
    run_ranks(worlds[_i % 2], bodies[_i / 2], NULL);
}
END_TEST

static void fail_to_open(member *self)
{
    ck_assert_ptr_null(self->runtime);
    ASSERT_FAILS(self->opened, D0_ERR_ARGUMENT, "on rank 1: ", self->context);
}

START_TEST(one_ranks_settings_fail_the_opening_on_all)
{
    const d0_options mistakes[] = {{sizeof(d0_options), .devices = "99"},
                                   {sizeof(d0_options), .flags = 1 << 30}};
    const d0_options sound = {sizeof sound, .devices = "0"};
    try_ranks((d0_options[]){sound, mistakes[_i], sound}, 3, fail_to_open,
              _i == 0 ? "no device 99" : "unknown flags");
}
END_TEST

/* The longer records do not fit a greeting. */
static void gather_records(member *self)
{
    char own[1000], all[MAX_RANKS * sizeof own];
    ck_assert_int_eq(d0_runtime_rank(self->runtime), self->rank);
    ck_assert_int_eq(d0_runtime_rank_count(self->runtime), self->rank_count);
    memset(own, 'a' + self->rank, sizeof own);
    for (size_t bytes = 1; bytes <= sizeof own; bytes *= 10) {
        memset(all, 0, sizeof all);
        ASSERT_OK(d0_runtime_gather(all, self->runtime, own, bytes));
        for (size_t i = 0; i < sizeof all; i++)
            ck_assert_int_eq(all[i], i / bytes < (size_t)self->rank_count ? 'a' + i / bytes : 0);
    }
    ASSERT_FAILS(d0_runtime_gather(all, self->runtime, own, 1 + (size_t)is_last(self)),
                 D0_ERR_SHAPE, "rank 0 gathers 1 bytes", "gathers 2 bytes");
}

START_TEST(ranks_gather_records_of_one_size)
{
    run_ranks(worlds[_i], gather_records, NULL);
}
END_TEST

void add_rank_failure_tests(Suite *suite)
{
    TCase *ranks = add_core_case(suite, "rank failures", NULL);
    tcase_add_loop_test(ranks, one_ranks_failure_reaches_all, 0, COUNT_OF(worlds));
    tcase_add_test(ranks, a_failed_exchange_fails_the_work);
    tcase_add_test(ranks, a_bad_transport_is_refused);
    tcase_add_loop_test(ranks, a_wait_tells_all_ranks, 0, COUNT_OF(worlds));
    tcase_add_loop_test(ranks, a_compile_error_on_one_rank_reaches_all, 1, 3);
    tcase_add_loop_test(ranks, a_mistake_on_every_rank_loses_nothing, 0, 1);
    tcase_add_test(ranks, ranks_that_agree_on_a_lack_of_memory_go_on);
    tcase_add_loop_test(ranks, the_close_tells_of_what_no_exchange_did, 0, COUNT_OF(worlds));
    tcase_add_loop_test(ranks, a_loop_that_one_rank_recorded_in_part_does_not_run_on, 0, 2);
    tcase_add_loop_test(ranks, ranks_out_of_step_are_told_so, 0, 6);
    tcase_add_loop_test(ranks, one_ranks_settings_fail_the_opening_on_all, 0, 2);
    tcase_add_loop_test(ranks, ranks_gather_records_of_one_size, 0, COUNT_OF(worlds));
}
