/* Twins: an array beside the values that it must have. */
#ifndef TESTS_SOAK_TWIN_H
#define TESTS_SOAK_TWIN_H

#include "soak.h"

typedef enum origin { OWNED, BORROWED, BACKED } origin;

/* What an array shares with its views. */
typedef struct store {
    d0_array *whole;
    int64_t rows;
    uint32_t *model;
    uint32_t *memory; /* what is borrowed, or lies behind the source and sink */
    origin origin;
    bool is_read_only;
    bool is_unknown; /* a failure has left values that the manual does not fix */
    bool has_release_callback;
    int twins;
    atomic_int owners; /* the twins together, and the release callback */
} store;

/* Empty if `array` is NULL. The model assumes that queued work succeeds: if it does not, reading
 * must fail. */
typedef struct twin {
    d0_array *array;
    store *store;
    int64_t first_row, rows;
} twin;

int64_t elements_in(int64_t rows);
size_t bytes_in(int64_t rows);
d0_shape shape_with(int64_t rows);
uint32_t *copy_of(const uint32_t *values, int64_t rows);
uint32_t *random_rows(dice *chance, int64_t rows);

/* Takes over `model`. The caller makes `whole`, and passes the store to twin_of. */
store *new_store(uint32_t *model, int64_t rows);
void release_store(void *context);

/* Takes over the store. Empty if `whole` could not be made. */
twin twin_of(store *made);
twin view_of(const twin *self, int64_t first_row, int64_t rows);
twin any_rows_of(const twin *self, dice *chance, int64_t rows);
uint32_t *model_of(const twin *self);
bool is_split(const twin *self);

/* The handles are left alone if the runtime has closed. */
void drop_twin(twin *self);

/* Writes the model to the whole store, unless its backing is clean, and reads it back. */
void restore_twin(twin *self);

/* ---- Comparing (checks.c) ---- */

void compare(const char *what, const void *found, const void *expected, size_t bytes);

/* Each accepts an error that a hazard explains; the first returns whether there was none. */
bool check_now(const char *what, d0_array *array, const void *expected);
void check_soon(const char *what, d0_array *array, const void *expected, dice *chance);

/* Fails if a callback of check_soon has yet to run. */
void check_callbacks_ran(void);

#endif
