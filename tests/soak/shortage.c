/* On one thread, each host allocation of the soak's operations fails in turn. Every row must then
 * have the model's values or an error. With --long, all operations are tried, on arrays of every
 * origin; otherwise those that queue their work in several steps, on plain arrays. */
#include "operations.h"

#include <inttypes.h>
#include <string.h>

enum { ROWS = 600, COLUMNS = 5, PARTS = 6 };

typedef twin (*maker)(dice *chance, int64_t rows);

static twin borrowed_twin(dice *chance, int64_t rows)
{
    return borrow_twin(chance, rows, false);
}

/* In parts, since one spoilt row would hide the wrong values of others. */
static void check_parts(const twin *x)
{
    for (int i = 0; i < PARTS && x->array && !x->store->is_unknown; i++) {
        const int64_t first = x->rows * i / PARTS;
        twin part = view_of(x, first, x->rows * (i + 1) / PARTS - first);
        check_now("an array after a shortage", part.array, model_of(&part));
        drop_twin(&part);
    }
}

/* Returns whether the operation got as far as its nth allocation. */
static bool run_short(const operation *tried, maker make, int64_t nth)
{
    dice chance = {0};
    shelf arrays = {0};
    for (int i = 0; i < 2; i++)
        do {
            drop_twin(&arrays.slots[i]);
            arrays.slots[i] = make(&chance, ROWS);
        } while (arrays.slots[i].store->is_read_only);
    TRY(d0_runtime_wait(stage.runtime, D0_FOREVER));
    const int64_t refusals = count_heap().refusals;
    allow_hazards(SHORT_HOST);
    refuse_allocations(nth, 1);
    tried->perform(&(turn){0, &chance, &arrays, &arrays.slots[0], &arrays.slots[1]});
    TRY(d0_runtime_wait(stage.runtime, D0_FOREVER));
    withdraw_faults();
    for (int i = 0; i < SLOTS; i++)
        check_parts(&arrays.slots[i]);
    TRY(d0_runtime_wait(stage.runtime, D0_FOREVER));
    allow_hazards(0);
    for (int i = 0; i < SLOTS; i++) {
        restore_twin(&arrays.slots[i]);
        drop_twin(&arrays.slots[i]);
    }
    return count_heap().refusals > refusals;
}

static void sweep(const operation *tried, maker make)
{
    int64_t nth = 0;
    do {
        now_doing(MAIN_THREAD, tried->name);
        end_failures_with("Allocation %" PRId64 " failed.\n", ++nth);
    } while (run_short(tried, make, nth));
}

/* Freeing returns no status, so the next wait must tell if the memory lacks its final values. */
static void end_borrow(const turn *now)
{
    const twin *x = now->target;
    uint32_t memory[ROWS][COLUMNS] = {0};
    d0_array *borrow = NULL;
    const bool is_written = TRY(d0_array_borrow(&borrow, stage.runtime, D0_U32, shape_with(ROWS),
                                                D0_SPLIT, memory, D0_READ_WRITE, NULL, NULL)) &&
                            TRY(d0_array_copy(borrow, x->array));
    d0_array_free(&borrow);
    if (TRY(d0_runtime_wait(stage.runtime, D0_FOREVER)) && is_written)
        compare("a borrow that has ended", memory, model_of(x), sizeof memory);
}

static bool is_quick(const operation *tried)
{
    return tried->perform == write_rows || tried->perform == fill_rows ||
           tried->perform == copy_rows || tried->perform == map_into_rows ||
           tried->perform == take_rows || tried->perform == launch_raw;
}

int main(int argc, char **argv)
{
    const maker makers[] = {owned_twin, borrowed_twin, backed_twin};
    const bool is_long = argc > 1 && strcmp(argv[1], "--long") == 0;
    start_driver();
    stage.conditions =
        (conditions){.options = D0_INIT(d0_options), .columns = COLUMNS, .most_rows = ROWS};
    stage.conditions.has_raw_kernel = true;
    stage.conditions.options.devices = "0,1,2";
    stage.conditions.options.kernel_shape = D0_KERNEL_SHAPE_CPU;
    TRY(d0_runtime_open(&stage.runtime, &stage.conditions.options));
    make_kernels();
    sweep(&(operation){.name = "end_borrow", .perform = end_borrow}, owned_twin);
    for (int i = 0; i < operation_count; i++)
        for (int k = 0; k < (is_long ? COUNT_OF(makers) : is_quick(&operations[i])); k++)
            if (!operations[i].contends)
                sweep(&operations[i], makers[k]);
    TRY(d0_runtime_close(&stage.runtime));
    check_nothing_left();
    stop_driver();
    return count_heap().refusals == 0;
}
