/* pyweft's side of bpf/switches.h and bpf/thread_clock.h. */
#pragma once

#include "sample/bpf/object.h"
#include "sample/observation.h"
#include "sample/sampler.h"

/* Start with the first two members set. */
struct bpf_waits {
    struct tracker *tracker;
    const struct sampler_object *object;
    pid_list owing;        /* threads with pooled time that has yet to be written */
    uint64_t lost_threads; /* that did not fit in the map */
};

void bpf_waits_deinit(struct bpf_waits *waits);

/* Has a thread's waits timed from now on: one that was there before pyweft, or else `anew`. */
void bpf_waits_follow(struct bpf_waits *waits, struct thread *thread, bool anew, uint64_t now_ns);

/* A snapshot shows that the thread has been woken, whatever became of the record of that. */
void bpf_waits_saw_running(struct thread *thread, uint64_t now_ns);

void bpf_waits_begin(struct bpf_waits *waits, struct thread *thread, const struct observation *wait,
                     const struct ring_sample *record);
void bpf_waits_take_wake(struct bpf_waits *waits, const struct ring_wake *wake);
void bpf_waits_take_brief_wake(struct bpf_waits *waits, const struct ring_wake *wake);
void bpf_waits_take_pool(struct bpf_waits *waits, const struct ring_pool *pool);

/*
 * Writes pooled time, and reads from outside the long waits that began without a snapshot. Every
 * record before `drained_ns` has been taken.
 */
void bpf_waits_round(struct bpf_waits *waits, struct sampler *sampler, uint64_t drained_ns);

/* After the last drain, which began at `now_ns`: collects what the kernel still holds. */
void bpf_waits_collect(struct bpf_waits *waits, uint64_t now_ns);
