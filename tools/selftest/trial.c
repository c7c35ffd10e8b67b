#include "trial.h"

#include "plain.h"
#include "stage.h"
#include "worker.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static message news;
static char subject[256];

static pthread_mutex_t warnings_lock = PTHREAD_MUTEX_INITIALIZER;
static char warnings[2048];

/* ---- Outcomes ---- */

void trial_warn(void *context, const char *warning)
{
    (void)context;
    pthread_mutex_lock(&warnings_lock);
    const size_t used = strlen(warnings);
    snprintf(warnings + used, sizeof warnings - used, "warning: %s\n", warning);
    pthread_mutex_unlock(&warnings_lock);
}

static void send_outcome(verdict result)
{
    char *text = news.outcome.text;
    const size_t used = strlen(text);
    pthread_mutex_lock(&warnings_lock);
    snprintf(text + used, sizeof news.outcome.text - used, "%s%s", used && *warnings ? "\n" : "",
             warnings);
    warnings[0] = '\0';
    pthread_mutex_unlock(&warnings_lock);
    news.kind = OUTCOME;
    news.outcome.verdict = result;
    worker_send(&news);
    memset(&news, 0, sizeof news);
    subject[0] = '\0';
}

void trial_pass(void)
{
    send_outcome(PASSED);
}

/* Without closing anything: after a failure, the driver may never return from that. */
LIKE_PRINTF(2, 0) static _Noreturn void quit(verdict result, const char *format, va_list arguments)
{
    char *text = news.outcome.text;
    const int used =
        snprintf(text, sizeof news.outcome.text, "%s%s", subject, *subject ? ": " : "");
    vsnprintf(text + used, sizeof news.outcome.text - sizeof warnings - (size_t)used, format,
              arguments);
    send_outcome(result);
    _exit(EXIT_SUCCESS);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    quit(FAILED, format, arguments);
}

void skip(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    quit(SKIPPED, format, arguments);
}

void about(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject, sizeof subject, format, arguments);
    va_end(arguments);
}

void remark(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(news.outcome.text, sizeof news.outcome.text - sizeof warnings, format, arguments);
    va_end(arguments);
}

static bool is_measuring;

void must(d0_status status, const char *call)
{
    /* Measuring takes much of a device's memory, which other programs may be holding. */
    if (status == D0_ERR_MEMORY && is_measuring)
        skip("%s", d0_error_message());
    if (status != D0_OK)
        fail("%.*s gives %s: %s", (int)strcspn(call, "("), call, d0_status_name(status),
             d0_error_message());
}

void measured(double figure, const char *unit, double plain_figure, const char *way, ...)
{
    news.outcome.figure = figure;
    news.outcome.plain_figure = plain_figure;
    snprintf(news.outcome.unit, sizeof news.outcome.unit, "%s", unit);
    va_list arguments;
    va_start(arguments, way);
    vsnprintf(news.outcome.way, sizeof news.outcome.way, way, arguments);
    va_end(arguments);
}

/* ---- Running a check ---- */

static void set_unequal_weights(d0_runtime *runtime, int count)
{
    static const double cycle[] = {7, 2, 13, 1, 5};
    double *weights = calloc((size_t)count, sizeof *weights);
    if (!weights)
        fail("out of memory");
    for (int i = 0; i < count; i++)
        weights[i] = cycle[i % COUNT_OF(cycle)];
    const d0_status status = d0_runtime_set_weights(runtime, weights, count);
    free(weights);
    must(status, "d0_runtime_set_weights");
}

static d0_device_info describe(d0_runtime *runtime, int device)
{
    d0_device_info info = D0_INIT(d0_device_info);
    MUST(d0_runtime_describe(&info, runtime, device));
    return info;
}

/* Right answers from the survivors must not hide a loss. A warning has its cause. */
static void expect_none_lost(d0_runtime *runtime)
{
    for (int i = 0; i < d0_runtime_device_count(runtime); i++) {
        const d0_device_info each = describe(runtime, i);
        if (each.lost)
            fail("device %d (%s) is lost", each.index, each.name);
    }
}

static d0_runtime *open_devices(const stage *plan, const check *job)
{
    d0_runtime *runtime = NULL;
    d0_options options = D0_INIT(d0_options);
    options.devices = plan->devices[0] ? plan->devices : NULL;
    options.memory_limit = job->memory_limit;
    options.balance = job->balance;
    options.log = trial_warn;
    MUST(d0_runtime_open(&runtime, &options));
    MUST(d0_runtime_wait(runtime, D0_FOREVER));
    const int count = d0_runtime_device_count(runtime);
    if (count != plan->device_count)
        fail("%d of the %d devices opened", count, plan->device_count);
    expect_none_lost(runtime);
    /* The survey has shown these already. */
    pthread_mutex_lock(&warnings_lock);
    warnings[0] = '\0';
    pthread_mutex_unlock(&warnings_lock);
    if (plan->has_unequal_weights)
        set_unequal_weights(runtime, count);
    return runtime;
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static trial trial_of(d0_runtime *runtime, const check *job)
{
    trial self = {runtime, job->detail, d0_runtime_device_count(runtime), true, true, UINT64_MAX};
    const d0_device_info first = describe(runtime, 0);
    for (int i = 0; i < self.devices; i++) {
        const d0_device_info each = describe(runtime, i);
        self.has_like_devices &=
            strcmp(each.name, first.name) == 0 && strcmp(each.driver, first.driver) == 0;
        self.divides_exactly &= (plain_float_traits(plain_device(runtime, i)) &
                                 CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
        self.largest_array = smaller(self.largest_array, smaller(each.memory / 8, each.max_buffer));
    }
    return self;
}

static void run_check(d0_runtime *runtime, const check *job)
{
    const trial self = trial_of(runtime, job);
    is_measuring = job->flags & MEASURES;
    belongings_begin(runtime);
    job->run(&self);
    about("after the check");
    MUST(d0_runtime_wait(runtime, D0_FOREVER));
    belongings_end();
    expect_none_lost(runtime);
}

void trial_serve(const void *context)
{
    const stage *plan = context;
    d0_runtime *common = NULL; /* since a context can take a GPU's driver a second to make */
    for (int index = 0; worker_next_job(&index); trial_pass()) {
        const check *job = plan->checks[index]->check;
        if (job->memory_limit || job->balance) {
            d0_runtime *own = open_devices(plan, job);
            run_check(own, job);
            MUST(d0_runtime_close(&own));
        } else {
            common = common ? common : open_devices(plan, job);
            run_check(common, job);
        }
    }
    if (common && d0_runtime_close(&common) != D0_OK) {
        fprintf(stderr, "dim0: %s\n", d0_error_message());
        exit(EXIT_FAILURE);
    }
}
