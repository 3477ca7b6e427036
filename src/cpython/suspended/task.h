/*
 * Lists asyncio's tasks, and reads suspended ones. Up to 3.13 they are in a WeakSet of the module
 * asyncio.tasks. From 3.14 only those written in Python are, and each thread has a list of the
 * rest.
 */
#pragma once

#include "cpython/asyncio.h"
#include "cpython/suspended/reader.h"

/* The set inside the main interpreter's WeakSet, or 0. It takes a search of sys.modules. */
uint64_t task_find_set(const struct objects *objects);

/*
 * Appends a handle for each task, which stays the same for as long as the task lives. False if a
 * list has changed under the reader, or there are over `limit`.
 */
bool task_list_all(const struct objects *objects, const struct asyncio_layout *layout, uint64_t set,
                   size_t limit, object_list *handles);

struct suspended_task {
    struct asyncio_task task; /* with an address only if it is of the C module */
    uint64_t loop;
};

/* Also fills in the reader's frames and span. False unless the task is suspended. */
bool task_read_suspended(struct suspended_reader *reader, uint64_t handle,
                         struct suspended_task *found);

/* The pthread_t of the thread that runs the loop; 0 if none does; UNKNOWN_THREAD if it does not
 * say. */
#define UNKNOWN_THREAD UINT64_MAX
uint64_t loop_thread_pointer(const struct objects *objects, uint64_t loop);
