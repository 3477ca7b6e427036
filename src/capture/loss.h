/* The ways in which a recording can fall short. Captures store the names, never the numbers. */
#pragma once

enum loss_cause {
    LOSS_NONE,

    /* Something is missing from the capture altogether. */
    LOSS_RING_FULL,
    LOSS_EVENTS,
    LOSS_PROCESS,
    LOSS_CALLS,
    LOSS_HANDLER_CALLS,
    LOSS_THREADS,
    LOSS_SWITCHES,
    LOSS_MARKS,
    LOSS_ALLOCATIONS,
    LOSS_FREES,

    /* The sample is kept, with a gap frame. */
    LOSS_DEPTH_LIMIT,
    LOSS_NO_UNWIND_INFO,
    LOSS_UNKNOWN_CODE,
    LOSS_STACK_UNREADABLE,
    LOSS_PYTHON_CHANGING,
    LOSS_PYTHON_NOT_FOUND,
    LOSS_CODE_UNREADABLE,
    LOSS_WAIT_TOO_SHORT,
    LOSS_RUN_TOO_SHORT,
    LOSS_READ_REFUSED,

    LOSS_CAUSE_COUNT,
};

/* The key in `info --json`, such as "ring_full". */
const char *loss_name(enum loss_cause cause);

/* What was lost and what helps, to follow a count. NULL for a name that this release lacks. */
const char *loss_explanation(const char *name);
