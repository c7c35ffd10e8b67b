/* Worker processes. They make every OpenCL call, so a driver that crashes or hangs takes only one
 * check with it. The command itself makes none, and has no threads, so it is safe to fork. */
#ifndef TOOLS_SELFTEST_WORKER_H
#define TOOLS_SELFTEST_WORKER_H

#include <dim0/dim0.h>
#include <sys/types.h>

enum { MOST_WORKERS = 64 };

typedef enum verdict { PASSED, FAILED, SKIPPED } verdict;

typedef struct outcome {
    verdict verdict;
    double seconds;
    double figure, plain_figure; /* if there is a unit */
    char unit[16], way[128];
    char text[16384]; /* the cause, and any warnings */
} outcome;

/* A worker sends any number of facts and devices, and one outcome for each order. */
typedef struct message {
    enum { FACT, DEVICE, OUTCOME } kind;
    char section[64], key[128]; /* of a fact, whose value is the outcome's text */
    d0_device_info device;
    outcome outcome;
} message;

typedef struct worker {
    pid_t process; /* 0 if there is none */
    int socket;
    double ordered_at, timeout;
    bool is_busy;
    bool has_hung;
    size_t received;
    message inbox;
} worker;

/* ---- In the command ---- */

/* Gives the worker a job, and first starts it on `serve` if it has no process. */
void worker_order(worker *self, int job, double timeout, void (*serve)(const void *context),
                  const void *context);

/* Waits until one of the busy workers has a message in its inbox. A crash or a timeout becomes a
 * failed outcome. After any outcome but a pass, the process is gone. */
worker *worker_await(worker *workers, int count);

/* Lets the process end. Returns false, with an outcome in the inbox, unless it ends well. */
bool worker_dismiss(worker *self);

/* ---- In the worker ---- */

/* Waits for an order. False if there are no more. */
bool worker_next_job(int *job);
void worker_send(const message *news);

#endif
