#include "require.h"

#include "measure.h"

#include <math.h>
#include <stdio.h>

static void warn(void *context, const char *message)
{
    (void)context;
    fprintf(stderr, "bench: warning: %s\n", message);
}

d0_runtime *open_runtime(void)
{
    d0_options options = D0_INIT(d0_options);
    options.log = warn;
    d0_runtime *runtime;
    require(d0_runtime_open(&runtime, &options));
    return runtime;
}

void require(d0_status status)
{
    if (status != D0_OK)
        bench_fail("%s", d0_error_message());
}

void require_close(double value, double expected, double tolerance)
{
    require_within(value, expected, tolerance * fabs(expected));
}

void require_within(double value, double expected, double distance)
{
    if (!(fabs(value - expected) <= distance))
        bench_fail("wrong result: %.17g, where the host has %.17g", value, expected);
}
