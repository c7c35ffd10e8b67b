#include "meter.h"

#include "common/console.h"
#include "common/interrupt.h"

#include <stdio.h>

/* Before that, the rate says little. */
static const double settling_seconds = 0.5;

void meter_expect(meter *self, const d0_array *array)
{
    int64_t first_row = 0, rows = 0;
    (void)d0_array_local_rows(&first_row, &rows, array);
    self->expected_rows =
        rows < INT64_MAX - self->expected_rows ? self->expected_rows + rows : INT64_MAX;
}

d0_status meter_advance(void *context, int64_t rows)
{
    meter *self = context;
    int64_t before = atomic_fetch_add(&self->rows, rows);
    if (before == 0)
        self->first_time = seconds_now();
    if (rows > 0 && self->expected_rows > 0) {
        double share = ((double)before + (double)rows) / (double)self->expected_rows;
        double elapsed = seconds_now() - self->first_time;
        char note[48] = "";
        if (share < 1 && elapsed > settling_seconds)
            (void)snprintf(note, sizeof note, "%.0f s left", elapsed * (1 - share) / share);
        bar_show(share, note);
    }
    return interrupt_check();
}
