/* The child of a fork is refused, and hangs nothing. */
#include "core.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct heritage {
    d0_runtime *runtime;
    d0_kernel *kernel;
    d0_array *x, *borrowed;
    d0_event *event;
} heritage;

static bool is_refusal(d0_status status)
{
    return status == D0_ERR_STATE && strstr(d0_error_message(), "forked");
}

/* Gives the number, from 1, of the first call that was not refused. */
static int try_everything(heritage own)
{
    d0_runtime *runtime;
    d0_array *y;
    d0_loop *loop;
    int32_t values[4] = {0};
    int count;
    bool done;
    const bool refused[] = {
        is_refusal(d0_runtime_open(&runtime, NULL)),
        is_refusal(d0_device_count(&count)),
        is_refusal(d0_array_create(&y, own.runtime, D0_I32, D0_SHAPE(4), D0_SPLIT)),
        is_refusal(d0_map(&y, own.kernel, D0_ARGS(d0_in("x", own.x)))),
        is_refusal(d0_array_read(own.x, values, sizeof values)),
        is_refusal(d0_array_write(own.x, values, sizeof values)),
        is_refusal(d0_array_fill(own.x, values)),
        is_refusal(d0_array_wait(own.x, D0_FOREVER)),
        is_refusal(d0_array_acquire(own.borrowed, D0_READ)),
        is_refusal(d0_event_wait(own.event, D0_FOREVER)),
        is_refusal(d0_event_poll(&done, own.event)),
        is_refusal(d0_loop_begin(&loop, own.runtime)),
        is_refusal(d0_runtime_wait(own.runtime, D0_FOREVER)),
        is_refusal(d0_runtime_close(&own.runtime)),
    };
    d0_array_free(&own.borrowed);
    d0_array_free(&own.x);
    d0_event_free(&own.event);
    d0_kernel_free(&own.kernel);
    for (int i = 0; i < COUNT_OF(refused); i++)
        if (!refused[i])
            return i + 1;
    return 0;
}

static void assert_ends_well(pid_t child)
{
    int status = -1;
    ck_assert_int_gt(child, 0);
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_msg(WIFEXITED(status), "the child got signal %d", WTERMSIG(status));
    ck_assert_int_eq(WEXITSTATUS(status), 0);
}

START_TEST(a_child_is_refused_and_the_parent_goes_on)
{
    int32_t values[] = {1, 2, 3, 4};
    heritage all = {.runtime = open_repeated(2)};
    all.kernel = make_kernel(all.runtime, D0_EXPRESSION, "x");
    ASSERT_OK(d0_array_borrow(&all.borrowed, all.runtime, D0_I32, D0_SHAPE(4), D0_SPLIT, values,
                              D0_READ_WRITE, NULL, NULL));
    ASSERT_OK(d0_map(&all.x, all.kernel, D0_ARGS(d0_in("x", all.borrowed), d0_signal(&all.event))));
    const pid_t child = fork();
    if (child == 0) {
        alarm(HANG_SECONDS / 2);
        _exit(try_everything(all));
    }
    assert_ends_well(child);
    ASSERT_VALUES(all.x, int32_t, 1, 2, 3, 4);
    close_runtime(all.runtime);
    close_runtime(open_repeated(1));
}
END_TEST

/* A driver's threads start when its devices are listed, and outlast every runtime. */
START_TEST(listing_devices_is_a_use_too)
{
    int count;
    ASSERT_OK(d0_device_count(&count));
    const pid_t child = fork();
    if (child == 0) {
        d0_runtime *runtime;
        _exit(!is_refusal(d0_runtime_open(&runtime, NULL)));
    }
    assert_ends_well(child);
}
END_TEST

void add_fork_tests(Suite *suite)
{
    TCase *forks = add_environment_case(suite, "forks", NULL);
    tcase_add_test(forks, a_child_is_refused_and_the_parent_goes_on);
    tcase_add_test(forks, listing_devices_is_a_use_too);
}
