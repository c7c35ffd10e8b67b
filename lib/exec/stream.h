/* Streamed pieces. Arguments without a place on the device pass through two buffers each, so that
 * one window is loaded and stored while another is computed. All under plan_lock. */
#ifndef D0I_EXEC_STREAM_H
#define D0I_EXEC_STREAM_H

#include "exec/launch.h"

enum { MOST_TURNS = 2, TASKS_AHEAD = MOST_TURNS + 1 };

typedef struct stream {
    launch *launch;
    piece *whole;     /* its task is the last window's; its places are of the arguments that stay */
    memory **buffers; /* by argument, then turn; NULL for one that stays */
    location *places; /* of the window that is being planned */

    /* By window, counted from 0. */
    int64_t count, loaded, committed;
    task *upcoming[TASKS_AHEAD];
    task *previous;
    task *breakdown; /* made in advance, to carry a failure of the planning */
    task *rehearsal;

    struct stream *behind, *beside; /* on the same device, and on the next */
} stream;

typedef VECTOR(stream) stream_list;

/* Takes all the memory, and plans the last window, so that whatever would be refused is
 * refused now. Changes no value. Close the stream even if this fails. */
d0_status d0i_stream_open(stream *self, launch *owner, piece *whole, d0_event *call);

/* Records what is written in place. The rest is recorded window by window. */
void d0i_stream_record(const stream *self);

/* Commits every window, keeping the devices abreast. It is too late to refuse: a window that cannot
 * be planned fails the work. */
void d0i_streams_run(stream_list *streams);

void d0i_stream_close(stream *self);

#endif
