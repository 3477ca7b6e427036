/* The times of a capture that is still being written: since the start, and of late. */
#pragma once

#include "analysis/measure.h"
#include "analysis/pools/graft.h"
#include "ui/live_memory.h"
#include "ui/live_names.h"

enum period {
    PERIOD_RECENT, /* what the last call of live_advance read */
    PERIOD_ALL,
    PERIOD_COUNT,
};

struct live_times {
    uint64_t by_mode[MODE_COUNT];
    uint64_t gil_wait_ns, gc_ns;
};

struct live_thread {
    struct live_times times[PERIOD_COUNT];
    stack_id last_stack;
};

struct live_stack {
    uint64_t by_mode[PERIOD_COUNT][MODE_COUNT];
};

/* The times of a pool thread's stack below one line. Its id in the capture changes at each read. */
struct live_graft {
    stack_id line, work;
    struct live_stack times;
};

struct live {
    struct capture capture;
    VECTOR(struct live_stack) stacks; /* these two by the capture's ids */
    VECTOR(struct live_thread) threads;
    struct live_times times[PERIOD_COUNT];
    uint64_t elapsed_ns[PERIOD_COUNT];
    struct live_memory memory;
    struct live_names names;
    struct grafter grafter;
    VECTOR(struct live_graft) grafts;
    struct map graft_numbers; /* line << 32 | work -> its index in `grafts`, plus 1 */
};

/* `fd` stays the caller's. `live` needs live_deinit either way. */
struct error *live_open(struct live *live, int fd) must_check;

/* Accepts a zeroed one. */
void live_deinit(struct live *live);

/* Reads the file up to `size`, where a flush has ended, and gives back the space of what it read.
 */
void live_advance(struct live *live, uint64_t size);

/* Starts PERIOD_ALL anew. */
void live_reset(struct live *live);
