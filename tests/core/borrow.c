/* Arrays over the caller's memory. */
#include "core.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Rows of 4 KiB, so that a cut at any row is aligned. */
enum { ROWS = 12, WIDTH = 1024, COUNT = ROWS * WIDTH, MAPPED_BYTES = 1 << 16 };

/* Page-aligned memory that counts from 0. */
static int32_t *map_counting(void)
{
    int32_t *memory =
        mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(memory, MAP_FAILED);
    for (int32_t i = 0; i < MAPPED_BYTES / (int32_t)sizeof *memory; i++)
        memory[i] = i;
    return memory;
}

static d0_array *borrow(d0_runtime *runtime, int32_t *memory, d0_placement placement,
                        d0_access access)
{
    d0_array *array;
    ASSERT_OK(d0_array_borrow(&array, runtime, D0_I32, D0_SHAPE(ROWS, WIDTH), placement, memory,
                              access, NULL, NULL));
    return array;
}

static void assert_memory_counts(const int32_t *memory, int32_t first, int count)
{
    for (int i = 0; i < count; i++)
        if (memory[i] != first + i)
            ck_abort_msg("element %d of the memory is %d, not %d", i, memory[i], first + i);
}

START_TEST(a_cpu_computes_in_place)
{
    int32_t *memory = map_counting();
    d0_runtime *runtime = open_repeated(_i);
    d0_array *x = borrow(runtime, memory, D0_SPLIT, D0_READ_WRITE);
    ck_assert_int_eq(devices_with_rows(x), _i);
    ASSERT_OK(try_add(x, x, 7, NULL));
    ASSERT_OK(d0_array_wait(x, D0_FOREVER));
    /* A look without acquiring, which only work in place can pass. */
    assert_memory_counts(memory, 7, COUNT);
    close_runtime(runtime);
}
END_TEST

static const struct {
    int offset;
    d0_placement placement;
} layouts[] = {{0, D0_SPLIT}, {1, D0_SPLIT}, {0, D0_SHARED}, {3, D0_SHARED}};

