/* Keeps a process's mappings and interpreter up to date where no events say that they changed. */
#pragma once

#include "sample/tracker.h"

/* Reads the mappings again. True if they changed. */
bool remap_refresh(struct tracker *tracker, struct thread *thread, uint64_t now_ns);

void remap_before_sample(struct tracker *tracker, struct thread *thread, uint64_t now_ns);

/* Reads the mappings again if the stack gives reason to. True if they changed: unwind it again. */
bool remap_if_stale(struct tracker *tracker, struct thread *thread,
                    const struct native_stack *stack, uint64_t now_ns);

/*
 * Whether remap_if_stale has found a library gone. In such a process the mappings fit a stack only
 * if they are read before its thread goes on, since another library may take the same address.
 */
bool remap_has_seen_unload(struct process *process);

/*
 * remap_before_sample and remap_if_stale around decoder_unwind, for one of a batch of snapshots
 * from an agent. That has its samples read before a dlclose, so a module is the same all through a
 * batch.
 */
void remap_unwind_batch(struct tracker *tracker, struct thread *thread,
                        const struct snapshot *snapshot, bool is_first, uint64_t now_ns);
