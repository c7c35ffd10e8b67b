/* A thread waits for the signals, since a driver's compiler would replace a handler. */
#include "interrupt.h"

#include "console.h"

#include <dim0/dim0.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>

/* A signal this long after the first does not wait, unless it is a warning. Some senders, like
 * timeout(1), send two. */
static const double patience_seconds = 2;

static sigset_t watched;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_deferred, ignores_warnings;
static double first_time;
static atomic_int received;

/* By the signal itself, so that a shell stops its script too. */
static void die_of(int number)
{
    bar_end();
    signal(number, SIG_DFL);
    (void)raise(number);
    pthread_sigmask(SIG_UNBLOCK, &watched, NULL);
}

/* These two are called under the lock. */
static bool is_ignored(int number)
{
    return number == SIGUSR1 && ignores_warnings;
}

static void receive(int number)
{
    if (!received && !is_ignored(number)) {
        first_time = seconds_now();
        received = number;
    }
}

static void *watch(void *unused)
{
    for (int number = 0; sigwait(&watched, &number) == 0;) {
        pthread_mutex_lock(&lock);
        receive(number);
        const bool insists = number != SIGUSR1 && seconds_now() - first_time > patience_seconds;
        if (!is_ignored(number) && (!is_deferred || insists))
            die_of(number);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

void interrupt_watch(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    sigemptyset(&watched);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct sigaction inherited; /* nohup and shells have some ignored */
        if (sigaction(endings[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaddset(&watched, endings[i]);
    }
    sigset_t before;
    pthread_t thread;
    pthread_sigmask(SIG_BLOCK, &watched, &before);
    if (pthread_create(&thread, NULL, watch, NULL) == 0)
        pthread_detach(thread);
    else
        pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void interrupt_defer(const char *path)
{
    struct stat old;
    pthread_mutex_lock(&lock);
    is_deferred = stat(path, &old) != 0 || S_ISREG(old.st_mode) || S_ISDIR(old.st_mode);
    pthread_mutex_unlock(&lock);
}

d0_status interrupt_check(void)
{
    return received ? d0_error_set(D0_ERR_CANCELLED, "interrupted") : D0_OK;
}

int interrupt_signal(void)
{
    return received;
}

void interrupt_adopt(int number)
{
    pthread_mutex_lock(&lock);
    receive(number);
    pthread_mutex_unlock(&lock);
}

void interrupt_note_outcome(d0_status status)
{
    pthread_mutex_lock(&lock);
    ignores_warnings |= status != D0_OK && status != D0_ERR_CANCELLED;
    if (is_ignored(received))
        received = 0;
    pthread_mutex_unlock(&lock);
}

void interrupt_allow(void)
{
    pthread_mutex_lock(&lock);
    is_deferred = false;
    if (received)
        die_of(received);
    pthread_mutex_unlock(&lock);
}
