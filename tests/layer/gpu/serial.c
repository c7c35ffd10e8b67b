/* Serial mode: one thread makes every call. Oclgrind needs that, and a lock is not enough: its
 * check for uninitialised values keeps state in the thread that created the context. */
#include "layer.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* A buffer's destructor callback may take a lock whose holder is waiting to make a call, so it runs
 * afterwards, on the caller's thread. */
struct notice {
    void(CL_CALLBACK *notify)(cl_mem, void *);
    void *data;
    cl_mem buffer;
    struct notice *next;
};

struct request {
    void (*run)(void *call);
    void *call;
    struct notice *due;
};

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER; /* held by the caller being served */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct request *current;
static pthread_t server;

static void *serve(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!current)
            pthread_cond_wait(&changed, &lock);
        current->run(current->call);
        current = NULL;
        pthread_cond_signal(&changed);
    }
    return unused;
}

static void run_on_server(void (*run)(void *), void *call)
{
    /* An event callback may call in again. */
    if (pthread_equal(server, pthread_self())) {
        run(call);
        return;
    }
    struct request request = {.run = run, .call = call};
    pthread_mutex_lock(&turn);
    pthread_mutex_lock(&lock);
    current = &request;
    pthread_cond_signal(&changed);
    while (current)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&turn);
    while (request.due) {
        struct notice *notice = request.due;
        request.due = notice->next;
        notice->notify(notice->buffer, notice->data);
        free(notice);
    }
}

static void CL_CALLBACK postpone(cl_mem buffer, void *data)
{
    struct notice *notice = data;
    if (!pthread_equal(server, pthread_self())) {
        notice->notify(buffer, notice->data);
        free(notice);
        return;
    }
    struct notice **end = &current->due;
    while (*end)
        end = &(*end)->next;
    notice->buffer = buffer;
    *end = notice;
}

/* EACH(f, a, b) is f(a) f(b), for up to ten items. */
#define EACH_1(f, a) f(a)
#define EACH_2(f, a, ...) f(a) EACH_1(f, __VA_ARGS__)
#define EACH_3(f, a, ...) f(a) EACH_2(f, __VA_ARGS__)
#define EACH_4(f, a, ...) f(a) EACH_3(f, __VA_ARGS__)
#define EACH_5(f, a, ...) f(a) EACH_4(f, __VA_ARGS__)
#define EACH_6(f, a, ...) f(a) EACH_5(f, __VA_ARGS__)
#define EACH_7(f, a, ...) f(a) EACH_6(f, __VA_ARGS__)
#define EACH_8(f, a, ...) f(a) EACH_7(f, __VA_ARGS__)
#define EACH_9(f, a, ...) f(a) EACH_8(f, __VA_ARGS__)
#define EACH_10(f, a, ...) f(a) EACH_9(f, __VA_ARGS__)
#define PICK(a, b, c, d, e, f, g, h, i, j, count, ...) EACH_##count
#define EACH(f, ...) PICK(__VA_ARGS__, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)(f, __VA_ARGS__)

#define FIELD(parameter) parameter;
#define FIELDS(...) EACH(FIELD, __VA_ARGS__)
#define STORE(argument) .argument = (argument),
#define STORED(...) EACH(STORE, __VA_ARGS__)
#define LOAD(argument) , call->argument
#define AFTER_FIRST(first, ...) __VA_ARGS__
#define DROP_COMMA(...) AFTER_FIRST(__VA_ARGS__)
#define LOADED(...) DROP_COMMA(EACH(LOAD, __VA_ARGS__))

/* For each function: a struct of its arguments, the server's side, and the caller's side. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CREATE(type, name, subject, parameters, arguments)                                         \
    struct call_##name {                                                                           \
        FIELDS parameters type result;                                                             \
    };                                                                                             \
    static void run_##name(void *packed)                                                           \
    {                                                                                              \
        struct call_##name *call = packed;                                                         \
        call->result = driver.name(LOADED arguments);                                              \
    }                                                                                              \
    static type CL_API_CALL serial_##name parameters                                               \
    {                                                                                              \
        struct call_##name call = {STORED arguments};                                              \
        run_on_server(run_##name, &call);                                                          \
        return call.result;                                                                        \
    }
// NOLINTEND(bugprone-macro-parentheses)
#define STATUS(...) CREATE(cl_int, __VA_ARGS__)
#define REFERENCE(name, type) STATUS(name, object, (type object), (object))
#include "functions.h"

static cl_int CL_API_CALL set_destructor(cl_mem buffer, void(CL_CALLBACK *notify)(cl_mem, void *),
                                         void *data)
{
    if (!notify)
        return CL_INVALID_VALUE;
    struct notice *notice = allocate(sizeof *notice);
    *notice = (struct notice){.notify = notify, .data = data};
    cl_int code = serial_clSetMemObjectDestructorCallback(buffer, postpone, notice);
    if (code)
        free(notice);
    return code;
}

/* Oclgrind gives a new buffer the address of a freed one, and with it the record of which bytes
 * were written, at the old size. So no buffer is freed, unless the host waits for its memory. */
static cl_mem CL_API_CALL create_lasting_buffer(cl_context context, cl_mem_flags flags, size_t size,
                                                void *host, cl_int *error)
{
    static struct kept {
        cl_mem buffer;
        struct kept *next;
    } * _Atomic all; /* for leak checkers */
    cl_mem buffer = serial_clCreateBuffer(context, flags, size, host, error);
    if (!buffer || flags & CL_MEM_USE_HOST_PTR)
        return buffer;
    struct kept *one = allocate(sizeof *one);
    one->buffer = buffer;
    one->next = atomic_exchange(&all, one);
    serial_clRetainMemObject(buffer);
    return buffer;
}

void install_serial(cl_icd_dispatch *table)
{
    if (pthread_create(&server, NULL, serve, NULL)) {
        fputs("strict GPU: cannot start a thread\n", stderr);
        abort();
    }
#define STATUS(name, ...) table->name = serial_##name;
#define CREATE(type, name, ...) table->name = serial_##name;
#define REFERENCE(name, type) table->name = serial_##name;
#include "functions.h"
    table->clSetMemObjectDestructorCallback = set_destructor;
    table->clCreateBuffer = create_lasting_buffer;
}
