/* Random steps over views of arrays that lie in every way, against the host. */
#include "loops.h"

#include <stdlib.h>
#include <string.h>

enum { ARRAYS = 4, MOST_MOVES = 5, TRIALS = 24 };

/* Shared arrays must fit the memory limit whole. */
enum { LIMIT_BYTES = 32 << 10, MOST_LIMITED_ROWS = 9000, MOST_SHARED_ROWS = 1000 };

typedef struct move {
    enum { ADD, COPY, FILL, KINDS } kind;
    int target, source;
    int64_t target_row, source_row, rows;
    int32_t amount;
} move;

typedef struct trial {
    uint64_t random;
    d0_runtime *runtime;
    int64_t rows;
    d0_array *arrays[ARRAYS];
    int32_t *models[ARRAYS], *lent[ARRAYS];
} trial;

static int64_t below(trial *self, int64_t limit)
{
    return random_below(&self->random, limit);
}

static void create_array(trial *self, int index, bool may_share)
{
    const int devices = d0_runtime_device_count(self->runtime);
    const d0_placement placement = may_share && below(self, 3) == 0 ? D0_SHARED : D0_SPLIT;
    const d0_shape shape = D0_SHAPE(self->rows);
    double weights[MAX_DEVICES];
    for (int i = 0; i < devices; i++)
        weights[i] = (double)below(self, 4);
    weights[below(self, devices)]++;
    ASSERT_OK(d0_runtime_set_weights(self->runtime, weights, devices));
    self->models[index] = count_from(10000 * index, self->rows);
    self->lent[index] = count_from(10000 * index, self->rows);
    ASSERT_OK(below(self, 4) == 0
                  ? d0_array_borrow(&self->arrays[index], self->runtime, D0_I32, shape, placement,
                                    self->lent[index], D0_READ_WRITE, NULL, NULL)
                  : d0_array_from_host(&self->arrays[index], self->runtime, D0_I32, shape,
                                       placement, self->lent[index]));
}

static move choose_move(trial *self)
{
    move chosen = {.kind = below(self, 2) ? ADD : (int)below(self, KINDS)};
    chosen.target = (int)below(self, ARRAYS);
    chosen.source = (int)below(self, ARRAYS);
    chosen.rows = below(self, 2) ? self->rows : 1 + below(self, self->rows);
    chosen.target_row = below(self, self->rows - chosen.rows + 1);
    chosen.source_row = below(self, self->rows - chosen.rows + 1);
    chosen.amount = 1 + (int32_t)below(self, 9);
    if (chosen.kind == ADD && d0_array_placement(self->arrays[chosen.target]) == D0_SHARED &&
        d0_array_placement(self->arrays[chosen.source]) == D0_SPLIT)
        chosen.kind = COPY;
    return chosen;
}

static void launch_move(const trial *self, move given)
{
    d0_array *target, *source;
    ASSERT_OK(
        d0_array_view_rows(&target, self->arrays[given.target], given.target_row, given.rows));
    ASSERT_OK(
        d0_array_view_rows(&source, self->arrays[given.source], given.source_row, given.rows));
    ASSERT_OK(given.kind == ADD    ? try_add(target, source, given.amount, NULL)
              : given.kind == COPY ? d0_array_copy(target, source)
                                   : d0_array_fill(target, &given.amount));
    d0_array_free(&target);
    d0_array_free(&source);
}

static void model_move(const trial *self, move given)
{
    int32_t *target = self->models[given.target] + given.target_row;
    memmove(target, self->models[given.source] + given.source_row,
            (size_t)given.rows * sizeof *target);
    for (int64_t i = 0; i < given.rows && given.kind != COPY; i++)
        target[i] = (given.kind == ADD ? target[i] : 0) + given.amount;
}

/* A plain call follows each run, and may leave the rows elsewhere. */
static void run_and_compare(trial *self)
{
    move step[MOST_MOVES];
    const int64_t moves = 1 + below(self, MOST_MOVES);
    const d0_loop_options options = unfused();
    d0_loop *loop = begin_loop(self->runtime);
    for (int i = 0; i < moves; i++)
        launch_move(self, step[i] = choose_move(self));
    ASSERT_OK(d0_loop_end(loop));
    for (int run = 0; run < 3; run++) {
        const int64_t steps = 1 + below(self, 9);
        const move plain = choose_move(self);
        ASSERT_OK(d0_loop_run(loop, steps, &options, NULL));
        launch_move(self, plain);
        for (int i = 0; i < steps * moves; i++)
            model_move(self, step[i % moves]);
        model_move(self, plain);
    }
    for (int i = 0; i < ARRAYS; i++)
        ASSERT_HOLDS(self->arrays[i], self->models[i]);
}

START_TEST(a_random_step_follows_the_model)
{
    const bool is_limited = _i % 3 == 2;
    trial self = {.random = (uint64_t)_i};
    self.runtime = open_limited(1 + _i % MAX_DEVICES, is_limited ? LIMIT_BYTES : 0);
    self.rows = 1 + below(&self, is_limited ? MOST_LIMITED_ROWS : 20);
    for (int i = 0; i < ARRAYS; i++)
        create_array(&self, i, self.rows < MOST_SHARED_ROWS);
    run_and_compare(&self);
    close_runtime(self.runtime);
    for (int i = 0; i < ARRAYS; i++) {
        free(self.models[i]);
        free(self.lent[i]);
    }
}
END_TEST

void add_loop_property_tests(Suite *suite)
{
    tcase_add_loop_test(add_core_case(suite, "loop property", COSTLY),
                        a_random_step_follows_the_model, 0, TRIALS);
}
