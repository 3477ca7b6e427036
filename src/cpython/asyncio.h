/* asyncio's tasks, as its C module keeps them. Nothing here stops the process. */
#pragma once

#include "cpython/object.h"

/* What `_asyncio` publishes in its .AsyncioDebug section, from 3.14. */
struct asyncio_layout {
    uint64_t task_size, task_name, task_awaited_by, task_is_task, task_awaited_by_is_set;
    uint64_t task_coroutine, task_node;
    uint64_t interpreter_size, interpreter_tasks;
    uint64_t thread_size, thread_loop, thread_task, thread_tasks;
};

/* False, with a zeroed layout, if no mapped file publishes one. */
bool asyncio_find_layout(const struct interpreter *interpreter, const struct address_space *space,
                         struct asyncio_layout *layout);

struct asyncio_task {
    uint64_t address; /* 0 before 3.14 */
    uint64_t name, coroutine;
};

/*
 * Whether `address` is that of a task that runs a coroutine in that contextvars.Context. This needs
 * no published layout: `layout` may be zeroed.
 */
bool asyncio_match_task(const struct objects *objects, const struct asyncio_layout *layout,
                        uint64_t address, uint64_t context, struct asyncio_task *task);

/* Appends a task's name. `is_default` says whether asyncio made it up, as it does "Task-7". */
bool asyncio_task_name(const struct objects *objects, const struct asyncio_task *task,
                       struct buffer *name, bool *is_default);

/* Appends the name of a coroutine's code, as a frame of it would have it. */
bool asyncio_coroutine_name(const struct objects *objects, uint64_t coroutine, struct buffer *name);

/* The rest needs a layout. */
bool asyncio_read_task(const struct objects *objects, const struct asyncio_layout *layout,
                       uint64_t address, struct asyncio_task *task);

/* A task that awaits this one, or 0. */
uint64_t asyncio_awaiter(const struct objects *objects, const struct asyncio_layout *layout,
                         uint64_t task);