START_TEST(memory_holds_the_final_values_when_the_borrow_ends)
{
    int offset = layouts[_i].offset;
    int32_t *memory = map_counting();
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = borrow(runtime, memory + offset, layouts[_i].placement, D0_READ_WRITE);
    assert_counts_from(plus(x, 1, NULL), offset + 1);
    ASSERT_OK(try_add(x, x, 100, NULL));
    assert_counts_from(plus(x, 1, NULL), offset + 101);
    ASSERT_OK(try_add(x, x, 100, NULL));
    d0_array_free(&x);
    assert_memory_counts(memory + offset, offset + 200, COUNT);
    assert_memory_counts(memory, 0, offset);
    assert_memory_counts(memory + offset + COUNT, offset + COUNT, WIDTH);
    ck_assert_int_eq(munmap(memory, MAPPED_BYTES), 0);
    assert_usable(runtime);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_flush_updates_the_memory_and_holds_up_no_work)
{
    int offset = layouts[_i].offset;
    int32_t *memory = map_counting();
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = borrow(runtime, memory + offset, layouts[_i].placement, D0_READ_WRITE);
    for (int round = 1; round <= 2; round++) {
        ASSERT_OK(try_add(x, x, 100, NULL));
        ASSERT_OK(d0_array_flush(x));
        assert_memory_counts(memory + offset, offset + 100 * round, COUNT);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(read_only_memory_is_never_written)
{
    int offset = layouts[_i].offset;
    int32_t *memory = map_counting();
    ck_assert_int_eq(mprotect(memory, MAPPED_BYTES, PROT_READ), 0);
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = borrow(runtime, memory + offset, layouts[_i].placement, D0_READ);
    d0_array *y = plus(x, 1, NULL);
    ASSERT_OK(d0_array_acquire(x, D0_READ));
    ASSERT_OK(d0_array_release(x));

    d0_array *view;
    ASSERT_OK(d0_array_view_rows(&view, x, 0, ROWS));
    ASSERT_FAILS(try_add(x, x, 1, NULL), D0_ERR_ARGUMENT, "read");
    ASSERT_FAILS(d0_array_fill(view, &(int32_t){0}), D0_ERR_ARGUMENT, "read");
    ASSERT_FAILS(d0_array_copy(x, y), D0_ERR_ARGUMENT, "read");
    ASSERT_FAILS(d0_array_random(x, D0_UNIFORM, 0, 0), D0_ERR_ARGUMENT, "read");
    ASSERT_FAILS(d0_array_write(x, memory, d0_array_bytes(x)), D0_ERR_ARGUMENT, "read");
    assert_counts_from(x, offset);
    assert_counts_from(y, offset + 1);

    /* D0_READ binds dim0, not the host. */
    ASSERT_OK(d0_array_acquire(x, D0_READ_WRITE));
    ck_assert_int_eq(mprotect(memory, MAPPED_BYTES, PROT_READ | PROT_WRITE), 0);
    for (int i = 0; i < COUNT; i++)
        memory[offset + i] = 70 + i;
    ck_assert_int_eq(mprotect(memory, MAPPED_BYTES, PROT_READ), 0);
    ASSERT_OK(d0_array_release(x));
    assert_counts_from(plus(x, 1, NULL), 71);
    close_runtime(runtime);
}
END_TEST

START_TEST(overlapping_borrows_both_read_right)
{
    int32_t *memory = map_counting();
    d0_runtime *runtime = open_repeated(2);
    d0_array *first = borrow(runtime, memory, D0_SPLIT, D0_READ);
    d0_array *same = borrow(runtime, memory, D0_SPLIT, D0_READ);
    d0_array *shifted = borrow(runtime, memory + WIDTH, D0_SPLIT, D0_READ);
    d0_array *results[] = {plus(first, 1, NULL), plus(same, 1, NULL), plus(shifted, 1, NULL)};
    d0_array_free(&first);
    assert_counts_from(results[0], 1);
    assert_counts_from(results[1], 1);
    assert_counts_from(results[2], WIDTH + 1);
    assert_counts_from(plus(shifted, 2, NULL), WIDTH + 2);
    close_runtime(runtime);
}
END_TEST

START_TEST(an_output_that_overlaps_a_borrowed_input_is_a_copy)
{
    int32_t *memory = map_counting();
    d0_runtime *runtime = open_repeated(1);
    d0_array *source = borrow(runtime, memory, D0_SPLIT, D0_READ);
    d0_array *target = borrow(runtime, memory + WIDTH, D0_SPLIT, D0_READ_WRITE);
    ASSERT_OK(try_add(target, source, 5, NULL));
    d0_array_free(&source);
    d0_array_free(&target);
    assert_memory_counts(memory + WIDTH, 5, COUNT);
    close_runtime(runtime);
}
END_TEST

START_TEST(the_host_takes_turns_with_the_devices)
{
    int offset = layouts[_i].offset;
    int32_t *memory = map_counting() + offset;
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = borrow(runtime, memory, layouts[_i].placement, D0_READ_WRITE);
    ASSERT_OK(try_add(x, x, 10 - offset, NULL));
    ASSERT_OK(d0_array_acquire(x, D0_READ));
    assert_memory_counts(memory, 10, COUNT);
    ASSERT_OK(d0_array_release(x));

    ASSERT_OK(try_add(x, x, 10, NULL));
    d0_array *earlier = plus(x, 0, NULL);
    ASSERT_OK(d0_array_acquire(x, D0_READ_WRITE));
    for (int i = 0; i < COUNT; i++)
        memory[i] += 10;
    ASSERT_OK(d0_array_release(x));
    assert_counts_from(earlier, 20);
    assert_counts_from(plus(x, 0, NULL), 30);

    ASSERT_OK(try_add(x, x, 10, NULL));
    ASSERT_OK(d0_array_acquire(x, D0_WRITE));
    for (int i = 0; i < COUNT; i++)
        memory[i] = 50 + i;
    ASSERT_OK(d0_array_release(x));
    assert_counts_from(plus(x, 0, NULL), 50);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_view_acquires_its_own_rows)
{
    int32_t *memory = map_counting();
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = borrow(runtime, memory, D0_SPLIT, D0_READ_WRITE), *view;
    ASSERT_OK(try_add(x, x, 1, NULL));
    ASSERT_OK(d0_array_view_rows(&view, x, 5, 2));
    ASSERT_OK(d0_array_acquire(view, D0_WRITE));
    int32_t *expected = count_from(1, COUNT);
    for (int i = 5 * WIDTH; i < 7 * WIDTH; i++)
        memory[i] = expected[i] = -i;
    ASSERT_OK(d0_array_release(view));
    ASSERT_HOLDS(plus(x, 0, NULL), expected);
    close_runtime(runtime);
    ck_assert_mem_eq(memory, expected, COUNT * sizeof *memory);
    free(expected);
}
END_TEST

START_TEST(an_acquired_array_refuses_work)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = borrow(runtime, map_counting(), D0_SPLIT, D0_READ_WRITE), *view;
    d0_array *other = counting_array(runtime, D0_SHAPE(ROWS, WIDTH), 3);
    ASSERT_OK(d0_array_view_rows(&view, x, 1, 2));
    ASSERT_FAILS(d0_array_release(x), D0_ERR_STATE, "acquired");
    ASSERT_FAILS(d0_array_acquire(other, D0_READ), D0_ERR_ARGUMENT, "borrow");

    ASSERT_OK(d0_array_acquire(x, D0_READ_WRITE));
    ASSERT_FAILS(try_add(other, x, 1, NULL), D0_ERR_STATE, "acquired");
    ASSERT_FAILS(d0_array_fill(view, &(int32_t){0}), D0_ERR_STATE, "acquired");
    ASSERT_FAILS(d0_array_acquire(view, D0_READ), D0_ERR_STATE, "acquired");
    ASSERT_OK(d0_array_release(x));
    assert_counts_from(other, 3);
    assert_counts_from(x, 0);
    close_runtime(runtime);
}
END_TEST

typedef struct loan {
    int32_t memory[GATED_ROWS];
    int32_t at_release[GATED_ROWS];
    tally released;
} loan;

static void end_loan(void *context)
{
    loan *lent = context;
    memcpy(lent->at_release, lent->memory, sizeof lent->memory);
    tally_raise(&lent->released);
}

static d0_array *lend(d0_runtime *runtime, loan *lent)
{
    d0_array *array;
    ASSERT_OK(d0_array_borrow(&array, runtime, D0_I32, D0_SHAPE(GATED_ROWS), D0_SPLIT, lent->memory,
                              D0_READ_WRITE, end_loan, lent));
    return array;
}

START_TEST(release_is_called_once_after_the_last_view_and_its_work)
{
    d0_runtime *runtime = open_repeated(2);
    loan lent = {.released = TALLY_INIT};
    d0_array *x = lend(runtime, &lent), *view;
    ASSERT_OK(d0_array_view_rows(&view, x, 0, GATED_ROWS));
    d0_array_free(&x);
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    ck_assert_int_eq(tally_count(&lent.released), 0);

    gate held = {.open = TALLY_INIT};
    ASSERT_OK(try_add(view, gated_array(runtime, &held), 4, NULL));
    d0_array_free(&view);
    ck_assert_int_eq(tally_count(&lent.released), 0);
    tally_raise(&held.open);
    tally_await(&lent.released, 1);
    assert_memory_counts(lent.at_release, 4, GATED_ROWS);
    ck_assert(!pthread_equal(lent.released.raised_by, pthread_self()));
    close_runtime(runtime);
    ck_assert_int_eq(tally_count(&lent.released), 1);
}
END_TEST

START_TEST(closing_ends_a_borrow_and_a_refusal_starts_none)
{
    d0_runtime *runtime = open_repeated(2);
    loan lent = {.released = TALLY_INIT};
    d0_array *x;
    ASSERT_FAILS(d0_array_borrow(&x, runtime, D0_I32, D0_SHAPE(-1), D0_SPLIT, lent.memory,
                                 D0_READ_WRITE, end_loan, &lent),
                 D0_ERR_SHAPE, "-1");
    x = lend(runtime, &lent);
    ASSERT_OK(try_add(x, counting_array(runtime, D0_SHAPE(GATED_ROWS), 0), 9, NULL));
    close_runtime(runtime);
    ck_assert_int_eq(tally_count(&lent.released), 1);
    assert_memory_counts(lent.at_release, 9, GATED_ROWS);
}
END_TEST

void add_borrow_tests(Suite *suite)
{
    tcase_add_loop_test(add_core_case(suite, "borrow in place", CPU_ONLY), a_cpu_computes_in_place,
                        1, 4);

    TCase *any = add_core_case(suite, "borrow", NULL);
    tcase_add_loop_test(any, memory_holds_the_final_values_when_the_borrow_ends, 0,
                        COUNT_OF(layouts));
    tcase_add_loop_test(any, a_flush_updates_the_memory_and_holds_up_no_work, 0, COUNT_OF(layouts));
    tcase_add_loop_test(any, read_only_memory_is_never_written, 0, COUNT_OF(layouts));
    tcase_add_loop_test(any, the_host_takes_turns_with_the_devices, 0, COUNT_OF(layouts));
    tcase_add_test(any, overlapping_borrows_both_read_right);
    tcase_add_test(any, an_output_that_overlaps_a_borrowed_input_is_a_copy);
    tcase_add_test(any, a_view_acquires_its_own_rows);
    tcase_add_test(any, an_acquired_array_refuses_work);
    tcase_add_test(any, release_is_called_once_after_the_last_view_and_its_work);
    tcase_add_test(any, closing_ends_a_borrow_and_a_refusal_starts_none);
}
