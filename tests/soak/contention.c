/* The model cannot know the order of calls that race, so these give one result in any order. */
#include "operations.h"

#include <stdlib.h>
#include <string.h>

static twin tally;             /* every thread, and the callbacks, add to all its elements */
static _Atomic uint32_t total; /* of those additions */
static twin constant;          /* every thread reads it */
static twin striped;           /* every thread writes its own rows */
static twin stripes[WORKERS];

static twin zeros(int64_t rows)
{
    store *made = new_store(allocate(elements_in(rows), sizeof(uint32_t)), rows);
    TRY(d0_array_create(&made->whole, stage.runtime, D0_U32, shape_with(rows), D0_SPLIT));
    return twin_of(made);
}

void make_contended(dice *chance)
{
    const int64_t most = stage.conditions.most_rows, stripe = any_size(chance, most / WORKERS);
    total = 0;
    tally = zeros(any_size(chance, most));
    constant = borrow_twin(chance, most, true);
    striped = zeros(stripe * WORKERS);
    for (int i = 0; i < WORKERS; i++)
        stripes[i] = view_of(&striped, i * stripe, stripe);
}

void drop_contended(void)
{
    if (stage.runtime && tally.array) {
        model_advance(model_of(&tally), tally.rows, 0, total);
        check_now("the tally", tally.array, model_of(&tally));
        check_now("the stripes", striped.array, model_of(&striped));
    }
    for (int i = 0; i < WORKERS; i++)
        drop_twin(&stripes[i]);
    drop_twin(&striped);
    drop_twin(&constant);
    drop_twin(&tally);
}

static void add_in_callback(void *context, d0_status status, const char *message)
{
    succeeds("an addition to the tally", status, message);
    if (TRY(launch_advance(context, 1, 1, NULL)))
        total++;
}

void add_to_tally(const turn *now)
{
    const uint32_t addend = (uint32_t)roll(now->chance);
    d0_event *event = NULL;
    if (!TRY(launch_advance(tally.array, 1, addend, &event)))
        return;
    total += addend;
    if (one_in(now->chance, 2))
        TRY(d0_event_on_done(event, add_in_callback, tally.array));
    d0_event_free(&event);
}

/* A read must see each addition in all rows or in none. */
void read_tally(const turn *now)
{
    uint32_t *found = allocate(elements_in(tally.rows), sizeof *found);
    (void)now;
    if (TRY(d0_array_read(tally.array, found, bytes_in(tally.rows))))
        compare("a tally in use", found + 1, found, bytes_in(tally.rows) - sizeof *found);
    free(found);
}

void copy_constant(const turn *now)
{
    const twin *x = now->target;
    const int64_t first = below(now->chance, constant.rows - x->rows + 1);
    d0_array *part = NULL;
    if (TRY(d0_array_view_rows(&part, constant.array, first, x->rows)) &&
        TRY(d0_array_copy(x->array, part)))
        memcpy(model_of(x), model_of(&constant) + elements_in(first), bytes_in(x->rows));
    d0_array_free(&part);
}

void advance_stripe(const turn *now)
{
    turn on_stripe = *now;
    on_stripe.target = &stripes[now->thread];
    advance_array(&on_stripe);
    check_soon("a stripe", on_stripe.target->array, model_of(on_stripe.target), now->chance);
}
