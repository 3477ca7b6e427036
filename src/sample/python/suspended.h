/* Turns a suspended task or greenlet into a stack of the capture, for recordings and for dumps. */
#pragma once

#include "cpython/suspended/task.h"
#include "sample/tracker.h"

enum {
    SUSPENDED_LIMIT = 200000 /* of the tasks of a process, and of its greenlets */
};

/*
 * The process's own, aimed at its memory as that is now. It reads through a cache that all
 * processes share, so it is good until the next call.
 */
struct suspended_reader *suspended_reader_of(struct process *process);

/* Replaces `handles` with those of task_list_all. False if the result is not whole. */
bool suspended_list_tasks(struct process *process, object_list *handles);

typedef VECTOR(frame_id) frame_list;

struct suspension {
    stack_id stack;       /* 0 unless it is suspended */
    frame_list frames;    /* the same, one for each of the reader's */
    struct buffer labels; /* as from span_read_labels */
    struct buffer peer;   /* the name of the socket that it waits for, if that is known */
    struct suspended_task task;
    bool is_gone; /* of a greenlet */
};

void suspension_deinit(struct suspension *suspension);

/*
 * These go on with the reader as it is, and leave its frames in it. What moves while it is being
 * read is read again, or else has no stack. A zeroed `suspension` is ready, and can be used again.
 */
void suspended_read_task(struct process *process, uint64_t handle, struct suspension *suspension);
void suspended_read_greenlet(struct process *process, uint64_t greenlet,
                             struct suspension *suspension);

/* Appends the frames of a suspended coroutine, or else nothing and returns false. */
bool suspended_add_coroutine(struct process *process, uint64_t coroutine, frame_list *frames);

/* Its `task_size` is 0 unless the process has one. */
const struct asyncio_layout *task_layout(struct process *process);
