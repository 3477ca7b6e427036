/* Visits the threads that have not run lately, in turn, for a small share of one CPU. */
#pragma once

#include "sample/tracker.h"

/* A zeroed one is ready. */
struct round {
    size_t next;       /* in the registry's list of threads */
    int64_t credit_ns; /* of work that it may still do */
    uint64_t credited_ns;
    bool is_thrifty; /* takes a far smaller share, since a wait that it misses still gets a stack */
};

/* `is_brief` is for when a stopped thread may be waiting for pyweft. */
void round_continue(struct round *round, struct tracker *tracker, uint64_t now_ns, bool is_brief,
                    void (*visit)(void *context, struct thread *, uint64_t now_ns), void *context);
