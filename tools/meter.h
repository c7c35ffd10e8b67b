/* Follows one pass over the files by the rows that are read and written. */
#ifndef TOOLS_METER_H
#define TOOLS_METER_H

#include <dim0/dim0.h>
#include <stdatomic.h>

/* Start it zeroed. */
typedef struct meter {
    int64_t expected_rows;
    _Atomic int64_t rows;
    _Atomic double first_time;
} meter;

/* Adds an array's rows to what the pass will read or write. Call it before the pass. */
void meter_expect(meter *self, const d0_array *array);

/* A d0_progress_fn on a meter: moves the bar, and stops the work after an interrupt. */
d0_status meter_advance(void *context, int64_t rows);

#endif
