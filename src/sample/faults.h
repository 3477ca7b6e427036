/* Writes sampled page faults, as the measure `resident` of capture/memory.h. */
#pragma once

#include "abi/sample_channel.h"
#include "sample/tracker.h"

struct fault_sample {
    uint64_t time_ns;
    uint64_t address; /* or 0 */
    uint64_t pages;   /* that it stands for */
    bool is_exact;    /* it was not left to chance */
    stack_id stack;
};

/* The thread has been identified. */
void fault_write(struct thread *thread, const struct fault_sample *fault);

struct touching_sample {
    uint64_t time_ns;
    struct touched_pages touched; /* since the last sample; may be nothing */
    stack_id stack;
    const struct snapshot *snapshot; /* of that stack */
    bool is_in_fault;                /* the kernel was at work on one */
};

/* The same for what a tick has found. */
void faults_write_touched(struct thread *thread, const struct touching_sample *sample);
