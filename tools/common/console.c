#include "console.h"

#include "text.h"

#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

static const double quiet_seconds = 1;
static const double frame_seconds = 0.1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool is_active;
    double next_frame;
    int columns_drawn;
} bar;
static atomic_int own_rank;
static atomic_bool tells_own_errors;

double seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* With spaces, which every terminal understands. */
static void erase_bar(void)
{
    if (bar.columns_drawn > 0)
        fprintf(stderr, "\r%*s\r", bar.columns_drawn, "");
    bar.columns_drawn = 0;
}

static void print_message(const char *program, const char *kind, const char *message,
                          bool keeps_lines)
{
    pthread_mutex_lock(&lock);
    erase_bar();
    pthread_mutex_unlock(&lock);
    flockfile(stderr);
    fprintf(stderr, "%s: %s", program, kind);
    if (own_rank > 0)
        fprintf(stderr, "on rank %d: ", own_rank);
    print_escaped(stderr, message, keeps_lines);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void console_set_rank(int rank)
{
    own_rank = rank;
}

void console_tell_own_errors(void)
{
    tells_own_errors = true;
}

void console_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (own_rank == 0)
        vfprintf(stderr, format, arguments);
    va_end(arguments);
}

void console_error(const char *program, d0_status status)
{
    /* Other messages may quote a file, and a line break in them is the file's. */
    bool has_lines = status == D0_ERR_COMPILE || status == D0_ERR_NO_DEVICE;
    if (own_rank == 0 || tells_own_errors)
        print_message(program, "", d0_error_message(), has_lines);
}

void console_warning(void *program, const char *message)
{
    print_message(program, "warning: ", message, true);
}

bool bar_start(void)
{
    bool on_terminal = own_rank == 0 && isatty(STDERR_FILENO);
    pthread_mutex_lock(&lock);
    bar.is_active = on_terminal;
    bar.next_frame = seconds_now() + quiet_seconds;
    pthread_mutex_unlock(&lock);
    return on_terminal;
}

/* A line that wraps cannot be drawn over. */
static int usable_columns(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void draw_bar(double share, const char *note)
{
    static const char full[] = "########################";
    int width = (int)sizeof full - 1, room = usable_columns();
    char line[128];
    (void)snprintf(line, sizeof line, "[%-*.*s] %3d%%  %s", width, (int)(share * width), full,
                   (int)(share * 100), note);
    int columns = (int)strlen(line) > bar.columns_drawn ? (int)strlen(line) : bar.columns_drawn;
    bar.columns_drawn = columns < room ? columns : room;
    fprintf(stderr, "\r%-*.*s", bar.columns_drawn, bar.columns_drawn, line);
}

void bar_show(double share, const char *note)
{
    pthread_mutex_lock(&lock);
    double time = seconds_now();
    if (bar.is_active && time >= bar.next_frame && !is_in_background()) {
        draw_bar(fmin(share, 1), note);
        bar.next_frame = time + frame_seconds;
    }
    pthread_mutex_unlock(&lock);
}

void bar_end(void)
{
    pthread_mutex_lock(&lock);
    erase_bar();
    bar.is_active = false;
    pthread_mutex_unlock(&lock);
}
