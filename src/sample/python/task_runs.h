/*
 * Writes `task_step` events. Each is one run of a task or a callback: what an event loop ran
 * without getting control back, as far as samples show it. A loop enters a contextvars.Context for
 * each callback, which the interpreter counts, so samples with the same count are of the same run.
 */
#pragma once

#include "sample/python/tasks.h"
#include "unwind/snapshot.h"

/* What one sample says of a run. */
struct task_sighting {
    uint64_t serial; /* 0 outside any */
    uint64_t lines;  /* a hash of its Python frames */
    uint64_t sp;     /* tells native functions apart */
    string_id function;
    struct task_identity identity;
};

/* For the snapshot that was decoded last. */
struct task_sighting task_run_sight(struct tracker *tracker, struct thread *thread,
                                    const struct snapshot *snapshot, uint64_t now_ns);

/* For a run that is worth it: reads who awaits its task, unless that has been done. */
void task_run_add_awaiters(struct tracker *tracker, struct thread *thread,
                           struct task_sighting *sighting);

/* Takes each of a thread's samples. See struct observation for `ready_ns`. */
void task_run_follow(struct thread *thread, const struct task_sighting *sighting,
                     const struct capture_sample *sample, uint64_t ready_ns);

/* Adds CPU time that has been estimated for `sample`, which was taken earlier. */
void task_run_add_estimate(struct thread *thread, const struct task_sighting *sighting,
                           const struct capture_sample *sample, uint64_t ns);
