/* Writes `task_wait` events, each for as long as one task is found at one place. */
#pragma once

#include "sample/python/tasks.h"

struct task_wait {
    struct task_identity identity;
    stack_id stack;
    uint64_t start_ns, end_ns;
};

/* Continues the wait of the task with that handle, or ends it and begins this one. */
void task_wait_follow(struct thread *thread, uint64_t handle, const struct task_wait *found);

/* Accepts a null thread, and a task that has no wait. */
void task_wait_end(struct thread *thread, uint64_t handle);
