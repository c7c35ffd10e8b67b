/* What the threads do. Each operation makes a few calls, and keeps the model in step with them. */
#ifndef TESTS_SOAK_OPERATIONS_H
#define TESTS_SOAK_OPERATIONS_H

#include "twin.h"

enum { SLOTS = 5 };

/* Each thread has one, and they take turns at another without waiting for each other's work. */
typedef struct shelf {
    twin slots[SLOTS];
} shelf;

/* Both twins are on the shelf, and may be the same. */
typedef struct turn {
    int thread;
    dice *chance;
    shelf *shelf;
    twin *target; /* writable, if the operation writes */
    twin *other;
} turn;

typedef struct operation {
    const char *name;
    void (*perform)(const turn *);
    int weight;
    bool writes;   /* the target */
    bool contends; /* for the arrays of contention.c */
} operation;

extern const operation operations[];
extern const int operation_count;

/* worker.c */
void run_workers(dice *chance);
void visit_twins(void (*visit)(twin *));

/* making.c. shelve takes over the twin, and so may end those of the turn. */
twin make_twin(dice *chance);
twin owned_twin(dice *chance, int64_t rows);
twin backed_twin(dice *chance, int64_t rows);
twin borrow_twin(dice *chance, int64_t rows, bool is_read_only);
void shelve(const turn *now, twin made);
void make_array(const turn *now);
void make_view(const turn *now);
void place_array(const turn *now);
void take_rows(const turn *now);
void change_weights(const turn *now);

/* host_access.c */
void read_array_rows(const turn *now);
void write_rows(const turn *now);
void flush_array(const turn *now);
void acquire_array(const turn *now);
void send_to_sink(const turn *now);
void wait_for_work(const turn *now);

/* launches.c. The first two are x = x * factor + addend + step, on the devices and in the model. */
d0_status launch_advance(d0_array *x, uint32_t factor, uint32_t addend, d0_event **event);
void model_advance(uint32_t *x, int64_t rows, uint32_t factor, uint32_t addend);
void advance_array(const turn *now);
void advance_repeatedly(const turn *now);
void fill_rows(const turn *now);
void copy_rows(const turn *now);
void mix_rows(const turn *now);
void map_array(const turn *now);
void map_into_rows(const turn *now);
void reduce_array(const turn *now);
void launch_raw(const turn *now);

/* ragged.c */
void sum_rows(const turn *now);
void scan_rows(const turn *now);

/* loops.c, tasks.c */
void run_loop(const turn *now);
void run_tasks(const turn *now);

/* contention.c: arrays that all threads use at once, with no lock of the test's. They last for a
 * phase, and are checked at its end. */
void make_contended(dice *chance);
void drop_contended(void);
void add_to_tally(const turn *now);
void read_tally(const turn *now);
void copy_constant(const turn *now);
void advance_stripe(const turn *now);

#endif
