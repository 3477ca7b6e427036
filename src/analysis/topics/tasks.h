/*
 * A capture's `task_step` and `task_wait` events. Tasks that asyncio has named, as in "Task-7", are
 * taken together if they run the same function, or wait at the same place.
 */
#pragma once

#include "analysis/topics/rows.h"
#include "base/clock.h"

#define DEFAULT_STALL_NS (20 * NS_PER_MS)

/* A row's `names`, any of which may be 0. Its `other_stack` is that of the awaiting tasks. */
enum {
    TASK_NAME, /* of one of its tasks */
    TASK_FUNCTION,
    TASK_AWAITED_BY,
};

/* Its `sums`. */
enum {
    TASK_CPU_NS,
    TASK_COUNT, /* of distinct names */
};

struct task_analysis {
    struct rows stalls;    /* steps of at least `stall_ns`, by task and place */
    struct rows running;   /* all steps, by task */
    struct rows suspended; /* by task and place */
    uint64_t stall_count, stalled_ns;
};

/* Whether a `task_step` is a stall. Its waits for a CPU do not count: they are not its doing. */
bool task_step_stalls(const struct capture *capture, const struct capture_event *step,
                      uint64_t stall_ns);

void task_analysis_init(struct task_analysis *tasks, const struct view *view, uint64_t stall_ns);

/* Accepts a zeroed one. */
void task_analysis_deinit(struct task_analysis *tasks);
