/* Copies of the tasks of one step of a loop, taken as they are committed, for a replay. */
#ifndef D0I_DEVICE_CAPTURE_H
#define D0I_DEVICE_CAPTURE_H

#include "device/task.h"

typedef struct capture {
    task_list originals;
    task_list copies; /* never committed; each is for its device's compute lane */
    bool is_spoilt;   /* the step cannot be replayed, and the lists are empty */
} capture;

/* Both under plan_lock, and both accept NULL. */
void d0i_capture_add(capture *self, task *work);
void d0i_capture_spoil(capture *self);

bool d0i_capture_has(const capture *self, const task *original);
bool d0i_capture_uses(const capture *self, const memory *block);

/* Whether it is all generated kernels, on one device. */
bool d0i_capture_is_plain(const capture *self);

#endif
