#include "twin.h"

#include <stdlib.h>
#include <string.h>

typedef struct started_read {
    const char *what;
    size_t bytes;
    void *found, *expected;
} started_read;

static atomic_int unfinished_reads;

void compare(const char *what, const void *found, const void *expected, size_t bytes)
{
    const uint32_t *got = found, *wanted = expected;
    const size_t count = bytes / sizeof *got;
    if (memcmp(found, expected, bytes) == 0) {
        record(CHECKS, 1);
        record(CHECKED_VALUES, (int64_t)count);
        return;
    }
    size_t first = 0, wrong = 0;
    for (size_t i = 0; i < count; i++)
        if (got[i] != wanted[i] && wrong++ == 0)
            first = i;
    fail_soak("a wrong result in %s: %zu of %zu values; number %zu is %#x, not %#x", what, wrong,
              count, first, got[first], wanted[first]);
}

bool check_now(const char *what, d0_array *array, const void *expected)
{
    const size_t bytes = d0_array_bytes(array);
    void *found = allocate((int64_t)bytes, 1);
    const bool is_read = succeeds(what, d0_array_read(array, found, bytes), NULL);
    if (is_read)
        compare(what, found, expected, bytes);
    free(found);
    return is_read;
}

static void finish_read(void *context, d0_status status, const char *message)
{
    started_read *self = context;
    if (succeeds(self->what, status, message))
        compare(self->what, self->found, self->expected, self->bytes);
    free(self->found);
    free(self->expected);
    free(self);
    unfinished_reads--;
}

/* The thread goes on, so that later calls are queued behind the read. */
static void check_in_callback(const char *what, d0_array *array, const void *expected, bool cancels)
{
    const size_t bytes = d0_array_bytes(array);
    started_read *self = allocate(1, sizeof *self);
    *self = (started_read){what, bytes, allocate((int64_t)bytes, 1), allocate((int64_t)bytes, 1)};
    memcpy(self->expected, expected, bytes);
    unfinished_reads++;
    d0_event *event = NULL;
    const d0_status status = d0_array_start_read(&event, array, self->found, bytes);
    if (status != D0_OK) {
        finish_read(self, status, NULL);
        return;
    }
    if (cancels)
        record(CANCELLATIONS, TRY(d0_event_cancel(event)));
    if (!TRY(d0_event_on_done(event, finish_read, self)))
        finish_read(self, d0_event_wait(event, D0_FOREVER), NULL);
    d0_event_free(&event);
}

void check_soon(const char *what, d0_array *array, const void *expected, dice *chance)
{
    if (one_in(chance, 3))
        check_now(what, array, expected);
    else
        check_in_callback(what, array, expected, one_in(chance, 8) && is_allowed(CANCELLING));
}

void check_callbacks_ran(void)
{
    if (unfinished_reads != 0)
        fail_soak("%d callbacks of reads have not run", unfinished_reads);
}
