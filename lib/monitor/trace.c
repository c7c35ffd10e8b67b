#include "monitor/trace.h"

#include "base/containers.h"
#include "base/text.h"
#include "base/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* About 200 MB, and as much as a viewer takes. */
enum { MOST_SPANS = 2000000, MOST_SUFFIXES = 4096 };

typedef enum track_kind { KERNEL_TRACK, TRANSFER_TRACK, COMPILE_TRACK, TRACK_KINDS } track_kind;

typedef struct track {
    int process, thread;
    int64_t end; /* a viewer drops spans of one track that overlap */
} track;

struct trace {
    FILE *file;
    char *path;
    double origin;
    int64_t spans;
    int error;
    VECTOR(track) tracks;
};

/* -1 with errno EWOULDBLOCK if another has it. */
static int claim(const char *path)
{
    struct stat facts;
    const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0 || fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode))
        return file;
    const bool is_taken = flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!is_taken && ftruncate(file, 0) == 0)
        return file;
    const int cause = errno;
    close(file);
    errno = cause;
    return -1;
}

static d0_status open_file(trace *self, const char *path, int rank)
{
    struct stat old;
    const int first = stat(path, &old) == 0 && !S_ISREG(old.st_mode) ? 0 : rank;
    int file = -1;
    errno = EWOULDBLOCK;
    for (int suffix = first; suffix < first + MOST_SUFFIXES && file < 0 && errno == EWOULDBLOCK;
         suffix++) {
        text name = {0};
        d0i_text_add(&name, path);
        if (suffix > 0)
            d0i_text_format(&name, ".%d", suffix);
        free(self->path);
        self->path = d0i_text_finish(&name);
        if (!self->path)
            return FAIL_HOST_MEMORY();
        file = claim(self->path);
    }
    self->file = file < 0 ? NULL : fdopen(file, "w");
    if (self->file)
        return D0_OK;
    d0_error_set(D0_ERR_IO, "cannot write the trace %s: %s", self->path, strerror(errno));
    if (file >= 0)
        close(file);
    return D0_ERR_IO;
}

static void write_string(trace *self, const char *string)
{
    fputc('"', self->file);
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        if (*c == '"' || *c == '\\')
            fputc('\\', self->file);
        fputc(*c < ' ' ? ' ' : *c > '~' ? '?' : *c, self->file);
    }
    fputc('"', self->file);
}

static void write_name(trace *self, const char *of, int process, int thread, const char *name)
{
    fprintf(self->file, "{\"ph\":\"M\",\"name\":\"%s_name\",\"pid\":%d,\"tid\":%d,", of, process,
            thread);
    fputs("\"args\":{\"name\":", self->file);
    write_string(self, name);
    fputs("}}", self->file);
}

static int process_of(int device)
{
    return device - ON_THE_HOST + 1;
}

d0_status d0i_trace_open(trace **opened, const char *path, int rank)
{
    trace *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    const d0_status status = open_file(self, path, rank);
    if (status != D0_OK) {
        free(self->path);
        free(self);
        return status;
    }
    self->origin = d0i_clock_seconds();
    fputs("[\n", self->file);
    write_name(self, "process", process_of(ON_THE_HOST), 0, "host");
    *opened = self;
    return D0_OK;
}

void d0i_trace_name_device(trace *self, int device, const char *name)
{
    fputs(",\n", self->file);
    write_name(self, "process", process_of(device), 0, name);
}

static void name_track(trace *self, const track *added, const span *first, track_kind kind)
{
    static const char *const names[2][TRACK_KINDS] = {{"kernels", "small transfers", "compiling"},
                                                      {"copies", "transfers", "compiling"}};
    static const char *const host_names[] = {"sources and sinks", "ranks"};
    const int lane = first->queue % 2;
    char name[64];
    const int length =
        snprintf(name, sizeof name, "%s",
                 first->what == ACTIVITY_HOST ? host_names[lane] : names[lane][kind]);
    if (first->queue > 1)
        snprintf(name + length, sizeof name - (size_t)length, ", child %d", first->queue / 2);
    fputs(",\n", self->file);
    write_name(self, "thread", added->process, added->thread, name);
}

/* Threads are numbered over all processes, as an operating system's are. */
static track *find_track(trace *self, const span *ended)
{
    const track_kind kind = ended->what == ACTIVITY_COMPILE  ? COMPILE_TRACK
                            : ended->what == ACTIVITY_KERNEL ? KERNEL_TRACK
                                                             : TRANSFER_TRACK;
    const int process = process_of(ended->device);
    const track wanted = {process, process * 100000 + ended->queue * TRACK_KINDS + (int)kind, 0};
    for (size_t i = 0; i < self->tracks.count; i++)
        if (self->tracks.items[i].thread == wanted.thread)
            return &self->tracks.items[i];
    if (!VECTOR_PUSH(self->tracks, wanted))
        return NULL;
    name_track(self, &wanted, ended, kind);
    return &self->tracks.items[self->tracks.count - 1];
}

/* As integers, since the locale may have a decimal comma. */
static void write_microseconds(trace *self, const char *key, int64_t nanoseconds)
{
    fprintf(self->file, ",\"%s\":%" PRId64 ".%03d", key, nanoseconds / 1000,
            (int)(nanoseconds % 1000));
}

void d0i_trace_add(trace *self, const span *ended)
{
    track *own = self->spans++ < MOST_SPANS ? find_track(self, ended) : NULL;
    if (!own)
        return;
    int64_t start = (int64_t)(1e9 * (ended->start - self->origin));
    const int64_t end = (int64_t)(1e9 * (ended->end - self->origin));
    start = start > own->end ? start : own->end;
    own->end = end > start ? end : start;
    fprintf(self->file, ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%d,\"name\":", own->process,
            own->thread);
    write_string(self,
                 self->spans == MOST_SPANS ? "the trace is full, and ends here" : ended->label);
    write_microseconds(self, "ts", start);
    write_microseconds(self, "dur", own->end - start);
    if (ended->bytes > 0)
        fprintf(self->file, ",\"args\":{\"bytes\":%" PRIu64 "}", ended->bytes);
    fputc('}', self->file);
    if (ferror(self->file) && !self->error)
        self->error = errno;
}

d0_status d0i_trace_close(trace *self)
{
    if (!self)
        return D0_OK;
    fputs("\n]\n", self->file);
    if (fclose(self->file) != 0 && !self->error)
        self->error = errno;
    const d0_status status = self->error ? FAIL(D0_ERR_IO, "cannot write the trace %s: %s",
                                                self->path, strerror(self->error))
                                         : D0_OK;
    free(self->tracks.items);
    free(self->path);
    free(self);
    return status;
}
