/* pyweft's end of the memory that it shares with the agents (abi/trace/trace_ring.h). */
#pragma once

#include "abi/trace/trace_ring.h"
#include "inject/shared_file.h"

struct trace_channel {
    struct shared_file file; /* whose parts are the rings */
    struct trace_control *control;
    bool is_answering; /* so the heartbeat goes on, though the loop stands still */
};

/* `channel` must stay where it is, and its file needs shared_file_deinit either way. */
struct error *trace_channel_init(struct trace_channel *channel,
                                 const struct trace_settings *settings) must_check;

/* Lets the agent write over all before `tail`. */
void trace_channel_release(struct trace_channel *channel, uint32_t slot, uint64_t tail);

/* Answers the request that was the last record of a ring, unless the agent has given up on it. */
void trace_channel_reply(struct trace_channel *channel, uint32_t slot, uint32_t serial,
                         const void *reply, size_t size);

static inline void trace_channel_beat(struct trace_channel *channel)
{
    __atomic_add_fetch(&channel->control->heartbeat, 1, __ATOMIC_RELAXED);
}
