#include "worker.h"

#include "../common/console.h"
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

/* A process that is stuck inside the system's driver outlives even SIGKILL. */
static const double seconds_to_die = 5;

/* ---- In the worker ---- */

static int socket_to_command = -1;

bool worker_next_job(int *job)
{
    ssize_t bytes = 0;
    do
        bytes = recv(socket_to_command, job, sizeof *job, MSG_WAITALL);
    while (bytes < 0 && errno == EINTR);
    return bytes == sizeof *job;
}

void worker_send(const message *news)
{
    for (size_t sent = 0; sent < sizeof *news;) {
        const ssize_t bytes =
            write(socket_to_command, (const char *)news + sent, sizeof *news - sent);
        if (bytes < 0 && errno != EINTR)
            _exit(EXIT_FAILURE);
        sent += bytes > 0 ? (size_t)bytes : 0;
    }
}

static void become_worker(int socket)
{
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    socket_to_command = socket;
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    /* What a driver prints must not land inside the report. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    /* All workers would write one trace, and keeping stats would slow the measurements. */
    unsetenv("DIM0_TRACE");
    unsetenv("DIM0_STATS");
}

/* ---- In the command ---- */

LIKE_PRINTF(2, 3) static void blame(worker *self, const char *format, ...)
{
    self->inbox = (message){.kind = OUTCOME, .outcome.verdict = FAILED};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->inbox.outcome.text, sizeof self->inbox.outcome.text, format, arguments);
    va_end(arguments);
}

static bool has_ended(int *status, pid_t process, double seconds)
{
    for (const double end = seconds_now() + seconds; seconds_now() < end; poll(NULL, 0, 2))
        if (waitpid(process, status, WNOHANG) == process)
            return true;
    return false;
}

/* Gives the process so long to end by itself, and returns whether it did. */
static bool reap(int *status, worker *self, double seconds)
{
    shutdown(self->socket, SHUT_WR);
    const bool ended = has_ended(status, self->process, seconds);
    if (!ended) {
        kill(self->process, SIGKILL);
        (void)has_ended(status, self->process, seconds_to_die);
    }
    close(self->socket);
    self->process = 0;
    return ended;
}

static void blame_hang(worker *self)
{
    self->has_hung = true;
    blame(self, "no answer within %g s, so the process was killed; --timeout allows longer",
          self->timeout);
}

static void blame_ending(worker *self, int status)
{
    if (WIFSIGNALED(status))
        blame(self, "the process crashed with signal %d (%s); standard error may say more",
              WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        blame(self, "the process exited with status %d; standard error may say more",
              WEXITSTATUS(status));
}

static void start(worker *self, void (*serve)(const void *context), const void *context)
{
    int sockets[2];
    fflush(NULL);
    signal(SIGCHLD, SIG_DFL); /* if it is inherited as ignored, there is no status to wait for */
    const pid_t process = socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0 ? fork() : -1;
    if (process < 0) {
        fprintf(stderr, "dim0: cannot start a process: %s\n", strerror(errno));
        exit(EXIT_FAILURE);
    }
    close(sockets[process == 0 ? 0 : 1]);
    if (process == 0) {
        become_worker(sockets[1]);
        serve(context);
        exit(EXIT_SUCCESS);
    }
    self->process = process;
    self->socket = sockets[0];
    fcntl(self->socket, F_SETFD, FD_CLOEXEC);
}

void worker_order(worker *self, int job, double timeout, void (*serve)(const void *context),
                  const void *context)
{
    if (!self->process)
        start(self, serve, context);
    self->ordered_at = seconds_now();
    self->timeout = timeout;
    self->is_busy = true;
    self->has_hung = false;
    self->received = 0;
    /* If the process has died, the next read says so. */
    (void)send(self->socket, &job, sizeof job, 0);
}

/* Whether the inbox now holds a whole message. */
static bool receive(worker *self, bool is_readable)
{
    int status = 0;
    if (!is_readable) {
        if (seconds_now() < self->ordered_at + self->timeout)
            return false;
        (void)reap(&status, self, 0);
        blame_hang(self);
        return true;
    }
    const ssize_t bytes = read(self->socket, (char *)&self->inbox + self->received,
                               sizeof self->inbox - self->received);
    if (bytes > 0) {
        self->received = (self->received + (size_t)bytes) % sizeof self->inbox;
        return self->received == 0;
    }
    if (reap(&status, self, self->timeout))
        blame_ending(self, status);
    else
        blame_hang(self);
    return true;
}

static void finish_job(worker *self)
{
    int status = 0;
    self->is_busy = false;
    self->inbox.outcome.seconds = seconds_now() - self->ordered_at;
    if (self->process && self->inbox.outcome.verdict != PASSED)
        (void)reap(&status, self, seconds_to_die);
}

worker *worker_await(worker *workers, int count)
{
    for (;;) {
        struct pollfd sockets[MOST_WORKERS];
        for (int i = 0; i < count; i++)
            sockets[i] = (struct pollfd){workers[i].is_busy ? workers[i].socket : -1, POLLIN, 0};
        const double before = seconds_now();
        if (poll(sockets, (nfds_t)count, 100) < 0)
            continue;
        /* If that took far longer, the shell had stopped us all, which is no hang. */
        const double gap = seconds_now() - before;
        for (int i = 0; i < count && gap > 1; i++)
            workers[i].ordered_at += gap;
        for (int i = 0; i < count; i++) {
            if (!workers[i].is_busy || !receive(&workers[i], sockets[i].revents != 0))
                continue;
            if (workers[i].inbox.kind == OUTCOME)
                finish_job(&workers[i]);
            return &workers[i];
        }
    }
}

bool worker_dismiss(worker *self)
{
    int status = 0;
    if (!self->process)
        return true;
    if (!reap(&status, self, self->timeout))
        blame_hang(self);
    else if (status != 0)
        blame_ending(self, status);
    else
        return true;
    return false;
}
