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

/* The same for what a tick has found, which may be nothing. */
void faults_write_touched(struct thread *thread, struct touched_pages touched, uint64_t time_ns,
                          stack_id stack);
