/* What the runs of tasks (task_runs.h) and their survey (task_survey.h) share. */
#pragma once

#include "cpython/asyncio.h"
#include "sample/tracker.h"

/* Who a task is. Any of it may be 0. */
struct task_identity {
    string_id name;
    string_id awaited_by; /* the names of the tasks that await it, nearest first, one a line */
    stack_id await_stack; /* their frames, from the outermost task in */
};

/* Reads through a cache, which starts out empty, and lasts until the next call. */
struct objects task_objects(struct tracker *tracker, const struct thread *thread);

string_id task_name(struct tracker *tracker, const struct objects *objects,
                    const struct asyncio_task *task);

/*
 * Fills in the last two members of `identity`, given the nearest task that awaits. It needs a
 * layout, and `objects` are those of suspended_reader_of.
 */
void task_awaiters(struct tracker *tracker, struct process *process, const struct objects *objects,
                   uint64_t awaiter, struct task_identity *identity);

void task_add_fields(struct tracker *tracker, const struct task_identity *identity,
                     struct capture_event *event);
