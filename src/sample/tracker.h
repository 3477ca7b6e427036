/* What all sampling shares: finding interpreters, and the way from snapshots into the capture. */
#pragma once

#include "cpython/walker.h"
#include "process/registry.h"
#include "unwind/decoder.h"

struct tracker {
    struct registry *registry;
    struct capture_writer *writer; /* the registry's */
    struct decoder *decoder;
    struct walker *walker;
    uint64_t period_ns;
    uint64_t mixed_tick_ns; /* 0, unless the kernel's ticks add samples; see tick_claims.h */
    bool has_seen_python;
    bool omits_collections;  /* set it if a tracer writes the `gc` events */
    bool is_frugal;          /* does nothing whose cost the rate does not bound */
    bool probes_collections; /* may put uprobes into the target's code, to time them exactly */
};

/* It is a slot of the registry, and goes with it. */
struct tracker *tracker_of(struct registry *registry);

static inline struct tracker *thread_tracker(const struct thread *thread)
{
    return tracker_of(thread->process->registry);
}

/*
 * Looks for an interpreter if that is due, and limits the table of code. Returns true if
 * `process->interpreter.process` changed.
 */
bool tracker_update_python(struct tracker *tracker, struct process *process, uint64_t now_ns);

/* Finishes the decoding that decoder_unwind began, and counts its loss. */
struct decoded tracker_decode(struct tracker *tracker, struct process *process,
                              const struct snapshot *snapshot);

/* The same in two steps, for a caller that may yet discard the stack. */
struct decoded tracker_decode_uncounted(struct tracker *tracker, struct process *process,
                                        const struct snapshot *snapshot);
void tracker_count_loss(struct tracker *tracker, const struct process *process,
                        const struct snapshot *snapshot, enum loss_cause loss);

/* Whether the kernel refuses to let pyweft read the process now. If so, it warns of that. */
bool tracker_check_refusal(struct tracker *tracker, const struct process *process);

/* A remark for the user, shown once and kept in the capture. */
void tracker_warn(struct tracker *tracker, const char *format, ...) printf_like(2);

/* The same, but not shown to a user who has asked for quiet. */
void tracker_remark(struct tracker *tracker, const char *format, ...) printf_like(2);
