/* The wait that a thread is in, and its latest samples, which stand for time that has no stack. */
#pragma once

#include "sample/python/task_runs.h"

/* A decoded snapshot, with all that it says of its thread. */
struct observation {
    struct capture_sample sample; /* `thread` is 0 in an empty one */
    /* Since its last sample, the thread has also waited this long for a CPU. */
    uint64_t ready_ns;
    uint64_t seen_ns;   /* if it is a wait that was read from outside: when, which gives its span */
    uint64_t gc_serial; /* see struct python_notes */
    uint64_t unclaimed_gc_serial; /* of a collection that nothing has shown to be this thread's */
    uint32_t gc_generation;
    uint32_t python_entries; /* a measure of its depth */
    enum loss_cause loss;
    struct task_sighting task;
};

struct history {
    struct observation wait;                          /* the one that it is in, if any */
    struct capture_sample last_running, last_waiting; /* `thread` is 0 until there was one */
};

struct history *history_of(struct thread *thread);

static inline bool is_in_wait(struct thread *thread)
{
    return history_of(thread)->wait.sample.thread;
}

/* For a slot's `rotate`. It leaves an empty sample alone. */
void sample_rotate(struct capture_sample *sample, const struct thread *thread,
                   struct capture_copy *copy);
