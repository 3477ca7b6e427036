/* What a recorded program mostly did: computing, collecting garbage, or one kind of waiting. */
#pragma once

#include "analysis/view.h"

enum bottleneck_kind {
    BOTTLENECK_NONE, /* the capture has no waits to judge by */
    BOTTLENECK_CPU,
    BOTTLENECK_GC,
    BOTTLENECK_GIL,
    BOTTLENECK_WORLD, /* stop-the-world pauses */
    /* Threads that are idle anyway sleep and wait for locks, so the first of these that is large
     * wins. */
    BOTTLENECK_IO,
    BOTTLENECK_CHILDREN,
    BOTTLENECK_SLEEP,
    BOTTLENECK_LOCKS,
    BOTTLENECK_CONTENTION, /* the part of those waits that is known to be for a lock */
    BOTTLENECK_COUNT,
};

struct bottleneck {
    enum bottleneck_kind kind;
    uint64_t ns[BOTTLENECK_COUNT]; /* added up over threads; CPU includes GC */
    uint64_t elapsed_ns, ready_ns;
    uint64_t idle_io_ns; /* the part of the I/O that is a wait for work; see wait_is_idle */
    string_id syscall;   /* for I/O: the one with the most time, or 0 */
    string_id subject;   /* with that: what most of the I/O was on, if that stands out; or 0 */
    uint64_t subject_ns;
};

struct bottleneck bottleneck_of(const struct view *view);
