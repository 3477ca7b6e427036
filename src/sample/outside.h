/* Takes snapshots of stopped, blocked and running threads from outside their process. */
#pragma once

#include "abi/walk/budget.h"
#include "sample/observation.h"

/* Start with {.tracker = ...}. The snapshot is valid until the next one is prepared. */
struct outside {
    struct tracker *tracker;
    bool has_mapping_events; /* so /proc need not be asked whether the mappings have changed */
    struct snapshot snapshot;
    uint64_t walk_steps;

    struct memory_cache memory;
    struct buffer stacks[2];
    python_entries entries;
};

void outside_deinit(struct outside *outside);

/* Does all that can be done before the thread is stopped. */
void outside_prepare(struct outside *outside, struct thread *thread, uint64_t now_ns);

/* Copies the native stack, if any registers are known, and walks the Python one. */
void outside_copy(struct outside *outside, struct thread *thread,
                  const struct registers *registers);

/* Has the next copy of the thread fetch at once all that the last one read. */
void outside_keep_footprint(struct outside *outside, struct thread *thread);

/* Does that, and decodes the snapshot. The thread may be running again. */
struct decoded outside_decode(struct outside *outside, struct thread *thread, uint64_t now_ns);

/* The same, with all else that the snapshot says. */
struct observation outside_observe(struct outside *outside, struct thread *thread, uint64_t now_ns);

/* The thread's pthread_t, found without its registers; or 0. */
uint64_t outside_thread_pointer(struct thread *thread);

/* The address of the thread state that the last walk of the thread found, or 0. */
uint64_t outside_thread_state(struct thread *thread);

/* What abi/walk/budget.h makes of the thread's stack, from its size and depth alone. */
struct forecast outside_foresee_stack(struct thread *thread, const struct registers *registers,
                                      uint64_t period_ns);
