/*
 * Copies the calling thread's registers, stack and Python frames into its buffer:
 *
 *     buffer_begin_sample(buffer);
 *     snapshot_take(snapshotter, &registers);
 *     struct tick_record *tick = buffer_add(buffer, RECORD_TICK, sizeof *tick);
 *     ...
 *     buffer_end_sample(buffer);
 */
#pragma once

#include "abi/walk/budget.h"
#include "abi/walk/python_walk.h"
#include "agent/sample/buffer.h"
#include "agent/sample/memory.h"

enum {
    KNOWN_CODE_PAIRS = 1024
};

/* All that a snapshot needs, since the stack that it is taken on may be small. */
struct snapshotter {
    struct python_walk walk; /* first, so that the walker's hooks can find the rest */
    struct sample_buffer *buffer;
    uint32_t python_version;
    bool has_been_deep; /* only from then on is the depth worth reading beforehand */
    /* The ids that pyweft has been sent. One that is pushed out is sent again. */
    uint64_t known_codes[KNOWN_CODE_PAIRS][2];
    uint64_t lost_samples; /* the buffer's, when those were last forgotten */
    struct reader reader;
};

/* For the calling thread, whose id is `tid`. */
void snapshotter_init(struct snapshotter *self, struct sample_buffer *buffer, pid_t tid);

/* What abi/walk/budget.h makes of the stack, before anything is copied. */
struct forecast snapshot_foresee(struct snapshotter *self, const struct registers *registers,
                                 uint64_t period_ns);

/* The thread pointer among `registers` need not be set. */
void snapshot_take(struct snapshotter *self, const struct registers *registers);
