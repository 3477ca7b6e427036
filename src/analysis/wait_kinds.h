/*
 * What a blocked thread waits for, and whether it is merely idle: a pool's worker that has no job,
 * a server that has no client, an event loop that has no event. `--mode active` leaves those out.
 */
#pragma once

#include "capture/read/reader.h"

enum wait_kind {
    WAIT_OTHER, /* such as a read, which may be of anything */
    WAIT_LOCK,
    WAIT_SLEEP,
    WAIT_CHILD,
    WAIT_SOCKET,
    WAIT_POLL,     /* for a few descriptors, as a client with a timeout does */
    WAIT_FOR_WORK, /* in accept or epoll */
};

/* What the innermost Python frames of a stack are. */
enum wait_place {
    WAITS_WITHOUT_PYTHON,
    WAITS_IN_PROGRAM,
    WAITS_IN_PRIMITIVE, /* in threading, queue, socket or the like, called by the program */
    WAITS_IN_IDLE_LOOP,
};

struct wait_kinds {
    const struct capture *capture;
    uint8_t *calls;  /* enum wait_kind, by string id */
    uint8_t *places; /* enum wait_place, by stack id */
};

void wait_kinds_init(struct wait_kinds *kinds, const struct capture *capture);

/* Accepts a zeroed one. */
void wait_kinds_deinit(struct wait_kinds *kinds);

static inline enum wait_kind wait_kind_of(const struct wait_kinds *kinds,
                                          const struct capture_sample *sample)
{
    return sample->flags & SAMPLE_SLEEPS ? WAIT_SLEEP : kinds->calls[sample->syscall];
}

/* Never true of a thread that runs, or that waits for a CPU or the GIL. */
bool wait_is_idle(const struct wait_kinds *kinds, const struct capture_sample *sample);
