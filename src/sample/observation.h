/* Makes observations of snapshots, and writes them to the capture. */
#pragma once

#include "sample/history.h"

/* For the snapshot that was decoded last. It is on a CPU, and has no weight yet. */
struct observation observe(struct tracker *tracker, struct thread *thread,
                           const struct snapshot *snapshot, struct decoded decoded,
                           uint64_t now_ns);

/* Makes it a wait in that system call, which is -1 for none. */
void observe_wait(struct tracker *tracker, struct thread *thread, const struct snapshot *snapshot,
                  long system_call, struct observation *observation);

/* A wait of which nothing else is known. Counts the loss. */
struct observation observe_unknown_wait(struct tracker *tracker, struct thread *thread,
                                        uint64_t now_ns);

/* `sample`'s stack as one that waits for a CPU. */
static inline struct capture_sample sample_as_ready(struct capture_sample sample)
{
    sample.state = STATE_BLOCKED;
    sample.flags =
        (sample.flags & ~(uint32_t)(SAMPLE_WORLD_STOPPED | SAMPLE_SLEEPS)) | SAMPLE_READY;
    sample.syscall = sample.labels = 0;
    return sample;
}

/* A thread's observations must be written in time order. */
void observation_write(struct tracker *tracker, struct thread *thread,
                       const struct observation *observation);

/* Writes time that is known in its amount only, as having ended at `end_ns`. */
void write_estimate(struct tracker *tracker, struct capture_sample like, uint64_t end_ns,
                    uint64_t weight_ns);

/* The same, in the span that its thread was in at `span_ns`, unless that is 0. */
void write_estimate_in_span(struct tracker *tracker, struct capture_sample like, uint64_t span_ns,
                            uint64_t end_ns, uint64_t weight_ns);

/* Writes CPU time that no sample will stand for: like the thread's last one, or else as a gap. */
void write_unsampled_run(struct tracker *tracker, struct thread *thread, uint64_t end_ns,
                         uint64_t weight_ns);

/* Writes as much of the thread's wait as has a weight, if it is in one. */
void write_wait_so_far(struct tracker *tracker, struct thread *thread);
