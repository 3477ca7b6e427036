/*
 * Finds stacks for the waits that BPF has only added up by key (see bpf/switches.h).
 *
 * A key with callers names a whole Python stack, so its time goes to snapshots with the same key.
 * Where the callers were not read, the time is divided as that of the thread's other waits from the
 * same place and of the same length. Whether they are read does not depend on the stack, so that
 * is unbiased in time. Only the stack is borrowed: the time keeps its own descriptor and span.
 */
#pragma once

#include "sample/observation.h"

/* A wait that had a snapshot is over. Each key here has its class. */
void wait_pools_add_example(struct thread *thread, uint64_t key, bool has_subject,
                            const struct capture_sample *wait, uint64_t length_ns);

/* What some waits that had none have in common. */
struct pooled_waits {
    uint64_t key;
    label_set_id subject; /* or 0 */
    uint64_t span_ns;     /* a time at which the thread was in their span; 0 if that is not known */
};

/* Their time, up to `end_ns`. */
void wait_pools_add_time(struct thread *thread, struct pooled_waits waits, uint64_t ns,
                         uint64_t end_ns);

/* A wait of LONG_WAIT_NS or more is over. No time that comes later is placed inside it. */
void wait_pools_add_long_wait(struct thread *thread, uint64_t start_ns, uint64_t end_ns);

/* A CPU sample. It may stand for waits for a CPU that have no snapshot of their own. */
void wait_pools_add_running(struct thread *thread, const struct capture_sample *sample);

/* Writes the time that has found a stack, or has waited too long for one. False if some is left. */
bool wait_pools_share(struct thread *thread, uint64_t now_ns);

/* Writes all of it. */
void wait_pools_close(struct thread *thread, uint64_t now_ns);
